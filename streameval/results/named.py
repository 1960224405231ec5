"""What the results with parts share: lookup by name, and a table with a line for each part."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, Vocabulary, as_label, listing
from streameval.metrics import values
from streameval.metrics.counts import midpoints
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.results.base import listed
from streameval.results.classifier import ClassifierResult, ends

Part = TypeVar("Part", bound=ClassifierResult, covariant=True)


class Named(ClassifierResult, Generic[Part]):
    """A result whose parts are looked up by name. Iterating gives the names."""

    _names: Setup  # its `classes` are the names of the parts

    @abstractmethod
    def _part(self, index: int) -> Part: ...

    @property
    @abstractmethod
    def each(self) -> Datasets:
        """A dataset for each part."""

    @property
    @abstractmethod
    def _column_keys(self) -> list[str]:
        """Those of a part's `to_dict()`."""

    @property
    def noun(self) -> str:
        """What a part is called."""
        return self._names.noun

    @lazy
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._names.classes)

    def __getitem__(self, name: Any) -> Part:
        index = self._vocabulary.id_of(as_label(name))
        if index is None:
            known = listing(self._names.classes) or "none"
            raise KeyError(f"no {self.noun} is named {describe(name)}; there are {known}")
        return self._part(index)

    def __contains__(self, name: object) -> bool:
        return self._vocabulary.id_of(as_label(name)) is not None

    def __iter__(self) -> Iterator[Label]:
        return iter(self._names.classes)

    def __len__(self) -> int:
        return len(self._names.classes)

    def __bool__(self) -> bool:
        return True

    def to_columns(self, keys: Iterable[str] | None = None) -> dict[str, Array]:
        """A table with a row per part, which pandas and polars take as it is.

        `keys` are those of a part's `to_dict`. By default they are all of its own, and under
        `max_bytes` their bounds too.
        """
        each, names = self.each, self._names.classes
        wanted = list(map(Key.parse, self._column_keys if keys is None else listed(keys)))
        if keys is None and each.parts.cells:
            bounded = (key for key in wanted if values.formula_of(each.setup, key).bounds)
            wanted += [key.but(bounds=True) for key in list(bounded)]
        plain = all(type(name) is int and abs(name) < 2**63 for name in names)
        first = "group" if self._names.parts_are_groups else "class"
        columns = {first: np.array(names, np.int64 if plain else object)}
        for key in wanted:
            for one in key.both_ends if key.bounds and not key.end else [key]:
                columns[str(one)] = self._column(one).copy()
        return columns

    def _column(self, key: Key) -> Array:
        if key.end and not key.bounds:  # each interval takes a bootstrap of its own
            values.formula_of(self.each.setup, key)
            return np.array([self._part(i).to_dict(str(key))[str(key)] for i in range(len(self))])
        found = values.read(self.each, key)
        return ends(found)[key.end == "high"] if key.end else midpoints(found)
