"""The background class, several ignored labels, top k by class, and figures over groups."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as reference

import streameval as se
from streameval.state.saving import archive, encoding

RANDOM = np.random.default_rng(5)
TRUE = RANDOM.choice(4, 600, p=[0.6, 0.2, 0.15, 0.05])
SCORES = RANDOM.dirichlet(np.ones(5), 600) + 0.2 * np.eye(5)[TRUE]
SCORES /= SCORES.sum(axis=1, keepdims=True)
PREDICTED = SCORES.argmax(axis=1)
GROUPS = RANDOM.integers(0, 40, 600)
WEIGHTS = RANDOM.random(600)


def fed(total, *columns, **keywords):
    total.update(*columns, **keywords)
    return total


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize("background", [0, 2])
def test_averages_leave_out_the_background_and_keep_its_rows(average, background):
    others = [label for label in range(5) if label != background]
    expected = reference.precision_recall_fscore_support(
        TRUE, PREDICTED, labels=others, average=average, zero_division=0
    )
    for total in (
        fed(se.Confusion(background=background), TRUE, PREDICTED),
        fed(se.Confusion(9, background=background), TRUE, PREDICTED),
        fed(se.Multiclass(5, background=background), TRUE, SCORES),
    ):
        result = se.from_bytes(total.to_bytes()).compute()
        own = getattr(result, average)
        assert (own.precision, own.recall, own.f1) == pytest.approx(expected[:3])
        assert result.accuracy == np.mean(TRUE == PREDICTED)
        low, high = result.interval(f"{average}_f1")
        assert low < own.f1 < high < low + 0.25
        assert f"the averages leave out {background}" in str(result)


@pytest.mark.parametrize("max_bytes", [None, "1MiB"])
def test_the_micro_ranking_leaves_out_the_background(max_bytes):
    template = se.Multiclass(5, background=1, max_bytes=max_bytes)
    result = fed(se.Grouped(template), TRUE, SCORES, group=GROUPS % 2).compute()
    found = result.to_columns(["micro_average_precision"])["micro_average_precision"]
    for group, value in enumerate(found):
        rows = group == GROUPS % 2
        flags, scores = (np.delete(each[rows], 1, 1) for each in (np.eye(5)[TRUE], SCORES))
        assert value == pytest.approx(reference.average_precision_score(flags.flat, scores.flat))


def test_the_background_is_a_setting_that_is_saved_only_when_it_is_set():
    assert "background" not in archive.read_header(se.Confusion().to_bytes())["settings"]
    assert repr(se.Confusion(background=0)) == "<Confusion(background=0): 0 rows>"
    with pytest.raises(se.MergeError, match="background differs: 0 and None"):
        se.Confusion(background=0) + se.Confusion()
    with pytest.raises(se.InputError, match="background differs"):
        se.compare(se.Confusion(background=0), se.Confusion())
    names = {0: "air", 7: "liver"}
    assert se.Confusion(names, background="air") == se.Confusion(names, background=0)


def test_a_background_that_can_name_no_class_is_refused():
    with pytest.raises(se.InputError, match="not one of the classes"):
        se.Multiclass(3, background=3)
    with pytest.raises(se.InputError, match="both the background and ignored"):
        se.Confusion(background=0, ignore=[0, 255])
    with pytest.raises(se.InputError, match="kind of the background"):
        se.Confusion(background=0).update(["air"], ["air"])


@pytest.mark.parametrize("form", [np.array, list, lambda labels: np.array(labels, object)])
def test_several_ignored_labels_are_like_a_mask(form):
    marks = RANDOM.choice([0, 0, -100, 255], 600)
    kept, flags = marks == 0, TRUE > 0
    for make, true, output in (
        (se.Confusion, TRUE, PREDICTED),
        (lambda **more: se.Confusion(5, **more), TRUE, PREDICTED),
        (lambda **more: se.Multiclass(5, **more), TRUE, SCORES),
        (se.Binary, flags, SCORES[:, 1]),
    ):
        padded = form(np.where(kept, true, marks).tolist())
        total = fed(make(ignore=[255, -100]), padded, output)
        assert total == fed(make(ignore=(-100, 255)), true[kept], output[kept])
    truth = np.where(kept, flags, marks).reshape(-1, 2)
    several = fed(se.Multilabel(2, ignore={255, -100}), form(truth.tolist()), SCORES[:300, :2])
    one = fed(se.Multilabel(2, ignore=255), np.where(truth < 0, 255, truth), SCORES[:300, :2])
    assert several.compute().to_dict() == one.compute().to_dict()


def test_ignored_classes_are_skipped_one_event_at_a_time_and_left_out_of_averages():
    total = se.Confusion(["cat", "blur", "unsure"], ignore=["unsure", "blur"])
    for true, predicted in ("cat", "cat"), ("blur", "cat"), ("unsure", "cat"), ("cat", "blur"):
        total.update(true, predicted)
    assert (total.compute().count, total.compute().macro.recall) == (2, 0.5)
    assert se.Binary(ignore=[7]) == se.Binary(ignore=7)
    assert se.Binary(ignore=[]) == se.Binary()


def top_k_by_class(k, rows=slice(None), weights=None):
    true, scores = TRUE[rows], SCORES[rows]
    weights = np.ones(len(true)) if weights is None else weights
    hits = (np.argsort(-scores, axis=1)[:, :k] == true[:, None]).any(axis=1)
    return [np.average(hits[true == c], weights=weights[true == c]) for c in np.unique(true)]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_macro_top_k_accuracy_is_the_mean_over_the_true_classes(k, weights):
    total = fed(se.Multiclass(5, top_k=[2, 3]), TRUE, SCORES, sample_weight=weights)
    result, each = se.from_bytes(total.to_bytes()).compute(), top_k_by_class(k, weights=weights)
    keys = f"macro_top_{k}_accuracy", f"top_{k}_accuracy/3", f"weighted_top_{k}_accuracy"
    expected = [np.mean(each), each[3], result.top_k_accuracy(k)]
    assert list(result.to_dict(keys).values()) == pytest.approx(expected)


def test_macro_top_k_accuracy_has_groups_intervals_and_a_background():
    key = "macro_top_2_accuracy"
    template = se.Multiclass(5, top_k=2, background=0)
    result = fed(se.Grouped(template), TRUE, SCORES, group=GROUPS).compute()
    value = np.mean(top_k_by_class(2)[1:])
    for low, high in result.interval(f"pooled_{key}"), result.pooled.interval(key):
        assert value - 0.15 < low < value < high < value + 0.15
    assert result.to_columns(key)[key][7] == pytest.approx(
        np.mean(top_k_by_class(2, GROUPS == 7)[1:])
    )
    with pytest.raises(se.InputError, match=r"top_k=\[3\]"):
        result.pooled.to_dict("macro_top_3_accuracy")


def test_a_shard_with_no_top_k_by_class_matches_its_retry_and_declines_the_mean():
    total = fed(se.Multiclass(5, top_k=2), TRUE, SCORES)
    header, arrays = archive.unpack(total.to_bytes(shard="a"))
    stored = archive.pack(header, encoding.identifying(arrays))
    result = se.merge([stored, total.to_bytes(shard="a"), total]).compute()
    assert result.count == 1200
    assert result.top_k_accuracy(2) == total.compute().top_k_accuracy(2)
    with pytest.warns(se.StreamevalWarning, match="Feed them again"):
        assert math.isnan(result.to_dict("macro_top_2_accuracy")["macro_top_2_accuracy"])


def test_common_groups_are_paired_and_the_others_counted():
    def side(column, rows):
        return fed(se.Grouped(se.Binary()), TRUE > 0, SCORES[:, column], group=GROUPS, mask=rows)

    a, b, both = side(1, GROUPS >= 2), side(2, GROUPS < 37), (GROUPS >= 2) & (GROUPS < 37)
    compared = se.compare(a, b, groups="common")
    expected = se.compare(side(1, both), side(2, both)).to_dict()
    assert compared.to_dict() == expected | {"groups_left_out": 5}
    assert (compared.paired, compared.left_out) == (True, {"a": 3, "b": 2})
    assert "3 that only a has" in str(compared)
    assert 'groups="common"' in str(se.compare(a, b))
    with pytest.raises(se.InputError, match="no group is on both sides"):
        se.compare(side(1, GROUPS < 2), side(2, GROUPS > 2), groups="common")
    with pytest.raises(se.InputError, match="needs groups on both sides"):
        se.compare(se.Binary(), se.Binary(), groups="common")


def test_groupwise_keys_are_means_over_the_groups_where_they_are_defined():
    images = np.where(GROUPS == 0, 0, [TRUE, PREDICTED])  # the first is all background
    result = fed(se.Grouped(se.Confusion(5, background=0)), *images, group=GROUPS).compute()
    each = [images[:, group == GROUPS] for group in range(1, 40)]
    dice = [reference.f1_score(*one, labels=np.setdiff1d(one, 0), average="macro") for one in each]
    of_3 = [reference.f1_score(*(one == 3)) for one in each if (one == 3).any()]
    keys = "groupwise_macro_f1", "groupwise_f1/3"
    assert list(result.to_dict(keys).values()) == pytest.approx([np.mean(dice), np.mean(of_3)])
    low, high = result.interval("groupwise_macro_f1")
    assert high - low == pytest.approx(4 * np.std(dice) / math.sqrt(39), rel=0.2)
    better = fed(se.Grouped(se.Confusion(5, background=0)), images[0], images[0], group=GROUPS)
    compared = se.compare(result, better).to_dict([f"delta_{key}_low" for key in keys[:1]])
    assert 0 < compared["delta_groupwise_macro_f1_low"] < 1 - np.mean(dice)
    assert se.compare(result, better).to_dict("delta_groupwise_f1/3") == pytest.approx(
        {"delta_groupwise_f1/3": 1 - np.mean(of_3)}
    )
    with pytest.raises(se.InputError, match="only the result of Grouped"):
        result.pooled.to_dict("groupwise_macro_f1")


def test_groupwise_keys_suit_any_template():
    binary = fed(se.Grouped(se.Binary()), TRUE > 0, SCORES[:, 1], group=GROUPS).compute()
    key = "groupwise_average_precision"
    assert binary.to_dict(key)[key] == pytest.approx(binary.macro.average_precision)
    with pytest.raises(se.InputError, match="no bounds"):
        binary.to_dict(f"{key}_bounds")
    means = fed(se.Grouped(se.Mean()), [1, 2, 6], group=["a", "a", "b"]).compute()
    assert means.to_dict("groupwise_mean") == {"groupwise_mean": 3.75}
    tags = [["B-X"], ["B-X"], ["O"]], [["B-X"], ["O"], ["O"]]
    spans = fed(se.Grouped(se.Spans()), *tags, group=[1, 2, 3]).compute()
    assert spans.to_dict("groupwise_f1/X") == {"groupwise_f1/X": 0.5}


def test_the_example_of_dice_per_image():
    result = runpy.run_path(Path(__file__).parents[2] / "examples" / "dice.py")["result"]
    each = [result[name]["tumour"].f1 for name in result]
    assert np.isnan(each).any()
    assert result.to_dict("groupwise_f1/tumour")["groupwise_f1/tumour"] == pytest.approx(
        np.nanmean(each)
    )
