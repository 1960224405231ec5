"""The form of a key, and what a key that cannot be read says."""

import math
import pickle
import re

import pytest

import streameval as se
from streameval.metrics.keys import Key


def fed(total, *rows, **keywords):
    total.update(*rows, **keywords)
    return total.compute()


BINARY = fed(se.Binary(), [1, 0, 1], [0.9, 0.8, 0.3])
CLASSES = fed(se.Confusion(), [">50K", "a/b", "a/b"], [">50K", "a/b", ">50K"])
GROUPS = fed(se.Grouped(se.Binary()), [1, 0, 1], [0.9, 0.8, 0.3], group=[7, 7, 10])


@pytest.mark.parametrize(
    "text",
    [
        "f0.5",
        "top_5_accuracy",
        "delta_pooled_macro_average_precision_bounds_low",
        "b_f1_high/a/b_low",
        "precision_at_10/",
    ],
)
def test_a_key_reads_back_as_written(text):
    assert str(Key.parse(text)) == text


def test_a_part_matches_by_its_text():
    assert CLASSES.to_dict(["recall/a/b", "precision/>50K"]) == {
        "recall/a/b": 0.5,
        "precision/>50K": 0.5,
    }
    assert GROUPS.to_dict(["recall/10", "roc_auc_bounds/7"]) == {
        "recall/10": 0,
        "roc_auc_bounds_low/7": 1,
        "roc_auc_bounds_high/7": 1,
    }
    assert CLASSES.interval("f1/a/b") == CLASSES["a/b"].interval("f1")
    assert tuple(BINARY.to_dict(["f1_low", "f1_high"]).values()) == BINARY.interval("f1")


@pytest.mark.parametrize(
    ("result", "key", "suggested"),
    [
        (BINARY, "recal", "recall"),
        (BINARY, "AP", "average_precision"),
        (BINARY, "precision@2", "precision_at_2"),
        (CLASSES, "macro_f_1", "macro_f1"),
        (CLASSES, "f1", "macro_f1"),
        (CLASSES, "tp", "micro_tp"),
        (GROUPS, "f1", "pooled_f1"),
        (se.compare(BINARY, BINARY), "f1", "a_f1"),
    ],
)
def test_the_key_that_an_error_suggests_works(result, key, suggested):
    with pytest.raises(se.InputError, match=rf"(mean '|as in ){suggested}\b"):
        result.to_dict([key])
    assert not math.isnan(result.to_dict([suggested])[suggested])


@pytest.mark.parametrize(
    ("result", "key", "cause"),
    [
        (BINARY, "macro_f1", "no averages"),
        (BINARY, "pooled_f1", "Grouped"),
        (BINARY, "f1_bounds", "always exact"),
        (BINARY, "top_2_accuracy", "Multiclass"),
        (BINARY, "precision_at_0", "at least 1"),
        (BINARY, "precision_at_1.5", "whole number"),
        (BINARY, "x" * 10**5, "unknown key"),
        (CLASSES, "macro_average_precision", "needs scores"),
        (CLASSES, "macro_tp", "no macro average"),
        (CLASSES, "f1/yak", "no class is named 'yak'"),
        (GROUPS, "f1/07", "no group is named '07'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_key_that_cannot_be_read_says_why(result, key, cause):
    with pytest.raises(se.InputError, match=re.escape(cause)):
        result.to_dict([key])


def test_undefined_lists_the_default_keys_and_answers_any():
    undefined = fed(se.Binary(), [0], [0.1]).undefined
    assert "recall" in list(undefined) and "recall_at_3" not in list(undefined)
    assert undefined["recall_at_3"] == undefined.get("recall_at_3") == "there are no positives"
    assert "precision_at_3" not in undefined and "nonsense" not in undefined
    assert pickle.loads(pickle.dumps(undefined)) == undefined
    with pytest.raises(KeyError):
        undefined["accuracy"]


def test_a_gate_splits_at_its_last_operator(cli):
    table = "label,p\n>50K,>50K\n>50K,<=50K\n<=50K,<=50K\n"
    cli("--pred", "p", "--require", "recall/<=50K>=0.9", table=table)
    cli("--pred", "p", "--require", "recall/>50K>=0.9", table=table, status=1)
    assert "it is 0.5" in cli.err


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("macro_mrr", "macro_reciprocal_rank"),
        ("MRR@10", "reciprocal_rank_at_10"),
        ("loss", "mean"),
        ("ECE", "calibration_error"),
        ("jaccard", "iou"),
        ("mIoU", "macro_iou"),
        ("f1_macro", "macro_f1"),
        ("macro_dice", "macro_f1"),
        ("precision_at_top_0.005", "precision_at_10"),
    ],
)
def test_another_name_leads_to_a_key(given, meant):
    with pytest.raises(se.InputError, match=f"did you mean.*'{meant}'"):
        se.Binary().compute().to_dict([given])


def test_weighted_kappa_needs_classes_that_have_an_order():
    truth, predicted = ["low", "mid", "high", "low"], ["low", "high", "mid", "low"]
    assert "classes" in se.evaluate(truth, y_pred=predicted).undefined["linear_kappa"]
    ordered = se.evaluate(truth, y_pred=predicted, classes=["low", "mid", "high"])
    assert ordered.linear_kappa == se.evaluate([0, 1, 2, 0], y_pred=[0, 2, 1, 0]).linear_kappa


def test_left_out_can_be_asked_for_any_key():
    assert se.evaluate([0, 0, 1], y_pred=[0, 0, 0]).macro.left_out["npv"] == [0]
