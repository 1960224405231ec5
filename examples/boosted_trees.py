"""XGBoost and LightGBM stop early on average precision: python examples/boosted_trees.py"""

import lightgbm
import xgboost
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from streameval.integrations.lightgbm import metric as lgbm_metric
from streameval.integrations.xgboost import metric as xgb_metric

pixels, digits = load_digits(return_X_y=True)
X, X_val, y, y_val = train_test_split(pixels, digits == 8, random_state=0)

xgb_model = xgboost.XGBClassifier(
    eval_metric=xgb_metric("average_precision"), early_stopping_rounds=10
)
xgb_model.fit(X, y, eval_set=[(X_val, y_val)], verbose=False)
print(f"XGBoost: AP {-xgb_model.best_score:.4f} after {xgb_model.best_iteration + 1} rounds")

lgbm_model = lightgbm.train(
    {"objective": "binary", "metric": "None", "early_stopping_rounds": 10, "verbose": -1},
    lightgbm.Dataset(X, y),
    valid_sets=[lightgbm.Dataset(X_val, y_val)],
    feval=lgbm_metric("average_precision"),
)
best = lgbm_model.best_score["valid_0"]["average_precision"]
print(f"LightGBM: AP {best:.4f} after {lgbm_model.best_iteration} rounds")
