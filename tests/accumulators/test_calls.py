"""What loops need: a step's own result, id2label, and rows on several axes."""

import inspect
import pickle
import pydoc
import re

import numpy as np
import pytest
from scipy.special import softmax

import streameval as se
from streameval.accumulators.task import Task
from streameval.state.exact import ranking

RANDOM = np.random.default_rng(0)
MASKS = RANDOM.integers(3, size=(2, 4, 5))
SCORES = RANDOM.random((2, 3, 4, 5))  # channels first
FLAT = MASKS.ravel(), np.moveaxis(SCORES, 1, -1).reshape(-1, 3)
ID2LABEL = {2: "car", 0: "sky", 1: "road"}
WRAPPERS = {
    "alone": (lambda task: task, {}),
    "Grouped": (se.Grouped, {"group": "a"}),
    "Window": (lambda task: se.Window(task, span="1h", step="1m"), {"time": 0}),
    "Recent": (lambda task: se.Recent(task, rows=30), {}),
}


def fed(total, *arguments, **keywords):
    total.update(*arguments, **keywords)
    return total


@pytest.mark.parametrize(("wrap", "more"), WRAPPERS.values(), ids=WRAPPERS)
def test_rows_on_several_axes_count_as_flat_ones(wrap, more):
    def same(task, flat, *given, **keywords):
        assert fed(wrap(task.copy()), *given, **keywords, **more) == fed(wrap(task), *flat, **more)

    predicted, hot = SCORES.argmax(1), SCORES > 0.3
    same(se.Multiclass(3), FLAT, MASKS, SCORES, class_axis=1)
    same(se.Multiclass(3), FLAT, MASKS[:, None], SCORES, class_axis=-3, mask=MASKS[:, None] < 9)
    same(se.Multilabel(3), (FLAT[1] > 0.3, FLAT[1]), hot, SCORES, class_axis=1)
    same(se.Binary(), (hot.ravel(), SCORES.ravel()), hot, SCORES, flatten=True)
    for classes in (3, None, ID2LABEL):
        pairs = FLAT[0], predicted.ravel()
        same(se.Confusion(classes), pairs, MASKS, predicted, flatten=True)
        same(se.Confusion(classes), pairs, MASKS, y_score=SCORES, class_axis=1)
        same(se.Confusion(classes), pairs, FLAT[0], y_score=FLAT[1].tolist())


@pytest.mark.parametrize("shape", [(2,), (2, 1, 1), (2, 4)])
@pytest.mark.parametrize("hide_an_image", [False, True])
def test_arguments_on_the_leading_axes_are_shared_by_their_rows(shape, hide_an_image):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    leading = {"group": np.array([*"abcdefgh"])[numbers], "time": 60 * numbers}
    leading |= {"sample_weight": numbers + 1, "mask": numbers >= hide_an_image}
    flat = {name: value.repeat(MASKS.size // value.size) for name, value in leading.items()}
    window = se.Window(se.Grouped(se.Multiclass(3, ignore=2)), span="1h", step="1m")
    assert fed(window.copy(), MASKS, SCORES, class_axis=1, **leading) == fed(window, *FLAT, **flat)


@pytest.mark.parametrize("task", [se.Multiclass, se.Confusion])
@pytest.mark.parametrize("wrap", [lambda task: task, lambda task: se.Recent(task, rows=999)])
def test_an_ambiguous_class_axis_is_refused_unless_an_earlier_batch_showed_it(task, wrap):
    truth, scores = MASKS[:, :3, :3], SCORES[:, :, :3, :3]
    for total in wrap(task(3)), fed(wrap(task(3)), FLAT[0][:3], y_score=FLAT[1][:3]):
        with pytest.raises(se.InputError, match="class_axis=1 or class_axis=-1"):
            total.update(truth, y_score=scores)
    on_axis_1 = fed(wrap(task(3)), MASKS, y_score=SCORES, class_axis=1)
    on_last = fed(wrap(task(3)), MASKS, y_score=np.moveaxis(SCORES, 1, -1))
    for total, axis in (on_axis_1, 1), (on_last, -1):
        expected = fed(total.copy(), truth, y_score=scores, class_axis=axis)
        assert fed(total, truth, y_score=scores) == expected
    assert on_axis_1 != on_last


@pytest.mark.parametrize(("axis", "given"), [(1, 1), (1, None), (-1, None), (-1, -1)])
def test_the_hint_for_one_hot_truth_names_the_axis_of_the_classes(axis, given):
    hot = np.moveaxis(np.eye(3)[MASKS[:, :3, :3]], -1, axis)
    with pytest.raises(se.InputError) as refusal:
        se.Multiclass(3).update(hot, hot, class_axis=given)
    assert re.findall(r"argmax\((.+?)\)", str(refusal.value)) == [str(axis)]


def with_nan(scores, place):
    scores = scores.copy()
    scores[place] = np.nan
    return scores


@pytest.mark.parametrize(
    ("total", "keywords", "message"),
    [
        (se.Multiclass(3), {}, "pass class_axis=1"),
        (se.Confusion(3), {"y_score": SCORES[..., :3], "y_true": MASKS[..., :3]}, "class_axis=1"),
        (se.Multiclass(3), {"class_axis": 2}, "axis 2 must have"),
        (se.Multiclass(3), {"class_axis": 4}, "class_axis must be at most 3"),
        (se.Multiclass(3), {"class_axis": 1, "mask": [1] * 5}, "mask has shape"),
        (se.Multiclass(3), {"class_axis": 1, "mask": [1]}, "mask has shape"),
        (se.Grouped(se.Multiclass(3)), {"class_axis": 1, "group": [1, 0.5]}, r"\(1, 0, 0\)"),
        (se.Grouped(se.Multiclass(3)), {"flatten": True, "group": 1}, "flatten is for"),
        (se.Grouped(se.Binary()), {"class_axis": 1, "group": 1}, "no class_axis"),
        (se.Binary(), {"flatten": True}, "one shape"),
        (se.Binary(), {"y_score": SCORES[:, 0]}, "flatten=True"),
        (se.Confusion(), {"y_true": [0, 1], "y_score": [0.1, 0.9]}, "one label for each row"),
        (se.Confusion(), {"y_true": [0, 1], "y_score": [[0.1], [0.9]]}, "2 classes or more"),
        (se.Confusion(), {"y_pred": MASKS}, "y_score or"),
        (se.Multiclass([*"abc"]), {"class_axis": 1}, "id2label"),
        (
            se.Multiclass(3),
            {"y_score": with_nan(SCORES, (1, 2, 0, 4)), "class_axis": 1},
            r"y_score at position \(1, 2, 0, 4\)",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(total, keywords, message):
    before = total.copy()
    with pytest.raises(se.InputError, match=message):
        total.update(**{"y_true": MASKS, "y_score": SCORES} | keywords)
    assert total == before


@pytest.mark.parametrize("classes", [2, ["a", "b"], {3: "a", 5: "b"}])
def test_confusion_minds_nan_only_in_rows_that_count(classes):
    first = 0 if classes == 2 else next(iter(classes))
    scores = np.array([[0.5, 0.5], [1, np.nan]])
    expected = fed(se.Confusion(classes), [first], [first])
    assert fed(se.Confusion(classes), [first] * 2, y_score=scores, mask=[1, 0]) == expected
    hidden = np.ma.array(scores, mask=[[0, 0], [1, 1]])
    assert fed(se.Confusion(classes), [first] * 2, y_score=hidden) == expected
    for bad in (scores, np.ma.masked_invalid(scores), [[1, 0], [1, None]]):
        with pytest.raises(se.InputError, match="y_score at position 1"):
            expected.update([first] * 2, y_score=bad)


@pytest.mark.parametrize("task", [se.Multiclass, se.Confusion])
def test_id2label_takes_keys_and_gives_names(task):
    names = np.array(["sky", "road", "car"])
    total = fed(task(ID2LABEL, ignore=1), FLAT[0], y_score=FLAT[1])
    by_name = fed(task(names, ignore="road"), names[FLAT[0]], y_score=FLAT[1])
    assert str(total.compute()) == str(by_name.compute())
    assert total.classes == ID2LABEL
    loaded = se.from_bytes(total.to_bytes())
    assert loaded == total
    loaded += task({str(key): name for key, name in ID2LABEL.items()}, ignore=1)
    assert (loaded + total).compute()["car"].tp == 2 * total.compute()["car"].tp > 0
    with pytest.raises(se.MergeError, match="classes"):
        total + task(ID2LABEL | {2: "bus"}, ignore=1)
    for settings, message in [
        ({"classes": {"a": 0, "b": 1}}, "keys must be whole"),
        ({"classes": {0: "a", 1: "a"}}, "twice"),
        ({"classes": ID2LABEL, "ignore": "sky"}, "pass the key"),
    ]:
        with pytest.raises(se.InputError, match=message):
            task(**settings)


@pytest.mark.parametrize("classes", [None, 3, ID2LABEL])
@pytest.mark.parametrize(("ignore", "dtype"), [(255, np.uint8), (-100, np.int8), (2**40, int)])
def test_a_batch_larger_than_the_stage_gives_the_same_state(small_stage, classes, ignore, dtype):
    truth = np.where(FLAT[1][:, 0] < 0.2, ignore, FLAT[0]).astype(dtype)
    predicted = FLAT[1].argmax(1).astype(dtype)
    expected = fed(se.Confusion(classes, ignore=ignore), truth, predicted)
    total = se.Confusion(classes, ignore=ignore)
    assert str(total(truth, predicted)) == str(expected.compute())
    assert total.to_bytes() == expected.to_bytes()
    total.update(np.tile(truth, 300), np.tile(predicted, 300))
    assert total == se.merge([expected] * 301)
    if classes:
        truth[17] = 9
        with pytest.raises(se.InputError, match="y_true at position 17"):
            total.update(truth, predicted)


def test_the_softmax_waits_until_it_is_needed(monkeypatch):
    rank, calls = Task.rankings_of, []
    expected = fed(se.Multiclass(3), FLAT[0], softmax(FLAT[1], axis=1)).compute().to_dict()
    monkeypatch.setattr(Task, "rankings_of", lambda *given: calls.append(1) or rank(*given))
    total = se.Multiclass(3, from_logits=True)
    for half in (slice(20), slice(20, None)):
        result = fed(total, FLAT[0][half], FLAT[1][half]).compute()
    assert (result.macro.f1, calls) == (expected["macro_f1"], [])
    assert result.to_dict() == total.compute().to_dict() == expected
    assert len(calls) == 2
    waiting = fed(se.Multiclass(3, from_logits=True), *FLAT)
    assert pickle.loads(pickle.dumps(waiting.compute())).to_dict() == expected
    assert waiting.to_bytes() == total.to_bytes()
    monkeypatch.setattr(ranking, "MOST_DEFERRED_BYTES", 100)
    calls.clear()
    fed(total, *FLAT).compute()
    assert calls == [1]


def test_a_step_of_undeclared_logits_is_undefined():
    with pytest.warns(se.StreamevalWarning, match="outside"):
        assert np.isnan(se.Binary()([1, 0], [3.0, -2.0]).f1)
    with pytest.warns(se.StreamevalWarning, match="outside"):
        assert np.isnan(se.Multiclass(2)([1, 0], [[0, 3.0], [1, -2.0]]).macro.roc_auc)


def test_a_batch_of_the_last_one_s_form_is_still_checked():
    truth, scores = np.array([0, 1], np.int8), np.array([0.25, np.inf], np.float32)
    total = se.Binary(threshold=0)
    for _ in range(3):
        total.update(truth, scores)
    for bad in ((-truth, scores), (truth + 1, scores), (truth, scores * np.float32("nan"))):
        with pytest.raises(se.InputError):
            total.update(*bad)
    total.update(truth, np.ma.array(scores, mask=[True, False]))
    total.update(truth, np.array([0.1, 0.3]))
    result = total.compute()
    assert result.count == 9
    assert result.pr_curve().thresholds.tolist() == [np.inf, 0.3, 0.25, 0.1]


@pytest.mark.parametrize(
    ("make", "output"),
    [
        (se.Binary, np.array([0.9, 0.2])),
        (lambda: se.Confusion(2), np.array([1, 0])),
        (lambda: se.Multiclass(2), np.array([[0.1, 0.9], [0.8, 0.2]])),
    ],
)
def test_update_takes_its_arguments_as_a_python_function_does(make, output):
    total, truth = make(), np.array([1, 0])
    _, name, *keywords = inspect.signature(total.update).parameters
    total.update(truth, output)  # from now on, the stage is open
    total.update(truth, output, sample_weight=np.array([2, 3]), mask=np.array([True, False]))
    total.update(**{name: output, "y_true": truth})
    total.update(
        truth, output, **{keywords[-1]: total.update.__wrapped__.__kwdefaults__[keywords[-1]]}
    )
    type(total).update(total, truth, output)
    for arguments, named in [
        ((), {}),
        ((truth[:0],), {}),
        ((truth, output, truth), {}),
        ((truth, output), {"y_true": truth}),
        ((truth, output), {"sample_weights": None}),
    ]:
        with pytest.raises((TypeError, se.InputError)):
            total.update(*arguments, **named)
    assert total.compute().count == 10
    assert pickle.loads(pickle.dumps(total.update)).__self__ == total
    assert "Amortised" in pydoc.render_doc(total.update)
