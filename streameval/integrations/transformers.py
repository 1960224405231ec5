"""Hugging Face `Trainer`: a `compute_metrics` for any evaluation mode."""

from collections.abc import Iterable
from typing import Any

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.errors import InputError
from streameval.inputs.argmax import in_place
from streameval.inputs.arrays import to_array
from streameval.integrations.outputs import add_output, positive_column, score_of_class
from streameval.integrations.templates import read_keys, read_task

__all__ = ["ComputeMetrics"]

PADDING = -100


class ComputeMetrics:
    """Pass as `Trainer(compute_metrics=...)`, with or without `batch_eval_metrics`.

    `keys` are those of `to_dict`. With `shift=True`, each token's logits are judged against the
    next token's label, as a causal language model needs. `result` is the latest whole result.
    """

    def __init__(
        self, template: TaskAccumulator, keys: Iterable[str] | None = None, *, shift: bool = False
    ) -> None:
        self._total: Any = read_task(template)
        self._keys, self._shift = read_keys(self._total, keys), shift
        self.result: Any = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """The Trainer has gathered all ranks' rows already, and its last call has rows too."""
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
        self.result = self._total.compute()
        self.reset()
        return dict(self.result.to_dict(self._keys))

    def reset(self) -> None:
        """Forget the batches of an evaluation that was interrupted."""
        self._total.reset()

    def _update(self, outputs: Any, labels: Any) -> None:
        if isinstance(labels, tuple):
            raise InputError("the model has several label_names, so it is unclear which is true")
        scores = in_place(outputs[0] if isinstance(outputs, tuple | list) else outputs)
        truth, total = to_array("label_ids", labels), self._total
        if self._shift:
            if truth.ndim != 2:
                raise InputError(f"shift needs labels of shape (batch, tokens), not {truth.shape}")
            scores, truth = scores[:, :-1], truth[:, 1:]
        column = positive_column(total)
        if column is not None and scores.shape == (*truth.shape, 2):
            if total.threshold == 0.5:
                raise InputError("two logits become their log-odds, so pass Binary(threshold=0)")
            scores = score_of_class(to_array("predictions", scores), column, are_logits=True)
        add_output(total, truth, scores, padding=PADDING)
