import pickle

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
