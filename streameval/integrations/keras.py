"""Keras 3, on any backend: a callback that adds validation keys to each epoch's logs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, cast

import numpy as np

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.errors import InputError, warn
from streameval.extras import needs
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.settings import bad_setting, read_count
from streameval.integrations.outputs import add_output
from streameval.integrations.predictions import number_of
from streameval.integrations.templates import read_keys, read_task

with needs("keras"):
    import keras

__all__ = ["MetricsCallback"]


class MetricsCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Predicts `validation_data` after each epoch, and logs the `keys` as `val_f1` and so on.

    List it before the callbacks that read them, such as `EarlyStopping`. The arguments that start
    with `validation_` are those of `fit`. `result` is the latest whole result.
    """

    def __init__(
        self,
        template: TaskAccumulator[Any],
        keys: Iterable[str],
        *,
        validation_data: Any,
        validation_batch_size: int | None = None,
        validation_steps: int | None = None,
        validation_freq: int = 1,
        prefix: str = "val_",
    ) -> None:
        super().__init__()
        self._template = read_task(template)
        self._keys, self._prefix = read_keys(self._template, keys), prefix
        self._data, self._batch_size = validation_data, validation_batch_size
        self._every = read_count("validation_freq", validation_freq, 1)
        self._steps = None
        if validation_steps is not None:
            self._steps = read_count("validation_steps", validation_steps, 1)
        elif isinstance(validation_data, Iterator):
            fault = "validation_data is a generator, which can be read only once"
            raise bad_setting("validation_steps", fault, "let it repeat, and pass validation_steps")
        self.result: Any = None

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        if (epoch + 1) % self._every:
            return
        total, steps = self._template.copy(), 0
        # Each batch brings its own labels, so data that shuffles cannot part them from the scores.
        for batch in islice(self._batches(), self._steps):
            inputs, labels, weights = keras.utils.unpack_x_y_sample_weight(batch)
            if labels is None:
                raise InputError("validation_data has no labels: it must give (x, y) or (x, y, w)")
            outputs = self.model.predict_on_batch(keras.tree.map_structure(_on_host, inputs))
            if keras.tree.is_nested(outputs):
                raise InputError("the model has several outputs, so it is unclear which to judge")
            labels, scores = to_array("y", labels), to_array("the output", outputs)
            if labels.shape == scores.shape and isinstance(total, Confusion | Multiclass):
                labels = _from_one_hot(labels, total.classes)
            add_output(total, labels, scores, sample_weight=weights)
            steps += 1
        if self._steps and steps < self._steps:
            warn(f"validation_data ran out after {steps} of {self._steps} validation_steps")
        self.result = total.compute()
        for key in self.result.to_dict(self._keys):
            if (name := self._prefix + key) in logs:
                warn(f"{name} was in the logs already and is replaced: pass another prefix")
            logs[name] = number_of(self.result.figure(key), for_early_stopping=True)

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


def _on_host(tensor: Any) -> Array | None:
    """Any framework's tensor as an array, which every backend takes."""
    return None if tensor is None else to_array("validation_data", tensor)


def _rows(arrays: Sequence[Any], rows: slice) -> Any:
    return keras.tree.map_structure(lambda array: None if array is None else array[rows], arrays)


def _from_one_hot(labels: Array, classes: Any) -> Array:
    if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=-1) == 1).all()):
        raise InputError(
            "y has the shape of the model's output but is not one-hot. For one sigmoid use Binary, "
            "and for several labels per row use Multilabel"
        )
    return np.asarray(np.array(list(classes or range(labels.shape[-1])))[labels.argmax(axis=-1)])
