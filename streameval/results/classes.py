"""The results of `Confusion`, `Multiclass` and `Multilabel`."""

from typing import Any, Generic, TypeVar, cast

import numpy as np

from streameval import phrases
from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics import values
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.datasets import Datasets, require_few_classes
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.families.rates import TOP_K_ACCURACY
from streameval.metrics.keys import AVERAGES, Key, shown, standard
from streameval.metrics.lazy import lazy
from streameval.metrics.record import Shown
from streameval.results.averages import Average, CountsAverage
from streameval.results.base import Number, set_field
from streameval.results.binary import BinaryResult
from streameval.results.classifier import from_catalogue
from streameval.results.counts import CountsResult
from streameval.results.named import Named

Part = TypeVar("Part", bound=CountsResult, covariant=True)
Mean = TypeVar("Mean", bound=CountsAverage, covariant=True)

_MOST_IN_MATRIX = 50_000


class ClassesResult(Named[Part], Generic[Part, Mean]):
    """Each class against the rest, and the averages over the classes."""

    count: Number = from_catalogue()

    def __init__(self, data: Datasets) -> None:
        set_field(self, "data", data)
        set_field(self, "_names", data.setup)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The names: as declared, or sorted if they were found in the data."""
        require_few_classes(len(self))
        return tuple(self)

    def _binary(self, data: Datasets, **origin: str) -> Part:
        return cast(Part, (BinaryResult if data.setup.has_scores else CountsResult)(data, origin))

    def _part(self, index: int) -> Part:
        return self._binary(self.data.of_class(index), part=str(self._names.classes[index]))

    @property
    def each(self) -> Datasets:
        """A dataset for each class."""
        return self.data.each_class()

    def _average(self, kind: Any) -> Mean:
        made: Any = Average if self._names.has_scores else CountsAverage
        average: Mean = made(self.data, kind)
        return average

    @lazy
    def macro(self) -> Mean:
        """The plain mean over the classes."""
        return self._average("macro")

    @lazy
    def weighted(self) -> Mean:
        """The mean over the classes, each weighted by its positives."""
        return self._average("weighted")

    @lazy
    def micro(self) -> Part:
        """All the classes' decisions as one binary problem."""
        return self._binary(self.data.micro, average="micro")

    @property
    def _column_keys(self) -> list[str]:
        return list(map(str, standard(self.data)))

    @property
    def whole_keys(self) -> list[str]:
        """Those of all classes together."""
        setup = self._names
        standard = [
            name
            for name, metric in CATALOGUE.items()
            if metric.shown and metric.of_whole and metric.whole_tasks.include(setup)
        ]
        return [*standard, *(str(Key.with_number(TOP_K_ACCURACY, k)) for k in setup.top_k)]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        averaged = shown(Shown.AVERAGED, self._names.has_scores)
        return self.whole_keys + [str(k.but(average=a)) for a in AVERAGES for k in averaged]

    @property
    def seen(self) -> list[Label]:
        """The classes that tables and pictures show: all but the unseen ones of `Confusion`."""
        return [self._names.classes[index] for index in self.data.part_classes.tolist()]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {phrases.rows(self.count)}, {len(self):,} classes>"


class MatrixResult(ClassesResult[Part, Mean]):
    """Each row has one true class and one predicted class."""

    accuracy: float = from_catalogue()
    balanced_accuracy: float = from_catalogue()
    mcc: float = from_catalogue()
    kappa: float = from_catalogue()
    linear_kappa: float = from_catalogue()
    quadratic_kappa: float = from_catalogue()

    @property
    def matrix(self) -> Array:
        """Rows are true classes and columns predicted ones, both in the order of `classes`."""
        if len(self) > _MOST_IN_MATRIX:
            raise InputError(
                f"the matrix has an entry for each pair of {len(self):,} classes, and its limit is "
                f"{_MOST_IN_MATRIX:,} classes. result[name] has the counts of one class"
            )
        return self.matrix_of(np.arange(len(self)))

    def matrix_of(self, classes: Array) -> Array:
        """Among these classes, which ascend and include all that were seen."""
        _, true, predicted, weights = self.data.entries
        matrix = np.zeros((len(classes), len(classes)), weights.dtype)
        matrix[classes.searchsorted(true), classes.searchsorted(predicted)] = weights
        return matrix


class ConfusionResult(MatrixResult[CountsResult, CountsAverage]):
    """An immutable snapshot. Only `matrix`, `classes` and `to_columns` pay for unseen classes.

    >>> import streameval as se
    >>> acc = se.Confusion()
    >>> acc.update(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> result = acc.compute()
    >>> result["cat"].recall, result.macro.recall, result.matrix.tolist()
    (0.5, 0.75, [[1, 1], [0, 1]])
    """


class MulticlassResult(MatrixResult[BinaryResult, Average]):
    """An immutable snapshot. Each class is ranked against the rest when first read.

    >>> import streameval as se
    >>> acc = se.Multiclass(3, top_k=2)
    >>> acc.update([0, 1], [[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]])
    >>> result = acc.compute()
    >>> result.accuracy, result.top_k_accuracy(2), result.macro.average_precision
    (0.5, 1.0, 1.0)
    """

    log_loss: float = from_catalogue()
    log_loss_bounds: tuple[float, float] = from_catalogue()
    brier: float = from_catalogue()
    brier_bounds: tuple[float, float] = from_catalogue()

    @lazy
    def confidence(self) -> BinaryResult:
        """The top score as a detector of right predictions. It needs `confidence=True`."""
        values.formula_of(self._names, Key(COUNT, confidence=True))
        return BinaryResult(self.data.confidence, {"confidence": True})

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is in the top k. Ties go to the first column."""
        return float(self._number(Key.with_number(TOP_K_ACCURACY, k)))


class MultilabelResult(ClassesResult[BinaryResult, Average]):
    """An immutable snapshot. Each label is a binary problem of its own.

    >>> import streameval as se
    >>> acc = se.Multilabel(["cat", "dog"])
    >>> acc.update([[1, 1], [0, 1]], [[0.9, 0.8], [0.1, 0.3]])
    >>> result = acc.compute()
    >>> result["dog"].recall, result.micro.precision
    (0.5, 1.0)
    """

    subset_accuracy: float = from_catalogue()
    samples_precision: float = from_catalogue()
    samples_recall: float = from_catalogue()
    samples_f1: float = from_catalogue()
