import datetime
import pickle

import numpy as np
import pytest

import streameval as se


def refusal(call):
    with pytest.raises(se.StreamevalError) as caught:
        call()
    return caught.value


@pytest.mark.parametrize(
    ("call", "code", "setting"),
    [
        (lambda: se.Binary().update([0, 1, 2], [0.1] * 3), "third_label", "positive"),
        (lambda: se.Binary().update(["a", "b"], [0.1] * 2), "positive_kind", "positive"),
        (lambda: se.Binary().update([None], [0.1]), "missing_label", None),
        (lambda: se.Binary().update([1], [None]), "missing_number", None),
        (lambda: se.Confusion().update([0.5], [1]), "fractional_class", "classes"),
        (lambda: se.Confusion(2).update([2], [1]), "unknown_class", "classes"),
        (lambda: se.Confusion().update([1], ["a"]), "mixed_kinds", None),
        (
            lambda: se.Grouped(se.Binary(), max_groups=1).update([1, 1], [0, 0], group=[1, 2]),
            "too_many_groups",
            "max_groups",
        ),
        (lambda: se.Alarms().update([0.1], time=["noon"]), "not_a_time", None),
        (lambda: se.Multiclass(3, top_k=4), "bad_setting", "top_k"),
        (lambda: se.Binary() + se.Binary(threshold=0), "different_setting", "threshold"),
    ],
)
def test_an_error_has_a_code_and_a_setting_which_survive_pickling(call, code, setting):
    error = refusal(call)
    twin = pickle.loads(pickle.dumps(error))
    assert (error.code, error.setting) == (code, setting)
    assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))


def test_the_fault_is_kept_apart_from_the_advice():
    error = refusal(lambda: se.Binary().update(["a", "b"], [0.1, 0.2]))
    assert (error.value, error.choices) == ("'a'", ("a", "b"))
    assert error.fault == "is not of the kind of the positive label, 1"
    assert str(error) == f"y_true at position 0: 'a' {error.fault}: {error.advice}"


def count(total, *arguments, **keywords):
    total.update(*arguments, **keywords)
    return total.compute().count


def restored(total, source):
    total.load_state_dict(source.state_dict())
    return total == source


def grouped(**limit):
    return count(se.Grouped(se.Binary(), **limit), [1, 0], PAIR, group=[1, 2])


def windowed(time):
    return count(se.Window(se.Binary(), span="1h", step="1m"), 1, 0.5, time=time)


PAIR, SQUARE, CUBE = [0.2, 0.7], np.eye(2), np.full((1, 4, 2, 3), 0.5)
# The advice, the call that gets it, and the call that follows it.
ADVICE = [
    (
        "positive='a'",
        lambda: count(se.Binary(), ["a", "b"], PAIR),
        lambda: count(se.Binary(positive="a"), ["a", "b"], PAIR),
    ),
    (
        "set `positive`",
        lambda: count(se.Binary(), [0, 2], PAIR),
        lambda: count(se.Binary(positive=2), [0, 2], PAIR),
    ),
    (
        "or `ignore`",
        lambda: count(se.Binary(), [0, 2], PAIR),
        lambda: count(se.Binary(ignore=2), [0, 2], PAIR),
    ),
    (
        "declare `classes`",
        lambda: count(se.Confusion(), 0.5, 1),
        lambda: count(se.Confusion([0.5, 1]), 0.5, 1),
    ),
    ("raise max_groups", lambda: grouped(max_groups=1), lambda: grouped(max_groups=2)),
    (
        "y_score[:, 1]",
        lambda: count(se.Binary(), [0, 1], SQUARE),
        lambda: count(se.Binary(), [0, 1], SQUARE[:, 1]),
    ),
    (
        "y_pred.argmax(-1)",
        lambda: count(se.Confusion(), [0, 1], SQUARE),
        lambda: count(se.Confusion(), [0, 1], SQUARE.argmax(-1)),
    ),
    (
        "y_true.argmax(-1)",
        lambda: count(se.Multiclass(2), SQUARE, SQUARE),
        lambda: count(se.Multiclass(2), SQUARE.argmax(-1), SQUARE),
    ),
    (
        "class_axis=2",
        lambda: count(se.Multiclass(2), np.zeros((1, 4, 3)), CUBE),
        lambda: count(se.Multiclass(2), np.zeros((1, 4, 3)), CUBE, class_axis=2),
    ),
    (
        "class_axis=-1",
        lambda: count(se.Multilabel(3), CUBE > 0, CUBE),
        lambda: count(se.Multilabel(3), CUBE > 0, CUBE, class_axis=-1),
    ),
    (
        "pass a list",
        lambda: count(se.Confusion(), {1}, [1]),
        lambda: count(se.Confusion(), [1], [1]),
    ),
    ("Epoch times are seconds", lambda: windowed(1.7e12), lambda: windowed(1.7e9)),
    ("ISO 8601", lambda: windowed("1 May 2024"), lambda: windowed("2024-05-01")),
    (
        "leave max_bytes out",
        lambda: se.Recent(se.Binary(max_bytes=256), rows=5),
        lambda: count(se.Recent(se.Binary(), rows=5), 1, 0.5),
    ),
    (
        "create Binary(max_bytes=256)",
        lambda: restored(se.Binary(), se.Binary(max_bytes=256)),
        lambda: restored(se.Binary(max_bytes=256), se.Binary(max_bytes=256)),
    ),
]


@pytest.mark.parametrize(("advice", "refused", "followed"), ADVICE, ids=[a[0] for a in ADVICE])
def test_advice_works_when_followed(advice, refused, followed):
    assert advice in str(refusal(refused))
    assert followed()


@pytest.mark.parametrize(
    ("labels", "scores", "cause"),
    [
        ([1, 0], ["0.9", "0.2"], "'0.9' is a string, not a number"),
        ([0.9, 0.2], [1, 0], "the labels come first"),
        ([1, 0], [0.9j, 0.2], "scores and weights are real numbers"),
        ([datetime.date(2024, 3, 1)], [0.9], "not a label .a finite number or a string"),
    ],
)
def test_a_value_of_the_wrong_kind_is_told_the_right_kind(labels, scores, cause):
    with pytest.raises(se.InputError, match=cause):
        se.Binary().update(labels, scores)
