"""A table's columns are matched to the classes by their names."""

import numpy as np
import pandas as pd
import pytest

import streameval as se

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(12, size=300)
SCORES = (RANDOM.random((300, 12)) + np.eye(12)[TRUTH] / 2) / 2
ORDER = sorted(range(12), key=str)
WORDS = np.array([f"c{letter}t" for letter in "abcdefghijkl"])


def shuffled(names, values=SCORES):
    return pd.DataFrame(values, columns=list(names)).iloc[:, ORDER]


@pytest.mark.parametrize("name", [int, str, "p_{}".format, "p{:02}".format, "{}_score".format])
def test_numbered_columns_in_any_order(name):
    frame = shuffled(map(name, range(12)))
    assert se.evaluate(TRUTH, frame).to_dict() == se.evaluate(TRUTH, SCORES).to_dict()
    for total in se.Multiclass(12), se.Multiclass(dict(enumerate(WORDS))), se.Confusion():
        assert (total(TRUTH, frame).matrix == total(TRUTH, SCORES).matrix).all()


@pytest.mark.parametrize("name", ["{}", "p_{}"])
def test_columns_that_spell_the_classes(name):
    frame, expected = shuffled(map(name.format, WORDS)), se.evaluate(TRUTH, SCORES).accuracy
    assert se.evaluate(WORDS[TRUTH], frame).accuracy == expected
    for total in se.Multiclass(WORDS), se.Confusion(WORDS):
        assert total(WORDS[TRUTH], frame).accuracy == expected


def test_columns_that_count_from_1():
    frame, expected = shuffled(f"p{n + 1}" for n in range(12)), se.evaluate(TRUTH, SCORES).accuracy
    assert se.evaluate(TRUTH + 1, frame).accuracy == se.evaluate(TRUTH, frame).accuracy == expected
    with pytest.raises(se.InputError, match=r"classes=\[1, 2, .* or classes=12"):
        se.evaluate(TRUTH.clip(min=1), frame)


def test_the_scores_of_labels_follow_the_names_of_the_truth():
    flags = np.eye(12, dtype=int)[TRUTH]
    truth, frame = pd.DataFrame(flags, columns="is_" + pd.Index(WORDS)), shuffled(WORDS)
    expected = se.Multilabel(12)(flags, SCORES).to_dict()
    assert se.Multilabel(12)(truth, frame).to_dict() == expected
    assert se.Multilabel(WORDS)(shuffled(WORDS, flags), SCORES).to_dict() == expected


def test_names_that_say_nothing_leave_the_order():
    expected = se.evaluate(TRUTH, SCORES).accuracy
    assert se.evaluate(TRUTH, pd.DataFrame(SCORES, columns=WORDS[::-1])).accuracy == expected
    with pytest.raises(se.InputError, match="named for their positions"):
        se.Multiclass(ORDER).update(TRUTH, pd.DataFrame(SCORES))
