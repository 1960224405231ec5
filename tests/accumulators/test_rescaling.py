"""Another threshold, or a declaration of logits, after the rows were counted."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from golden_states import _LABELS, _SCORES
from sklearn import metrics

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random((400, 3)) < 0.3
LOGITS = (RANDOM.normal(size=(400, 3)) + 2 * TRUTH - 1).round(1)
GROUPS, TIMES = RANDOM.integers(5, size=400), np.arange(400)
WRAPPERS = {
    "alone": (lambda task: task, {}),
    "grouped": (se.Grouped, {"group": GROUPS}),
    "window": (
        lambda task: se.Window(se.Grouped(task), span="3m", step="1m"),
        {"group": GROUPS, "time": TIMES},
    ),
}


def fed(task, wrapper="alone", weights=None, rows=slice(None)):
    wrap, columns = WRAPPERS[wrapper]
    total, labels = wrap(task), 0 if isinstance(task, se.Binary) else slice(None)
    columns = {name: column[rows] for name, column in columns.items()}
    total.update(TRUTH[rows, labels], LOGITS[rows, labels], sample_weight=weights, **columns)
    return total


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    "weights", [None, RANDOM.integers(9, size=400) / 4], ids=["plain", "weighted"]
)
@pytest.mark.parametrize(
    ("make", "old", "new"),
    [
        (se.Binary, 0.5, 0.3),
        (se.Binary, -1, 0.5),
        (se.Binary, 0, np.inf),
        (lambda threshold: se.Multilabel(3, threshold=threshold), 0.5, [0.5, -0.1, 2]),
        (lambda threshold: se.Multilabel(3, threshold=threshold), [0, 1, 0.5], 0.5),
    ],
)
def test_it_equals_one_made_with_that_threshold(make, old, new, wrapper, weights):
    total = fed(make(threshold=old), wrapper, weights)
    before, moved = total.to_bytes(), total.with_threshold(new)
    assert moved.to_bytes() == fed(make(threshold=new), wrapper, weights).to_bytes()
    assert total.to_bytes() == before


def test_it_goes_on_counting_and_keeps_missed_positives_and_shards():
    first, expected = fed(se.Binary(), rows=slice(200)), fed(se.Binary(threshold=1))
    for total in first, expected:
        total.add_missed(3)
    moved = first.with_threshold(1)
    moved.update(TRUTH[200:, 0], LOGITS[200:, 0])
    assert moved == expected
    assert set(se.from_bytes(first.to_bytes(shard="a")).with_threshold(1).shards) == {"a"}


def test_the_best_thresholds_can_be_passed_straight_back():
    total = fed(se.Multilabel(3))
    columns = total.compute().to_columns(["best_f1_threshold", "best_f1"])
    tuned = total.with_threshold(columns["best_f1_threshold"]).compute()
    assert tuned.to_columns(["f1"])["f1"].tolist() == columns["best_f1"].tolist()


def test_thresholds_that_have_names_are_read_by_them():
    by_name = {"c": 2.0, "a": 0.0, "b": 1.0}
    for thresholds in by_name, pd.Series(by_name):
        assert se.Multilabel(list("abc"), threshold=thresholds).threshold == (0, 1, 2)
        assert se.Multilabel(list("abc")).with_threshold(thresholds).threshold == (0, 1, 2)
    with pytest.raises(se.InputError, match="keys of threshold must be the labels"):
        se.Multilabel(list("abd"), threshold=by_name)
    with pytest.raises(se.InputError, match=r"pass math\.inf"):
        se.Binary().with_threshold(None)


@pytest.mark.parametrize("total", [se.Grouped(se.Binary()), se.Multiclass(3)])
def test_a_setting_of_another_class_cannot_be_assigned(total):
    with pytest.raises(AttributeError, match="no setting threshold"):
        total.threshold = 0.9


def test_inside_a_cell_it_names_thresholds_that_work():
    total = fed(se.Binary(threshold=0, max_bytes=256))
    with pytest.raises(se.InputError, match="share a cell") as refusal:
        total.with_threshold(1.25)
    for named in map(float, re.search(r"work are (\S+) and (\S+)", str(refusal.value)).groups()):
        exact = fed(se.Binary(threshold=named)).compute()
        assert total.with_threshold(named).compute().counts == exact.counts


def test_what_cannot_take_another_threshold_says_so():
    with pytest.raises(se.InputError, match=r"per_row.*feed the rows again"):
        fed(se.Multilabel(3, per_row=True)).with_threshold(0)
    with pytest.raises(se.InputError, match="only Binary and Multilabel"):
        se.Grouped(se.Multiclass(3)).with_threshold(0)


def test_declared_logits_merge_with_undeclared_ones():
    declared = fed(se.Binary(from_logits=True), rows=slice(200))
    undeclared = fed(se.Binary(threshold=0), rows=slice(200, None))
    whole = fed(se.Binary(from_logits=True)).to_bytes()
    assert (declared + undeclared).to_bytes() == (undeclared + declared).to_bytes() == whole
    assert "from_logits=True" in undeclared.compute().undefined["log_loss"]
    with pytest.raises(se.MergeError, match="from_logits"):
        se.Binary(from_logits=True, threshold=0.5) + se.Binary()


def test_a_state_of_the_first_format_has_the_probability_metrics():
    result = se.load(Path(__file__).parents[1] / "golden" / "format-1" / "binary.sev").compute()
    assert result.log_loss == pytest.approx(metrics.log_loss(_LABELS, _SCORES), abs=1e-12)
    assert result.brier == pytest.approx(metrics.brier_score_loss(_LABELS, _SCORES), abs=1e-12)
