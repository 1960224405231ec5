import pytest

transformers = pytest.importorskip("transformers")

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from digits import datasets, tiny_model
from task_columns import ARRAYS, GRADES, LOGITS, SCORES, TAGS, TOKENS, all_at_once

import streameval as se
from streameval.integrations.transformers import ComputeMetrics

QUIET = {"use_cpu": True, "disable_tqdm": True, "report_to": "none"}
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
    options = transformers.TrainingArguments(folder, **QUIET, **mode)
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
        metrics = ComputeMetrics(se.Multiclass(10), shift=False)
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
    assert call(se.Binary(threshold=0), [[1, 0], [0, 1]], [0, 1])["f1"] == 1


@pytest.mark.parametrize(
    ("task", "logits", "labels", "declared"),
    [
        (se.Binary, [[0.2], [-1], [3]], [1, 0, 0], [0.2, -1, 3]),
        (se.Binary, [[0.25, 0.5], [9, 8], [0, 3]], [1, 0, 0], [0.25, -1, 3]),
        (partial(se.Binary, threshold=0), [[0.2], [-1], [3]], [1, 0, 0], [0.2, -1, 3]),
        (partial(se.Multilabel, 2), [[0.2, -1], [-2, 3], [1, 1]], [[1, 0], [0, 1], [0, 1]], None),
        (partial(se.Multilabel, 2, per_row=True), [[0.2, -1], [-2, 3]], [[1, 0], [0, 1]], None),
        (partial(se.Multiclass, 2), [[9, 8], [0, 1], [2, 5]], [0, 1, 0], None),
    ],
)
def test_outputs_are_logits(task, logits, labels, declared):
    metrics, expected = ComputeMetrics(task()), task(from_logits=True)
    metrics(transformers.EvalPrediction(np.array(logits, float), np.array(labels)))
    assert metrics.result.to_dict() == directly(expected, labels, declared or logits)
    key = "macro_brier" if isinstance(expected, se.Multilabel) else "brier"
    assert metrics.result.to_dict(key) == expected.compute().to_dict(key)


def test_probabilities_are_not_taken_for_logits():
    softmax, labels = [[0.25, 0.75], [0.875, 0.125], [-100, -100]], [1, 0, -100]
    loss = pytest.approx(-np.log([0.75, 0.875]).mean())
    for template in se.Multiclass(2), se.Binary():
        assert call(template, softmax, labels, keys="log_loss") == {"log_loss": loss}
    sigmoid = [[0.75], [0.125], [-100]]
    assert call(se.Binary(threshold=0.5), sigmoid, labels, keys="log_loss") == {"log_loss": loss}


def test_a_threshold_that_could_be_on_either_scale_is_refused():
    for logits in [[0.2], [3]], [[0.1, 0.3], [0.1, 0.9]]:
        with pytest.raises(se.InputError, match="from_logits=True"):
            call(se.Binary(threshold=0.3), logits, [0, 1])
        assert call(se.Binary(threshold=0.3, from_logits=True), logits, [0, 1])["accuracy"] == 1


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("brier", "neg_brier"),
        ("fpr/win", "neg_fpr/win"),
        ("macro_calibration_error", "neg_macro_calibration_error"),
        ("log_loss", "log_loss"),
        ("log_loss/win", "neg_log_loss/win"),
        ("macro_f1", "macro_f1"),
        ("f1/loss", "neg_f1/loss"),
    ],
)
def test_the_trainer_keeps_the_best_checkpoint(key, name, tmp_path):
    class Schedule(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            model.weight.data.fill_([-1, 4, -3][state.global_step - 1])

    class Scaled(Fixed):
        def forward(self, given, labels):
            return self.weight.sum() * 0, given * self.weight

    rows = [{"given": torch.eye(2)[label], "labels": label} for label in (0, 1)]
    options = transformers.TrainingArguments(
        tmp_path,
        **QUIET,
        max_steps=3,
        eval_strategy="steps",
        eval_steps=1,
        save_steps=1,
        metric_for_best_model=name,
        load_best_model_at_end=True,
    )
    metrics = ComputeMetrics(se.Multiclass({0: "win", 1: "loss"}), [key])
    trainer = transformers.Trainer(
        Scaled(), options, None, rows, rows, compute_metrics=metrics, callbacks=[Schedule]
    )
    trainer.train()
    assert trainer.model.weight.item() == 4


@pytest.mark.parametrize("take_argmax", [None, lambda logits, labels: logits.argmax(-1)])
def test_a_language_model_needs_shift(take_argmax, tmp_path):
    config = transformers.GPT2Config(vocab_size=16, n_embd=8, n_layer=1, n_head=1)
    config.tie_word_embeddings, config.bos_token_id, config.eos_token_id = False, 0, 0
    torch.manual_seed(0)
    model, tokens = transformers.GPT2LMHeadModel(config).eval(), torch.arange(16)[:, None]
    for _ in range(5):  # its own greedy text, which it predicts perfectly
        tokens = torch.cat([tokens, model(tokens).logits[:, -1:].argmax(-1)], dim=1)

    def accuracy(**options):
        trainer = transformers.Trainer(
            model,
            transformers.TrainingArguments(tmp_path, **QUIET),
            compute_metrics=ComputeMetrics(se.Confusion(16), "accuracy", **options),
            preprocess_logits_for_metrics=take_argmax,
        )
        rows = [{"input_ids": row, "labels": row} for row in tokens]
        return trainer.evaluate(rows)["eval_accuracy"]

    with pytest.raises(se.InputError, match=r"shift=True.*shift=False"):
        accuracy()
    assert accuracy(shift=False) < 0.5 < accuracy(shift=True) == 1


def test_an_interrupted_evaluation_leaves_nothing_for_the_next(tmp_path):
    class Interrupt(transformers.TrainerCallback):
        steps = 0

        def on_prediction_step(self, *_, **__):
            self.steps += 1
            if self.steps == 3:
                raise KeyboardInterrupt

    options = transformers.TrainingArguments(tmp_path, **QUIET, batch_eval_metrics=True)
    metrics = ComputeMetrics(se.Confusion(2), "count")
    trainer = transformers.Trainer(Fixed(), options, compute_metrics=metrics, callbacks=[Interrupt])
    rows = [{"given": torch.ones(2), "labels": 0}] * 40
    with pytest.raises(KeyboardInterrupt):
        trainer.evaluate(rows)
    assert trainer.evaluate(rows)["eval_count"] == 40


def test_the_other_tasks():
    assert call(se.Confusion([1, 0]), [[3, 0], [0, 3]], [1, 0])["accuracy"] == 1
    with pytest.raises(se.InputError, match="logit"):
        call(se.Confusion(), [[3]], [1])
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
    assert call(template, [outputs], [labels], shift=False) == of_rows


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


@pytest.mark.parametrize("mode", MODES)
def test_sentences_and_queries_of_any_length(mode, tmp_path):
    def ragged(labels, outputs, kept):
        return [
            [torch.tensor(row[own]) for row, own in zip(side, kept, strict=True)]
            for side in (outputs, labels)
        ]

    sentences = ragged(TOKENS, LOGITS, TOKENS >= 0)
    found = evaluated(ComputeMetrics(se.Spans(TAGS)), *sentences, tmp_path, mode, padded)
    assert found == all_at_once(*ARRAYS["logits"]).compute().to_dict()
    kept = np.arange(5) <= np.arange(len(GRADES))[:, None] % 5
    found = evaluated(
        ComputeMetrics(se.Ranking()), *ragged(GRADES, SCORES, kept), tmp_path, mode, padded
    )
    columns = {"y_true": GRADES, "y_score": SCORES, "mask": kept}
    assert found == all_at_once(se.Ranking(), columns).compute().to_dict()


def test_positions_of_the_relevant_candidates_and_the_argmax_of_tags():
    scores = [[-200, -300, -100], [0, 1, 2]]  # the first query has two candidates
    assert call(se.Ranking(), scores, [0, 1], keys="reciprocal_rank") == {"reciprocal_rank": 0.75}
    assert call(se.Spans(TAGS), [[1, 2, 0]], [[1, -100, 2]], keys="f1") == {"f1": 0}


@pytest.mark.parametrize("mode", MODES)
def test_a_dict_of_templates_may_take_the_losses(mode, tmp_path):
    class Lossy(Fixed):
        def forward(self, given, labels):
            return given.mean() + self.weight.sum(), given

    def evaluate(**options):
        arguments = transformers.TrainingArguments(tmp_path, **QUIET, **mode, **options)
        metrics = ComputeMetrics({"": se.Multiclass(5), "loss": se.Mean()}, ["brier", "mean"])
        rows = [{"given": scores, "labels": 0} for scores in torch.tensor(SCORES)]
        return transformers.Trainer(Lossy(), arguments, compute_metrics=metrics).evaluate(rows)

    logged = evaluate(include_for_metrics=["loss"])
    assert logged["eval_loss_mean"] == pytest.approx(SCORES.mean()) and "eval_neg_brier" in logged
    with pytest.raises(se.InputError, match="include_for_metrics"):
        evaluate()


def test_the_f1_of_tokens_is_not_passed_off_as_that_of_entities(tmp_path):
    for template in se.Multiclass(dict(enumerate(TAGS))), se.Confusion(TAGS):
        for keys in None, ["micro_f1"]:
            with pytest.raises(se.InputError, match=r"Spans\(.*per_token=True"):
                ComputeMetrics(template, keys, shift=False)
    by_name = se.Multiclass(dict(enumerate(TAGS)))
    of_tokens = call(by_name, LOGITS, TOKENS, keys="micro_f1", shift=False, per_token=True)
    assert (
        of_tokens["micro_f1"]
        == call(by_name, LOGITS, TOKENS, keys="accuracy", shift=False)["accuracy"]
    )
    model = Fixed()
    model.config = transformers.PretrainedConfig(id2label=dict(enumerate(TAGS)))
    metrics = ComputeMetrics(se.Multiclass(4), "macro_f1", shift=False)
    options = transformers.TrainingArguments(tmp_path, **QUIET)
    rows = [{"given": torch.tensor(LOGITS[0]), "labels": torch.tensor(TOKENS[0])}]
    with pytest.raises(se.InputError, match="per_token=True"):
        transformers.Trainer(model, options, compute_metrics=metrics).evaluate(rows)


def test_the_example_of_token_classification():
    found = runpy.run_path(Path(__file__).parents[2] / "examples" / "token_classification.py")
    assert found["metrics"].result.count == 50 and 0.7 < found["metrics"].result.f1 < 1


def test_example(run_example):
    assert "'eval_count': 597" in run_example("transformers_trainer.py")
