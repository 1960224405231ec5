"""Keras 3, on any backend: a callback that adds validation keys to each epoch's logs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, cast

import numpy as np

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.errors import InputError, warn
from streameval.extras import needs
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting, read_count
from streameval.integrations.outputs import add_output, are_distributions
from streameval.integrations.predictions import number_of
from streameval.integrations.templates import (
    Keys,
    judges_outputs,
    read_task,
    read_templates,
    task_of,
)

with needs("keras"):
    import keras

__all__ = ["MetricsCallback"]


class MetricsCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Predicts `validation_data` after each epoch, and logs the `keys` as `val_f1` and so on.

    List it before the callbacks that read them, such as `EarlyStopping`. The arguments that start
    with `validation_` are those of `fit`. Steps that the model masks are skipped, and so is
    the `ignore_class` of its loss. `result` is the latest whole result.

    With a dict of templates, each one's name goes before its keys. `Mean` takes the model's loss.
    """

    def __init__(
        self,
        template: TaskAccumulator[Any] | Mapping[str, TaskAccumulator[Any]],
        keys: Keys,
        *,
        validation_data: Any,
        validation_batch_size: int | None = None,
        validation_steps: int | None = None,
        validation_freq: int = 1,
        prefix: str = "val_",
    ) -> None:
        super().__init__()
        self._templates = read_templates(template, keys, read_task)
        self._is_dict, self._prefix = isinstance(template, Mapping), prefix
        self._data, self._batch_size = validation_data, validation_batch_size
        self._every = read_count("validation_freq", validation_freq, 1)
        self._steps = None
        if validation_steps is not None:
            self._steps = read_count("validation_steps", validation_steps, 1)
        elif isinstance(validation_data, Iterator):
            fault = "validation_data is a generator, which can be read only once"
            raise bad_setting("validation_steps", fault, "let it repeat, and pass validation_steps")
        self.result: Any = None

    def set_model(self, model: Any) -> None:
        super().set_model(model)
        self._with_mask = _ModelWithMask(self.model)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        if (epoch + 1) % self._every:
            return
        totals, steps = [named.template.copy() for named in self._templates], 0
        # Each batch brings its own labels, so data that shuffles cannot part them from the scores.
        for batch in islice(self._batches(), self._steps):
            self._add(totals, *keras.utils.unpack_x_y_sample_weight(batch))
            steps += 1
        if self._steps and steps < self._steps and isinstance(self._data, Iterator):
            raise InputError(
                f"validation_data ran out after {steps} of {self._steps} validation_steps, so "
                "epochs would be judged on different rows. Let the generator repeat"
            )
        results = {}
        for named, total in zip(self._templates, totals, strict=True):
            result = results[named.name] = total.compute()
            for key in result.to_dict(named.keys):
                if (name := self._prefix + named.logged_as(key)) in logs:
                    warn(f"{name} was in the logs already and is replaced: pass another prefix")
                logs[name] = number_of(result.figure(key), for_early_stopping=True)
        self.result = results if self._is_dict else results[""]

    def _add(self, totals: Sequence[Any], inputs: Any, labels: Any, weights: Any) -> None:
        if labels is None:
            raise InputError("validation_data has no labels: it must give (x, y) or (x, y, w)")
        inputs = keras.tree.map_structure(_on_host, inputs)
        predicted = self._predicted(inputs) if any(map(judges_outputs, totals)) else None
        for total in totals:
            if predicted and judges_outputs(total):
                self._add_outputs(total, to_array("y", labels), weights, *predicted)
            else:
                self._add_loss(total, inputs, labels, weights)

    def _add_loss(self, total: Any, *batch: Any) -> None:
        """The batch's loss counts once for each of its rows, as it does in `val_loss`."""
        self.model.reset_metrics()  # or the loss would be a mean with that of earlier batches
        batch = keras.tree.map_structure(_on_host, batch)
        loss = self.model.test_on_batch(*batch, return_dict=True)["loss"]
        total.update(loss, sample_weight=len(keras.tree.flatten(batch)[0]))

    def _predicted(self, inputs: Any) -> tuple[Array, Array | None]:
        """The model's output, and its mask."""
        outputs, *masks = self._with_mask.predict_on_batch(inputs)
        if type(self.model).predict_step is not keras.Model.predict_step:
            outputs = self.model.predict_on_batch(inputs)
        if keras.tree.is_nested(outputs):
            raise InputError("the model has several outputs, so it is unclear which to judge")
        return to_array("the output", outputs), masks[0].astype(bool) if masks else None

    def _add_outputs(
        self, total: Any, labels: Array, weights: Any, scores: Array, mask: Array | None
    ) -> None:
        model, task = self.model, task_of(total)
        if labels.shape == scores.shape and isinstance(total, Confusion | Multiclass):
            labels = _from_one_hot(labels, total.classes, mask, weights)
        elif labels.shape == scores.shape and labels.ndim > 2 and task.KEEPS_ARGMAX:
            labels = _from_one_hot(labels, None, mask, weights)
        elif isinstance(total, Binary) and are_distributions(labels) and are_distributions(scores):
            raise InputError("y is one-hot and the output is a softmax: use Multiclass, not Binary")
        padding = _ignored_class(getattr(model, "loss", None))
        is_padding_told = any(one is not None for one in (mask, weights, padding))
        # Sentences ignore -100 unasked. Keras's losses refuse that label unless they ignore it too.
        is_padding_told |= task.ignore is not None and not (task.IS_RAGGED and task.ignore == -100)
        if scores.ndim == 3 and not is_padding_told and _makes_a_mask(model):
            raise InputError(
                "the model masks steps, but a layer drops the mask before the output, so padding "
                "would count. Give validation_data a weight per step, as in (x, y, x != 0), or "
                "give the template the label of padding as ignore"
            )
        add_output(total, labels, scores, sample_weight=weights, mask=mask, padding=padding)

    def _batches(self) -> Iterable[Any]:
        if not isinstance(self._data, tuple | list):
            return cast(Iterable[Any], self._data)
        # Within x, Keras reads a list as several inputs. As labels or weights it is one array.
        inputs, *others = self._data
        others = [
            None if column is None else to_array("validation_data", column) for column in others
        ]
        arrays = keras.tree.map_structure(_on_host, inputs), *others
        lengths = {len(array) for array in keras.tree.flatten(arrays) if array is not None}
        if len(lengths) > 1:
            raise InputError(f"the arrays of validation_data differ in length: {sorted(lengths)}")
        size = self._batch_size or 32
        return (_rows(arrays, slice(start, start + size)) for start in range(0, max(lengths), size))


class _ModelWithMask(keras.Model):  # type: ignore[misc]
    """Predicts a model's output followed by its mask, which `predict_on_batch` would drop."""

    def __init__(self, model: Any) -> None:
        super().__init__(autocast=False)
        self.model, self.mask_reader = model, _MaskReader(autocast=False)
        self.jit_compile, self.run_eagerly = model.jit_compile, model.run_eagerly
        self.built = self.mask_reader.built = self.mask_reader.supports_masking = True

    def call(self, inputs: Any) -> list[Any]:
        return cast(list[Any], self.mask_reader(self.model(inputs, training=False)))


class _MaskReader(keras.layers.Layer):  # type: ignore[misc]
    """Keras shows a tensor's mask only to a layer that takes the tensor."""

    def call(self, outputs: Any, mask: Any = None) -> list[Any]:
        return [outputs, *(one for one in keras.tree.flatten(mask) if one is not None)]


def _makes_a_mask(model: Any) -> bool:
    return any(
        isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False)
        for layer in model._flatten_layers()  # noqa: SLF001 (`layers` omits those within a layer)
    )


def _ignored_class(loss: Any) -> int | None:
    is_sparse = isinstance(loss, keras.losses.SparseCategoricalCrossentropy)
    return loss.get_config()["ignore_class"] if is_sparse else None


def _on_host(tensor: Any) -> Array | None:
    """Any framework's tensor as an array, which every backend takes."""
    return None if tensor is None else to_array("validation_data", tensor)


def _rows(arrays: Sequence[Any], rows: slice) -> Any:
    return keras.tree.map_structure(lambda array: None if array is None else array[rows], arrays)


def _from_one_hot(labels: Array, classes: Any, mask: Array | None, weights: Any) -> Array:
    """A row that is masked or weighs nothing may hold anything, such as the zeros of padding."""
    rows = Rows(labels.shape[:-1])
    is_bad = ~(np.isin(labels, (0, 1)).all(axis=-1) & (labels.sum(axis=-1) == 1)).reshape(-1)
    for name, column in ("the mask", mask), ("sample_weight", weights):
        if column is not None:
            is_bad &= rows.align(name, column) != 0
    if is_bad.any():
        raise InputError(
            "y has the shape of the model's output but is not one-hot. For one sigmoid use Binary, "
            "and for several labels per row use Multilabel"
        )
    return np.asarray(np.array(list(classes or range(labels.shape[-1])))[labels.argmax(axis=-1)])
