"""Predictions and truth by their keys, in a database that spills to disk.

Only the keys and the truth go to DuckDB. The predictions wait in a file that has no name, in order.
"""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.reading import arrow, cells, sql
from streameval.cli.reading.chunks import Chunk, Places, side_by_side
from streameval.cli.reading.formats.streams import scratch_folder
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe

Side: TypeAlias = Literal["predictions", "truth"]
Keys: TypeAlias = dict[Side, Sequence[str]]  # each side has its own names for the key's columns

_OTHER: dict[Side, Side] = {"predictions": "truth", "truth": "predictions"}
_MEMORY = "400MB"
_ROWS_AT_ONCE = 1 << 17
_BETWEEN_KEYS = "\x1f"


@contextmanager
def keyed_tables(keys: Keys, exact: bool = False) -> Iterator["KeyedTables"]:
    """Unless the keys are `exact`, 7.0 is 7."""
    with (
        scratch_folder() as folder,
        sql.connect(memory_limit=_MEMORY, threads="2", temp_directory=str(folder)) as database,
        tempfile.TemporaryFile() as waiting,
    ):
        try:
            yield KeyedTables(database, waiting, keys, exact)
        except sql.module().Error as error:
            raise InputError(f"the join failed: {sql.first_line(error)}") from error


class KeyedTables:
    """A table for each side. A row has its `key`, its place, whether it `met` --where, and
    `fields` of text. An empty key is null, and so has no partner."""

    def __init__(self, database: Any, waiting: IO[bytes], keys: Keys, exact: bool) -> None:
        self.database, self._waiting, self._keys, self._exact = database, waiting, keys, exact
        self._files: dict[str, int] = {}
        self._sizes = dict.fromkeys(_OTHER, 0)
        self._carried: list[str] | None = None
        self._decimal = "."  # that of the truth
        for side in _OTHER:
            database.execute(
                f"CREATE TABLE {side} (key VARCHAR, number BIGINT, met BOOLEAN, "
                "file INTEGER, row BIGINT, line BIGINT)"
            )

    def add(self, side: Side, chunk: Chunk, met: Array, carried: Sequence[str] = ()) -> None:
        """Of the truth, the `carried` columns that it has are kept too."""
        start, self._sizes[side] = self._sizes[side], self._sizes[side] + chunk.size
        files, rows, lines = chunk.places
        # Each file's rows come together, and are numbered from 1.
        starts = np.flatnonzero(np.append(True, rows[1:] <= rows[:-1]))
        numbers = [self._files.setdefault(name, len(self._files)) for name in files[starts]]
        keys = [key_of(chunk, key, self._exact) for key in self._keys[side]]
        files = np.repeat(numbers, np.diff(starts, append=chunk.size))
        columns = [pc.binary_join_element_wise(*keys, arrow.scalar(_BETWEEN_KEYS))]
        columns += map(
            arrow.from_numpy, [np.arange(start, self._sizes[side]), met, files, rows, lines]
        )
        if side == "truth":
            if self._carried is None:
                self._carried = [name for name in dict.fromkeys(carried) if name in chunk.columns]
                for at in range(len(self._carried)):
                    self.database.execute(f"ALTER TABLE truth ADD field{at} VARCHAR")
            self._decimal = chunk.decimal
            columns += [_as_text(chunk, name) for name in self._carried]
        elif met.any():
            pickle.dump(chunk.take(met), self._waiting)
        self.database.from_arrow(
            pa.table(columns, list(map(str, range(len(columns)))))
        ).insert_into(side)

    def count(self, side: Side) -> int:
        return self._number(f"SELECT count(*) FROM {side} WHERE met")

    def count_left_out(self, side: Side) -> int:
        """The rows that do not meet --where, or whose only partners do not."""
        if not any(self.count(one) < self._sizes[one] for one in _OTHER):
            return 0
        keys = f"SELECT key FROM {_OTHER[side]} GROUP BY key HAVING NOT bool_or(met)"
        return self._number(f"SELECT count(*) FROM {side} WHERE NOT met OR key IN ({keys})")

    def _number(self, query: str) -> int:
        return int(self.database.execute(query).fetchone()[0])

    def refuse_repeats(self) -> None:
        for side in _OTHER:
            repeats = (
                f"SELECT max(number) AS last FROM {side} WHERE met AND key IS NOT NULL "
                "GROUP BY key HAVING count(*) > 1"
            )
            count, number = self.database.execute(
                f"SELECT count(*), min(last) FROM ({repeats})"
            ).fetchone()
            if count:
                repeat = "repeats" if side == "truth" else "repeat"
                raise InputError(
                    f"a key must belong to one row, but the {side} {repeat} "
                    f"{spell.counted(count, 'key')}, such as {self._example(side, number)}"
                )

    def count_without_partner(self, side: Side) -> tuple[int, str]:
        """How many such rows there are, and the first in words."""
        query = f"SELECT count(*), min(number) {_without_partner(side)}"
        count, number = self.database.execute(query).fetchone()
        return count, self._example(side, number) if count else ""

    def respelled_keys(self) -> str:
        """A sentence on the rows that would have a partner but for leading zeros or letter case."""
        loose = rf"regexp_replace(lower(key), '(^|{_BETWEEN_KEYS})0+([0-9])', '\1\2', 'g')"
        own, true = (
            f"(SELECT {loose} AS loose, min(key) AS key {_without_partner(side)} GROUP BY loose)"
            for side in _OTHER
        )
        count, *pair = self.database.execute(
            "SELECT count(*), arg_min(own.key, loose), arg_min(other.key, loose) "
            f"FROM {own} AS own JOIN {true} AS other USING (loose)"
        ).fetchone()
        if not count:
            return ""
        one, other = (describe(key.replace(_BETWEEN_KEYS, ", ")) for key in pair)
        return (
            f"leading zeros or letter case alone keep {spell.counted(count, 'key')} from matching, "
            f"as in {one} and {other}: write the keys alike in both files"
        )

    def _example(self, side: Side, number: int) -> str:
        query = f"SELECT key, file, row, line FROM {side} WHERE number = {number}"
        key, file, row, line = self.database.execute(query).fetchone()
        places = Places(*(np.array([one], object) for one in (list(self._files)[file], row, line)))
        values = zip(self._keys[side], (key or "").split(_BETWEEN_KEYS), strict=False)
        named = ", ".join(f"{name} {describe(value)}" for name, value in values)
        return f"{named if key else 'an empty key'} at {places.of(0)}"

    def pairs(self) -> Iterator[tuple[Chunk, Chunk]]:
        """The predictions that met --where, in order, and their truth. Row 0 stands for none."""
        truth = "(FROM truth WHERE met) AS truth"
        joined = f"FROM predictions LEFT JOIN {truth} USING (key) WHERE predictions.met"
        return side_by_side(self._waited(), self._truth(f"{joined} ORDER BY predictions.number"))

    def _waited(self) -> Iterator[Chunk]:
        end = self._waiting.tell()
        self._waiting.seek(0)
        while self._waiting.tell() < end:
            yield pickle.load(self._waiting)

    def without_partner(self) -> Iterator[Chunk]:
        """The truth that has no prediction."""
        return self._truth(f"{_without_partner('truth')} ORDER BY number")

    def _truth(self, rows: str) -> Iterator[Chunk]:
        carried, files = self._carried or [], np.array(list(self._files), object)
        selected = [f"coalesce(truth.{name}, 0)" for name in ("file", "row", "line")]
        selected += [f"field{at}" for at in range(len(carried))]
        found = self.database.execute(f"SELECT {', '.join(selected)} {rows}")
        for batch in filter(len, found.to_arrow_reader(_ROWS_AT_ONCE)):
            file, row, line = (arrow.to_numpy(column, np.int64) for column in batch.columns[:3])
            columns = dict(zip(carried, batch.columns[3:], strict=True))
            yield Chunk(columns, Places(files[file], row, line), self._decimal)


def _without_partner(side: Side) -> str:
    return f"FROM {side} ANTI JOIN {_OTHER[side]} USING (key) WHERE {side}.met"


def _as_text(chunk: Chunk, name: str) -> pa.Array:
    column = chunk.columns.get(name, pa.nulls(chunk.size, pa.string()))
    if pa.types.is_string(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string())
    # As text, a float32 would change its value.
    return cells.texts(
        column.cast("f8") if pa.types.is_floating(column.type) else column
    ).as_arrow()


def key_of(chunk: Chunk, name: str, exact: bool = False) -> pa.Array:
    """Each row's text or, unless `exact`, what `cells.as_key` makes of it. An empty key is null."""
    key = _as_text(chunk, name)
    if pc.all(pc.and_not(pc.string_is_ascii(key), pc.starts_with(key, ' "'))).as_py():
        key = pc.ascii_trim_whitespace(key)  # all that `texts` would do, for far less
    else:
        key = cells.texts(key).as_arrow()
    if not exact and pc.any(pc.ends_with(key, ".0")).as_py():
        key = pc.replace_substring_regex(key, cells.PLAIN_INTEGER, r"\1")
    return cells.null_if_empty(key)
