"""Predictions beside their truth from another table: row by row, or joined on keys."""

import re
import shlex
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.options import FileOptions
from streameval.cli.reading import arrow, where
from streameval.cli.reading.chunks import Chunk, read_unfiltered, side_by_side
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.formats.source import ID, MAYBE_ID
from streameval.cli.reading.joining.keyed import KeyedTables, key_of, keyed_tables
from streameval.cli.reading.remarks import Remarks
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.column_order import caseless
from streameval.inputs.labels import listing

# A column of flags. Where it is False, a row is left out, and so is its partner.
_MET = "\0met"


def in_truth(name: str) -> str:
    """The name in a chunk of a label column, which a column of predictions may have too."""
    return f"\0{name}"


class JoinInput(NamedTuple):
    files: Sequence[str]
    wanted: Wanted
    keys: Sequence[str]


@dataclass
class TruthJoin:
    """The optional columns come from the predictions or, if those lack them, from the truth."""

    predictions: JoinInput
    truth: JoinInput
    labels: Sequence[str]
    options: FileOptions
    count_missed: bool
    checks_ids: bool
    remarks: Remarks

    def chunks(self) -> Generator[Chunk, None, None]:
        self._refuse_one_column()
        self._unbound: dict[str, str] = {}  # why --where does not suit each side
        with (
            closing(self._read(self.predictions, self.options)) as predictions,
            closing(self._read(self.truth, replace(self.options, skip=0))) as truth,
        ):
            joining = self._on_keys if self.truth.keys else self._row_by_row
            with closing(joining(predictions, truth)) as chunks:
                yield from (chunk for chunk in chunks if chunk.size)

    def _refuse_one_column(self) -> None:
        outputs = {caseless(name) for _, name in self.predictions.wanted.distinct}
        files = [{Path(name).resolve() for name in t.files} for t in (self.predictions, self.truth)]
        if outputs & set(map(caseless, self.labels)) and files[0] & files[1]:
            raise InputError(
                "--truth is among the predictions, so it would be compared with itself"
            )
        keys = map(caseless, [*self.predictions.keys, *self.truth.keys])
        if {*outputs, *map(caseless, self.labels)}.intersection(keys):
            raise InputError("--on must name a key, and not a column of labels or predictions")

    def _read(self, table: JoinInput, options: FileOptions) -> Generator[Chunk, None, None]:
        """--where applies to each of the two tables that has the columns which it names."""
        condition = where.Condition(options.where) if options.where else None
        wanted = replace(table.wanted, with_ids=self.checks_ids)
        with closing(read_unfiltered(table.files, wanted, options, self.remarks)) as chunks:
            for number, chunk in enumerate(chunks):
                met = np.ones(chunk.size, bool)
                try:
                    if condition:
                        met = condition.flags(chunk.columns, chunk.size, chunk.decimal)
                except where.UnboundError as error:
                    side = "truth" if table is self.truth else "predictions"
                    self._unbound[side], condition = str(error).removeprefix("--where: "), None
                    if number:
                        raise
                    if len(self._unbound) == 2:
                        faults = ". ".join(f"In the {s}: {why}" for s, why in self._unbound.items())
                        raise InputError(f"--where must suit one file alone. {faults}") from None
                chunk.columns[_MET] = arrow.from_numpy(met)
                yield chunk

    def _row_by_row(
        self, predictions: Iterable[Chunk], truth: Iterable[Chunk]
    ) -> Generator[Chunk, None, None]:
        for own, true in side_by_side(predictions, truth):
            _refuse_if_ids_differ(own, true)
            met = _flags(own) & _flags(true)
            self.remarks.add(where.LEFT_OUT, np.count_nonzero(~met))
            yield self._joined(own, true).take(met)

    def _on_keys(
        self, predictions: Iterable[Chunk], truth: Iterable[Chunk]
    ) -> Generator[Chunk, None, None]:
        carried = [*self.labels, *self.truth.wanted.optional]
        with keyed_tables(
            {"predictions": self.predictions.keys, "truth": self.truth.keys}
        ) as tables:
            for chunk in truth:
                tables.add("truth", chunk, _flags(chunk), carried)
            for chunk in predictions:
                tables.add("predictions", chunk, _flags(chunk))
            tables.refuse_repeats()
            self._check_partners(tables)
            for own, true in tables.pairs():
                yield self._joined(own, true).take(true.places.rows > 0)
            for true in tables.without_partner() if self.count_missed else ():
                for name in self.truth.wanted.optional:
                    if name not in true.columns:
                        raise InputError(
                            f"{true.places.of(0)} has no prediction, so to be counted as missed it "
                            f"needs a column {describe(name)} in its own file"
                        )
                outputs = {
                    name: pa.nulls(true.size, pa.string())
                    for _, name in self.predictions.wanted.distinct
                }
                yield self._joined(replace(true, columns=outputs), true)

    def _check_partners(self, tables: KeyedTables) -> None:
        extra, extra_example = tables.count_without_partner("predictions")
        lacking, lacking_example = tables.count_without_partner("truth")
        respelled = tables.respelled_keys() if extra and lacking else ""
        faults = []
        if extra and (not self.options.drop_missing or extra == tables.count("predictions")):
            faults.append(
                f"there is no truth for {spell.rows(extra)} of predictions, such as {extra_example}"
                " (--drop-missing skips such rows, if others remain)"
            )
        if lacking and not self.count_missed:
            rows, files = spell.rows(lacking), listing(self.predictions.files, 2)
            faults.append(
                f"in {files} there is no prediction for {rows} of truth, such as {lacking_example}"
                " (--count-missed counts such rows as missed)"
            )
        if faults or respelled:
            raise InputError("; ".join(filter(None, [respelled, *faults])))
        self.remarks.add(f"skipped {{rows}} with no truth; the first is {extra_example}", extra)
        for table in "predictions", "truth":
            self.remarks.add(f"{where.LEFT_OUT} of {table}", tables.count_left_out(table))

    def _joined(self, own: Chunk, true: Chunk) -> Chunk:
        taken = {in_truth(name): name for name in self.labels}
        for name in self.truth.wanted.optional:
            if name not in own.columns:
                if name not in true.columns:
                    raise InputError(f"neither file has a column named {describe(name)}")
                taken[name] = name
        columns = own.columns | {key: true.columns[name] for key, name in taken.items()}
        joined = {key: (name, true.places) for key, name in taken.items()}
        return replace(own, columns=columns, joined=joined)


def _refuse_if_ids_differ(own: Chunk, true: Chunk) -> None:
    """Two columns are ids if both have such a name, or if they share values and repeat none."""
    left, right = (
        {re.sub(r"[\W_]", "", caseless(key)): key for key in one.columns if MAYBE_ID in key}
        for one in (own, true)
    )
    for (name, a), (other, b) in product(left.items(), right.items()):
        if name != other and (name in right or other in left):
            continue
        if own.numbered or true.numbered or own.columns[a].equals(true.columns[b]):
            continue
        ours, theirs = key_of(own, a), key_of(true, b)
        differs = arrow.to_numpy(pc.not_equal(ours, theirs), bool)
        are_named = name == other and (ID.search(a) or ID.search(b))
        are_distinct = all(len(k[:1000].unique()) == len(k[:1000]) > 2 for k in (ours, theirs))
        if differs.any() and (
            are_named or (are_distinct and pc.any(pc.is_in(ours, theirs)).as_py())
        ):
            key = "=".join(dict.fromkeys(name.removeprefix(MAYBE_ID) for name in (a, b)))
            raise InputError(
                f"{own.places.of(first(differs))} has another id than the same row of the truth. "
                f"To join the files, pass --on {shlex.quote(key)}; to pair them in order, "
                "--row-by-row"
            )


def _flags(chunk: Chunk) -> Array:
    return arrow.to_numpy(chunk.columns[_MET], bool)
