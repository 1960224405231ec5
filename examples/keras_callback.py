"""Early stopping on macro F1: KERAS_BACKEND=jax python examples/keras_callback.py"""

import keras
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import streameval as se
from streameval.integrations.keras import MetricsCallback

pixels, digits = load_digits(return_X_y=True)
X, X_val, y, y_val = train_test_split(pixels / 16, digits, random_state=0)

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input([64]), keras.layers.Dense(10, "softmax")])
model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")

metrics = MetricsCallback(se.Multiclass(10), ["macro_f1"], validation_data=(X_val, y_val))
stop = keras.callbacks.EarlyStopping("val_macro_f1", mode="max", restore_best_weights=True)
history = model.fit(X, y, batch_size=128, epochs=10, callbacks=[metrics, stop], verbose=2)
print(metrics.result)
