"""Rows that never got a prediction."""

import numpy as np
import pytest

import streameval as se
from streameval.results.binary import BinaryResult

TASKS = {
    "binary": (se.Binary(), [1, 0, 1], {"y_score": [0.9, 0.7, 0.2]}),
    "confusion": (se.Confusion(), ["a", "b", "a"], {"y_pred": ["a", "a", "b"]}),
    "multiclass": (se.Multiclass(3), [0, 1, 2], {"y_score": np.eye(3)[[0, 0, 2]]}),
    "multilabel": (se.Multilabel(2), [[1, 0], [1, 1], [0, 0]], {"y_score": np.eye(3, 2)}),
}


def parts(result):
    return [result] if isinstance(result, BinaryResult) else [result[c] for c in result]


@pytest.mark.parametrize(("template", "truth", "output"), TASKS.values(), ids=TASKS)
def test_each_positive_is_a_false_negative_and_no_false_positive(template, truth, output):
    total = template.copy()
    total.update(truth, **output)
    before = parts(total.compute())
    total.add_missed(y_true=truth, sample_weight=[2, 2, 2])
    for old, new in zip(before, parts(total.compute()), strict=True):
        assert (new.tp, new.fp, new.fn) == (old.tp, old.fp, old.fn + 2 * (old.tp + old.fn))
    assert se.from_bytes(total.to_bytes()) == total


@pytest.mark.parametrize(("template", "truth", "output"), TASKS.values(), ids=TASKS)
def test_the_order_and_the_wrappers_do_not_matter(template, truth, output):
    alone, groups, times = template.copy(), ["x", "y", "x"], [0, 60, 60]
    alone.update(truth, **output)
    alone.add_missed(y_true=truth)
    window = se.Window(se.Grouped(template), span="1h", step="1m")
    for empty, keys in (se.Grouped(template), {}), (window, {"time": times}):
        first, last = empty.copy(), empty.copy()
        for row in np.eye(3, dtype=bool):
            first.add_missed(y_true=truth, group=groups, mask=row, **keys)
        for total in first, last:
            total.update(truth, **output, group=groups, **keys)
        last.add_missed(y_true=truth, group=groups, **keys)
        assert first == last
        assert [p.counts for p in parts(last.compute().pooled)] == [
            p.counts for p in parts(alone.compute())
        ]


def test_labels_give_the_state_of_a_count():
    by_labels, by_count = se.Grouped(se.Binary(ignore=-1)), se.Grouped(se.Binary(ignore=-1))
    for total in by_labels, by_count:
        total.update([0], [0.5], group="a")
    by_labels.add_missed(y_true=[1, 0, 1, -1], group=list("abac"), sample_weight=[1, 0.5, 1, 3])
    by_count.add_missed(2, group="a")
    assert by_labels == by_count


@pytest.mark.parametrize(
    ("total", "arguments", "message"),
    [
        (se.Binary(), {}, "pass y_true"),
        (se.Binary(), {"n": [1, 0]}, "pass labels as y_true="),
        (se.Binary(), {"n": 1, "y_true": [1]}, "n is one count"),
        (se.Binary(), {"y_true": ["spam"]}, "not of the kind of the positive label"),
        (se.Binary(), {"y_true": [1, 0, 2]}, "third label"),
        (se.Binary(), {"y_true": [1, None]}, "position 1: None is missing"),
        (se.Confusion(), {"n": 1}, "for Binary,"),
        (se.Multiclass(2), {"y_true": [0, 2]}, "not one of the classes"),
        (se.Multiclass(2), {"y_true": np.eye(2)}, "one-hot"),
        (se.Multiclass(2, confidence=True), {"y_true": [0]}, "need a prediction"),
        (se.Multilabel(2, per_row=True), {"y_true": [[0, 1]]}, "need a prediction"),
        (se.Grouped(se.Binary(), max_groups=1), {"y_true": [1, 1], "group": [1, 2]}, "max_groups"),
    ],
)
def test_a_refusal_changes_nothing(total, arguments, message):
    before = total.to_bytes()
    with pytest.raises(se.InputError, match=message):
        total.add_missed(**arguments)
    assert total.to_bytes() == before
