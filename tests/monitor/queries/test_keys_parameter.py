"""`keys=` answers what the library answers for the same rows."""

import math

import numpy as np
import pytest
from serving import DAY, HOUR, row

import streameval as se
from streameval.metrics.catalogue import CATALOGUE
from streameval.monitor import limits

pytestmark = pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning:test_keys_parameter")

EVERY = [
    metric.name.format(3 if metric.parameter and metric.parameter.whole else 0.5)
    for metric in CATALOGUE.values()
    if metric.of_part
]
CHANCE = np.random.default_rng(0)
LABELS = (CHANCE.random(300) < 0.3).astype(int)
SCORES = (CHANCE.random(300) * 0.7 + 0.3 * LABELS).round(3)
# The last sources have only positives, and only negatives.
SOURCES = np.where(np.arange(300) < 280, np.arange(300) % 2, 3 - LABELS)


def filled(api):
    each = enumerate(zip(SCORES.tolist(), LABELS.tolist(), SOURCES.tolist(), strict=True))
    api.predict(*(row(n, n * HOUR // 4, s, label=y, source=source) for n, (s, y, source) in each))
    return api


def assert_as_library(found, keys, rows=slice(None), **settings):
    expected = se.Binary(**settings)
    expected.update(LABELS[rows], SCORES[rows])
    result = expected.compute()
    for key, value in result.to_dict(keys).items():
        if math.isnan(value):
            assert (found[key], found["undefined"][key]) == (None, result.undefined[key])
        else:
            assert found[key] == pytest.approx(value, abs=1e-12), key


def test_every_metric_of_the_catalogue(monitor):
    api = filled(monitor())
    for start in range(0, len(EVERY), limits.KEYS):
        keys = EVERY[start : start + limits.KEYS]
        found = api.metrics(keys=",".join(keys), by="source")
        assert_as_library(found, keys)
        assert len(found["parts"]) == 4 and found["notes"] == []
        for part in found["parts"]:
            assert_as_library(part, keys, int(part["source"]) == SOURCES)


def test_intervals_are_the_librarys(monitor):
    keys = ["f1_low", "iou_high", "mcc_low", "log_loss_high", "average_precision_low"]
    found = filled(monitor()).metrics(keys=",".join([*keys, "tp_low"]), by="source")
    assert_as_library(found, keys)
    assert_as_library(found["parts"][1], keys, SOURCES == 1)
    assert found["tp_low"] is None and "estimates nothing" in found["undefined"]["tp_low"]


def test_cells_give_bounds_and_a_note(monitor):
    api = filled(monitor(exact_rows=10, max_bytes=256))
    found = api.metrics(keys="log_loss,brier_bounds_high")
    assert found["log_loss"] is None and "max_bytes" in found["undefined"]["log_loss"]
    assert se.evaluate(LABELS, SCORES).brier < found["brier_bounds_high"] < 1
    low, high = found["log_loss_bounds"]
    assert low < se.evaluate(LABELS, SCORES).log_loss < high
    assert any(note.startswith("log loss is only known") for note in found["notes"])


def test_keys_of_counts_are_in_what_if_and_in_a_series(monitor):
    api = filled(monitor())
    what_if = api.metrics(keys="iou,log_loss", threshold=0.7)["what_if"]
    assert_as_library(what_if, ["iou", "iou_low"], threshold=0.7)
    assert "log_loss" not in what_if
    points = api.get("series", step="1d", keys="f2, mcc_low,alarm_rate")["points"]
    assert_as_library(points[1], ["f2", "mcc_low"], slice(96, 192))
    many = api.get("series", step="1h", keys="f2_low")["points"][0]
    assert many["f2_low"] is None and "at most 50" in many["undefined"]["f2_low"]


def test_what_verdicts_cannot_tell_is_undefined(monitor):
    found = filled(monitor(truth="verdicts")).metrics(keys="iou,log_loss_low")
    for key in ("iou", "iou_low", "log_loss", "log_loss_low"):
        assert found[key] is None and "only alarms that fired" in found["undefined"][key]


@pytest.mark.parametrize(
    ("route", "keys", "reason"),
    [
        ("metrics", "iou,logloss", "unknown key 'logloss'; did you mean 'log_loss'"),
        ("metrics", "macro_f1", "no averages"),
        ("metrics", "top_5_accuracy", "all the classes"),
        ("metrics", ",".join(f"f{n}" for n in range(21)), "limit of 20 keys"),
        ("series", "nonsense", "unknown key"),
        ("series", "log_loss", "ask metrics"),
    ],
)
def test_a_bad_key_is_refused_even_for_a_period_without_rows(monitor, route, keys, reason):
    api = filled(monitor())
    for period in ({}, {"to": DAY}):
        status, answer = api.send("GET", route, keys=keys, **period)
        assert status == 422 and reason in answer["detail"]


def test_the_advice_for_logits_is_one_that_the_monitor_can_follow(monitor):
    api = monitor()
    api.predict(row(1, 0, 2.5, label=1), row(2, 1, -1, label=0))
    reason = api.metrics(keys="log_loss")["undefined"]["log_loss"]
    assert "sigmoid" in reason and "from_logits" not in reason
