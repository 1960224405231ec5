import pytest

transformers = pytest.importorskip("transformers")

import numpy as np
import torch
from digits import datasets, tiny_model

import streameval as se
from streameval.integrations.transformers import ComputeMetrics

MODES = [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]


class Fixed(torch.nn.Module):
    """Its logits are its input, and it returns something else beside them."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, given, labels):
        return self.weight.sum(), given, given * 0


def padded(rows):
    pad = torch.nn.utils.rnn.pad_sequence
    return {key: pad([row[key] for row in rows], True, -100) for key in ("given", "labels")}


def evaluated(metrics, logits, labels, folder, mode, collator=None):
    options = transformers.TrainingArguments(
        folder, use_cpu=True, disable_tqdm=True, report_to="none", **mode
    )
    trainer = transformers.Trainer(Fixed(), options, collator, compute_metrics=metrics)
    rows = [{"given": s, "labels": y} for s, y in zip(logits, labels, strict=True)]
    first, second = (trainer.evaluate(rows) for _ in range(2))
    assert first["eval_count"] == second["eval_count"]
    return metrics.result.to_dict()


def directly(total, labels, scores):
    total.update(labels, scores)
    return total.compute().to_dict()


def every_mode(rank, folder):
    pixels, labels = datasets()[1].tensors
    logits = tiny_model()(pixels).detach()
    lengths = [3, 9, 1, 5] * 8 + [21]
    tokens = [tensor[: sum(lengths)].split(lengths) for tensor in (logits, labels)]
    for mode in MODES:
        metrics = ComputeMetrics(se.Multiclass(10, from_logits=True))
        whole = directly(se.Multiclass(10, from_logits=True), labels, logits)
        assert evaluated(metrics, logits, labels, folder, mode) == whole
        whole = directly(se.Multiclass(10, from_logits=True), labels[:165], logits[:165])
        assert evaluated(metrics, *tokens, folder, mode, padded) == whole


def test_one_process(tmp_path):
    every_mode(0, tmp_path)


def test_two_ranks(on_two_ranks):
    on_two_ranks(every_mode)


def call(template, logits, labels, **options):
    prediction = transformers.EvalPrediction(np.array(logits, float), np.array(labels))
    return ComputeMetrics(template, **options)(prediction)


def test_two_logits_are_ranked_by_their_difference():
    values = call(se.Binary(threshold=0), [[9, 8], [0, 1], [5, 5]], [0, 1, -100])
    assert (values["count"], values["f1"], values["average_precision"]) == (2, 1, 1)
    assert call(se.Binary(threshold=0), [[-1], [2]], [0, 1])["f1"] == 1


def test_the_other_tasks():
    assert call(se.Confusion([1, 0]), [[3, 0], [0, 3]], [1, 0])["accuracy"] == 1
    for template, logits in (se.Confusion(), [[3]]), (se.Binary(), [[0.4, 0.6]]):
        with pytest.raises(se.InputError, match="logit"):
            call(template, logits, [1])
    assert call(se.Confusion(), [[0, 1], [1, 0]], [1, 1])["accuracy"] == 0.5
    with pytest.raises(se.InputError, match="y_score at position 0"):
        call(se.Confusion(), [[np.nan, 1]], [0])
    assert (
        call(se.Multilabel(2, threshold=0), [[1, -1], [1, 1]], [[1, 0], [-100, -100]])["count"] == 1
    )
    next_token = [[[0, 1], [1, 0], [0, 0]]], [[0, 1, 0]]
    assert call(se.Confusion(2), *next_token, shift=True, keys=["count", "accuracy"]) == {
        "count": 2,
        "accuracy": 1,
    }


@pytest.mark.parametrize(
    ("template", "outputs", "labels"),
    [
        (se.Binary(threshold=0), [[0, 1], [9, 8], [np.nan] * 2], [1, 0, -100]),
        (se.Binary(threshold=0), [[1], [-1], [np.nan]], [1, 0, -100]),
        (se.Confusion(2), [1, 0, -100], [1, 0, -100]),
        (se.Multiclass(2, from_logits=True), [[0, 1], [9, 8], [np.nan] * 2], [1, 0, -100]),
        (se.Multilabel(2, threshold=0), [[1, -1], [-1, 1], [9, 9]], [[1, 0], [0, 1], [-100] * 2]),
    ],
)
def test_tokens_count_as_rows_do_and_padding_is_skipped(template, outputs, labels):
    of_rows = call(template, outputs, labels)
    assert of_rows["count"] == 2 and of_rows.get("macro_f1", of_rows.get("f1")) == 1
    assert call(template, [outputs], [labels]) == of_rows


def test_outputs_that_do_not_match_the_labels_are_refused():
    for template in se.Binary(threshold=0), se.Confusion(3), se.Multiclass(3), se.Multilabel(3):
        with pytest.raises(se.InputError, match=r"shape|length"):
            call(template, np.eye(3), [0, 1])


@pytest.mark.parametrize("task", [se.Confusion, se.Multiclass])
def test_named_classes_come_from_id2label(task):
    logits, labels = [[1, 0], [1, 0]], [0, 1]
    with pytest.raises(se.InputError, match="id2label"):
        call(task(["cat", "dog"]), logits, labels)
    recalls = call(task({0: "cat", 1: "dog"}), logits, labels, keys=["recall/cat", "recall/dog"])
    assert recalls == {"recall/cat": 1, "recall/dog": 0}


def test_a_failed_evaluation_leaves_nothing_for_the_next():
    metrics = ComputeMetrics(se.Confusion(2), ["count"])
    good, bad = (transformers.EvalPrediction(np.eye(2), np.array([0, y])) for y in (1, 7))
    assert metrics(good, compute_result=False) == {}
    with pytest.raises(se.InputError):
        metrics(bad, compute_result=False)
    assert metrics(good, compute_result=True) == {"count": 2}


def test_example(run_example):
    assert "'eval_count': 597" in run_example("transformers_trainer.py")
