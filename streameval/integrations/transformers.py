"""Hugging Face `Trainer`: a `compute_metrics` for any evaluation mode."""

from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from typing import Any

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.nested import intake_of, with_settings
from streameval.errors import InputError
from streameval.inputs.argmax import in_place
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.numbers import is_out_of_range
from streameval.integrations.callers import frames_of
from streameval.integrations.outputs import (
    add_output,
    are_distributions,
    positive_column,
    score_of_class,
)
from streameval.integrations.templates import read_keys, read_task
from streameval.metrics.keys import Key

__all__ = ["ComputeMetrics"]

PADDING = -100
_ROWS_TO_RECOGNISE = 100


class ComputeMetrics:
    """Pass as `Trainer(compute_metrics=...)`, with or without `batch_eval_metrics`.

    `keys` are those of `to_dict`. One that the Trainer would optimise in the wrong direction is
    negated, as `neg_brier`. The outputs are taken to be logits. For tokens, `shift` says whether
    each output is judged against the next token's label. `result` is the latest whole result.
    """

    def __init__(
        self,
        template: TaskAccumulator,
        keys: Iterable[str] | None = None,
        *,
        shift: bool | None = None,
    ) -> None:
        self._template: Any = read_task(template)
        self._keys, self._shift = read_keys(self._template, keys), shift
        self._total: Any = None
        self._loop: FrameType | None = None
        self.result: Any = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """The Trainer has gathered all ranks' rows already, and its last call has rows too."""
        # The Trainer does not say when an evaluation starts, and the last may have been cut short.
        loop = next(frames_of("transformers"), None)
        if loop is not self._loop:
            self.reset()
            self._loop = loop
        batches = [(prediction.predictions, prediction.label_ids)]
        if isinstance(prediction.label_ids, list):  # eval_do_concat_batches=False
            batches = list(zip(prediction.predictions, prediction.label_ids, strict=True))
        try:
            for outputs, labels in batches:
                self._update(outputs, labels)
        except BaseException:
            self.reset()
            raise
        if not compute_result:
            return {}
        self.result = (self._template if self._total is None else self._total).compute()
        self.reset()
        return dict(_as_logged(*pair) for pair in self.result.to_dict(self._keys).items())

    def reset(self) -> None:
        """Forget the batches of an unfinished evaluation. A Trainer's next one does so too."""
        self._total = self._loop = None

    def _update(self, outputs: Any, labels: Any) -> None:
        if isinstance(labels, tuple):
            raise InputError("the model has several label_names, so it is unclear which is true")
        scores = in_place(outputs[0] if isinstance(outputs, tuple | list) else outputs)
        truth, scores = self._aligned(to_array("label_ids", labels), scores)
        if not isinstance(self._template, Confusion):  # whose argmax stays on the device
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
        is_argmax = isinstance(self._template, Confusion) and scores.shape == truth.shape
        has_tokens = truth.ndim == 2 and truth.shape[1] > 1
        if self._shift is None and has_tokens and (has_classes or is_argmax):
            raise InputError(
                "the outputs are per token, so say which label each one predicts: shift=True for "
                "the next token's, as in a causal language model, or shift=False for its own, as "
                "in token classification and in masked or encoder-decoder language models"
            )
        return truth, scores


def _total_for(template: Any, truth: Array, scores: Any) -> Any:
    """An empty accumulator that takes logits, unless the template or the first rows say not to."""
    task: Any = intake_of(template).task
    if isinstance(template, Confusion) or task.from_logits:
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


def _as_logged(name: str, value: float) -> tuple[str, float]:
    """The Trainer minimises a metric whose name ends in "loss", and maximises any other."""
    assumed = "lower" if name.endswith("loss") else "higher"
    with suppress(InputError):  # a figure such as the threshold is no metric
        if Key.parse(name).metric.better not in (assumed, None):
            return f"neg_{name}", -value
    return name, value
