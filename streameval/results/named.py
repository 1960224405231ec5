"""What the results with parts share: lookup by name, and a table with a line for each part."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.description import (
    MOST_LINES,
    Description,
    Note,
    Table,
    figure_table,
    more,
    reasons_note,
)
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, Vocabulary, as_label, listing
from streameval.metrics import values
from streameval.metrics.counts import midpoints
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.results.averages import Average, CountsAverage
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

    @lazy
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._names.classes)

    def __getitem__(self, name: Any) -> Part:
        index = self._vocabulary.id_of(as_label(name))
        if index is None:
            known = listing(self._names.classes) or "none"
            raise KeyError(f"no {self._names.noun} is named {describe(name)}; there are {known}")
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
        first = "group" if self._names.kind == "groups" else "class"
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

    @abstractmethod
    def _totals(self) -> dict[str, ClassifierResult]:
        """The results that stand in the lines below the parts."""

    @abstractmethod
    def _listed_parts(self) -> tuple[Sequence[Label], Datasets]:
        """The parts to print, and their datasets."""

    def column_of(self, text: str) -> str | None:
        """The column that shows a key for each part, if there is one."""
        key = Key.parse(text).but(pooled=False)
        key = key.but(average=None) if self.each.setup.kind == "binary" else key
        shows = key.part is None and not key.end and values.can_answer(self.each.setup, key)
        return str(key.but(bounds=False)) if shows else None

    def _describe_parts(
        self, summary: str, columns: Sequence[Key], keys: Sequence[str], *first: Table | Note
    ) -> Description:
        """`keys` add columns where the parts have them, and are otherwise listed one by one."""
        added = {column: None for key in keys if (column := self.column_of(key))}
        columns = list(dict.fromkeys([*columns, *map(Key.parse, added)]))
        totals = self._totals()
        in_table = [
            f"{name}_{column}"
            for name, total in totals.items()
            for column in added
            if _answers(total, column)
        ]
        apart = [
            key
            for key in keys
            if key not in (*in_table, *self.default_keys)
            and (not self.column_of(key) or _answers(self, key))
        ]
        blocks = [*first, *self._parts_table(columns, list(added))]
        if isinstance(macro := totals.get("macro"), CountsAverage):
            blocks.append(macro.left_out_note([str(k) for k in columns if k.metric.in_averages]))
        reasons = {f.reason: f.title for f in map(self.figure, reversed(in_table)) if f.reason}
        blocks.append(
            Note("\n".join(f"{title}: n/a, since {why}." for why, title in reasons.items()))
        )
        blocks.append(figure_table(map(self.figure, apart)))
        if isinstance(macro, Average):
            areas = [macro.figure(key) for key in macro.area_keys]
            defined = macro.data.parts.counts.positives.any()
            blocks += [figure_table(areas if defined else [], "Macro average")]
            blocks += [macro.curve_table("macro_")]
        return Description(summary, self._figures([*in_table, *apart]), blocks)

    def explain_undefined(self, names: Sequence[Label], columns: Mapping[Key, list[str]]) -> Note:
        """Why entries read n/a, in columns that have a line for each of these parts."""
        return reasons_note(
            self[name].figure(str(key))._replace(title=key.heading)
            for key, texts in columns.items()
            for name, text in zip(names, texts, strict=True)
            if text == "n/a"
        )

    def _parts_table(self, columns: Sequence[Key], added: Sequence[str]) -> tuple[Table, Note]:
        names, each = self._listed_parts()
        shown, binary = slice(MOST_LINES), each.setup.kind == "binary"
        sizes = {"rows": each.count} if self._names.kind == "groups" else {}
        sizes |= {"positives": each.parts.counts.positives} if binary else {}
        spelled = {key: _spelled(each, key, shown) for key in columns}
        entries = [
            list(map(spell.name, names[shown])),
            *(list(map(spell.amount, size[shown].tolist())) for size in sizes.values()),
            *spelled.values(),
        ]
        lines = [*map(list, zip(*entries, strict=True)), *more(max(0, len(names) - MOST_LINES)), []]
        for name, total in self._totals().items():
            texts = (total.figure(str(k)).text if _answers(total, str(k)) else "" for k in columns)
            size = [spell.amount(total.data.count.item())] * (name == "pooled")
            lines.append([name, *size, *[""] * (len(sizes) - len(size)), *texts])

        def facts() -> dict[str, Any]:
            table = {k: v.tolist() for k, v in (self.to_columns() | self.to_columns(added)).items()}
            rows = zip(*table.values(), strict=True)
            return {"parts": [dict(zip(table, row, strict=True)) for row in rows]}

        heading = [self._names.noun, *sizes, *(key.heading for key in columns)]
        return Table(heading, lines, facts=facts), self.explain_undefined(names[shown], spelled)


def _answers(result: ClassifierResult, text: str) -> bool:
    try:
        data, key, _ = result.estimate(Key.parse(text))
    except InputError:
        return False
    return values.can_answer(data.setup, key)


def _spelled(each: Datasets, key: Key, shown: slice) -> list[str]:
    key = key.but(bounds=values.formula_of(each.setup, key).bounds is not None)
    low, high = (end[shown].tolist() for end in ends(values.read(each, key)))
    return list(
        map(spell.estimate, low, high) if key.bounds else map(spell.BY_UNIT[key.metric.unit], low)
    )
