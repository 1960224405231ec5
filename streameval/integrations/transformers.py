"""Hugging Face `Trainer`: a `compute_metrics` for any evaluation mode."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from types import FrameType
from typing import Any

from streameval.accumulators.task import Task
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.nested import intake_of, with_settings
from streameval.errors import InputError
from streameval.inputs.argmax import in_place
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.numbers import is_out_of_range
from streameval.inputs.settings import read_flag
from streameval.inputs.units.tags import are_tags
from streameval.integrations.callers import frames_of, method_call
from streameval.integrations.outputs import (
    add_output,
    are_distributions,
    positive_column,
    score_of_class,
)
from streameval.integrations.templates import (
    Keys,
    NamedTemplate,
    judges_outputs,
    read_task,
    read_templates,
    task_of,
)
from streameval.metrics.families.rates import F1, FBETA, PRECISION, RECALL
from streameval.metrics.keys import Key

__all__ = ["ComputeMetrics"]

PADDING = -100
_ROWS_TO_RECOGNISE = 100
_OF_ENTITIES = PRECISION, RECALL, F1, FBETA


class ComputeMetrics:
    """Pass as `Trainer(compute_metrics=...)`, with or without `batch_eval_metrics`.

    `keys` are those of `to_dict`. One that the Trainer would optimise in the wrong direction is
    negated, as `neg_brier`. The outputs are taken to be logits. For tokens, `shift` says whether
    each output is judged against the next token's label. `result` is the latest whole result.

    The F1 of entities is that of `Spans`. Another template's is the F1 of single tokens, so if its
    classes are tags such as B-PER, it needs `per_token=True`. With a dict of templates, each one's
    name goes before its keys. `Mean` takes the losses of `include_for_metrics=["loss"]`.
    """

    def __init__(
        self,
        template: TaskAccumulator | Mapping[str, TaskAccumulator],
        keys: Keys = None,
        *,
        shift: bool | None = None,
        per_token: bool = False,
    ) -> None:
        per_token, self._is_dict = read_flag("per_token", per_token), isinstance(template, Mapping)
        named = read_templates(template, keys, read_task)
        self._evaluations = [_Evaluation(one, shift, per_token) for one in named]
        self._loop: FrameType | None = None
        self.result: Any = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """The Trainer has gathered all ranks' rows already, and its last call has rows too."""
        # The Trainer does not say when an evaluation starts, and the last may have been cut short.
        loop = next(frames_of("transformers"), None)
        if loop is not self._loop:
            self.reset()
            self._loop = loop
        try:
            for one in self._evaluations:
                one.add(prediction)
        except BaseException:
            self.reset()
            raise
        if not compute_result:
            return {}
        results = {one.named.name: one.compute() for one in self._evaluations}
        self.result = results if self._is_dict else results[""]
        self.reset()
        return dict(
            _as_logged(named, *pair)
            for named in (one.named for one in self._evaluations)
            for pair in results[named.name].to_dict(named.keys).items()
        )

    def reset(self) -> None:
        """Forget the batches of an unfinished evaluation. A Trainer's next one does so too."""
        self._loop = None
        for one in self._evaluations:
            one.reset()


class _Evaluation:
    """The rows of one template, in the evaluation that is running."""

    def __init__(self, named: NamedTemplate, shift: bool | None, per_token: bool) -> None:
        self.named, self._template, self._shift = named, named.template, shift
        self._total: Any = None
        keys = named.template.compute().default_keys if named.keys is None else named.keys
        self._may_mislead = not (per_token or shift or self._task.IS_RAGGED) and any(
            Key.parse(key).metric in _OF_ENTITIES for key in keys
        )
        self._refuse_tags(self._task.classes or ())

    @property
    def _task(self) -> Task:
        return task_of(self._template)

    def reset(self) -> None:
        self._total = None

    def compute(self) -> Any:
        return (self._template if self._total is None else self._total).compute()

    def _refuse_tags(self, classes: Collection[object]) -> None:
        if self._may_mislead and not isinstance(classes, range) and are_tags(classes):
            raise InputError(
                "the classes are tags such as B-PER, and precision, recall and F1 would be those "
                "of single tokens, which overstate those of entities. For entities, use the "
                "template Spans(model.config.id2label). For tokens, pass per_token=True"
            )

    def add(self, prediction: Any) -> None:
        if not judges_outputs(self._template):
            self._add_losses(getattr(prediction, "losses", None))
            return
        batches = [(prediction.predictions, prediction.label_ids)]
        if isinstance(prediction.label_ids, list):  # eval_do_concat_batches=False
            batches = list(zip(prediction.predictions, prediction.label_ids, strict=True))
        for outputs, labels in batches:
            self._update(outputs, labels)

    def _add_losses(self, losses: Any) -> None:
        if losses is None:
            raise InputError('the template takes losses: set include_for_metrics=["loss"]')
        if self._total is None:
            self._total = self._template.copy()
        for batch in losses if isinstance(losses, list) else [losses]:
            self._total.update(batch)

    def _update(self, outputs: Any, labels: Any) -> None:
        if isinstance(labels, tuple):
            raise InputError("the model has several label_names, so it is unclear which is true")
        scores = in_place(outputs[0] if isinstance(outputs, tuple | list) else outputs)
        truth = to_array("label_ids", labels)
        if self._total is None and truth.ndim > 1 and intake_of(self._template).setup.exclusive:
            self._refuse_tags(_labels_of_the_model())
        truth, scores = self._aligned(truth, scores)
        if not self._task.KEEPS_ARGMAX:  # which is found on the device
            scores = to_array("predictions", scores)
        if self._total is None:
            self._total = _total_for(self._template, truth, scores)
        column = positive_column(self._total)
        are_pairs = column is not None and scores.shape == (*truth.shape, 2)
        if isinstance(self._total, Binary | Multilabel) and not self._total.from_logits:
            is_outside = is_out_of_range(scores) & (scores != PADDING)
            if is_outside.any() or (are_pairs and not _are_softmax(scores)):
                raise InputError(
                    "the outputs are logits, but the threshold could be a probability: pass "
                    "from_logits=True, and give the threshold as a logit, log(p / (1 - p))"
                )
        if column is not None and are_pairs:
            scores = score_of_class(scores, column, are_logits=self._total.from_logits)
        add_output(self._total, truth, scores, padding=PADDING)

    def _aligned(self, truth: Array, scores: Any) -> tuple[Array, Any]:
        """Each output beside the label that it predicts."""
        if self._shift:
            if truth.ndim != 2:
                raise InputError(f"shift needs labels of shape (batch, tokens), not {truth.shape}")
            return truth[:, 1:], scores[:, :-1]
        has_classes = scores.ndim == 3 and scores.shape[-1] > 1
        is_argmax = self._task.KEEPS_ARGMAX and scores.shape == truth.shape
        has_tokens = truth.ndim == 2 and truth.shape[1] > 1 and not self._task.IS_RAGGED
        if self._shift is None and has_tokens and (has_classes or is_argmax):
            raise InputError(
                "the outputs are per token, so say which label each one predicts: shift=True for "
                "the next token's, as in a causal language model, or shift=False for its own, as "
                "in masked or encoder-decoder language models. For entities, use the template Spans"
            )
        return truth, scores


def _total_for(template: Any, truth: Array, scores: Any) -> Any:
    """An empty accumulator that takes logits, unless the template or the first rows say not to."""
    task: Any = task_of(template)
    if task.KEEPS_ARGMAX or task.IS_RAGGED or task.from_logits:
        return template.copy()
    is_per_class = scores.ndim > truth.ndim and scores.shape[-1] > 1
    are_softmax = is_per_class and _are_softmax(scores)
    if isinstance(template, Multiclass):
        is_plain = are_softmax or task.from_logits is False
        return template.copy() if is_plain else with_settings(template, from_logits=True)
    if not task.assumes_threshold:
        could_be_probabilities = ((task.thresholds > 0) & (task.thresholds < 1)).all()
        return with_settings(template, from_logits=not could_be_probabilities)
    if are_softmax:
        return template.copy()
    # The log-odds of two logits are beyond doubt. One output could still be a sigmoid's.
    given = task.given | {"threshold"} if is_per_class else task.given
    return with_settings(template, from_logits=True, threshold=0.0, given=given)


def _are_softmax(scores: Array) -> bool:
    """As `preprocess_logits_for_metrics` may return. The Trainer pads outputs as it does labels."""
    rows = scores.reshape(-1, scores.shape[-1])[:_ROWS_TO_RECOGNISE]
    return are_distributions(rows[rows[:, 0] != PADDING])


def _labels_of_the_model() -> Collection[object]:
    """The names in the `id2label` of the model that a running Trainer evaluates, if it has one."""
    module = sys.modules.get("transformers.trainer")
    call = module and method_call("transformers", module.Trainer)
    config = getattr(call["self"].model, "config", None) if call else None
    return list((getattr(config, "id2label", None) or {}).values())


def _as_logged(named: NamedTemplate, key: str, value: float) -> tuple[str, float]:
    """The Trainer minimises a metric whose name ends in "loss", and maximises any other."""
    assumed, name = "lower" if key.endswith("loss") else "higher", named.logged_as(key)
    with suppress(InputError):  # a figure such as the threshold is no metric
        if Key.parse(key).metric.better not in (assumed, None):
            return f"neg_{name}", -value
    return name, value
