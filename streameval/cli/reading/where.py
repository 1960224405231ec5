"""The SQL condition of --where."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.reading import arrow, cells, sql
from streameval.cli.reading.formats.source import names_in
from streameval.errors import InputError
from streameval.inputs.arrays import Array

LEFT_OUT = "--where left out {rows}"
_UNKNOWN_COLUMN = r'.*Referenced column "(.*)" not found.*'
_NO_COLUMN = r"no column is named '\1'. Text goes in single quotes"
_ROW = "number of the row"


class UnboundError(InputError):
    """The condition does not suit the columns of a table."""


class Condition:
    """DuckDB evaluates it on one chunk at a time, with no access to files or the network."""

    def __init__(self, written: str) -> None:
        duckdb = sql.module()
        self._names = list(dict.fromkeys(names_in(written)))
        self._texts: set[str] = set()  # the columns that have shown a field that is no number
        try:
            self._expression = duckdb.SQLExpression(written)
        except duckdb.Error as error:
            raise InputError(f"--where: {sql.first_line(error)}") from None

    def flags(self, columns: Mapping[str, pa.Array], size: int, decimal: str) -> Array:
        """Flag the rows that meet it."""
        duckdb = sql.module()
        used: dict[str, pa.Array] = {}
        for name in filter(columns.__contains__, self._names):
            if name.casefold() in used and not used[name.casefold()].equals(columns[name]):
                raise InputError("--where: SQL cannot tell apart names that differ only in case")
            used[name.casefold()] = columns[name]
        used = {name: self._typed(name, column, decimal) for name, column in used.items()}
        try:
            rows = sql.over({**used, _ROW: arrow.from_numpy(np.arange(size))}).table("rows")
            met = rows.filter(self._expression).select(f'"{_ROW}"').to_arrow_table()[0]
        except duckdb.Error as error:
            kind = UnboundError if isinstance(error, duckdb.BinderException) else InputError
            message = re.sub(_UNKNOWN_COLUMN, _NO_COLUMN, sql.first_line(error))
            raise kind(f"--where: {message}") from None
        flags = np.zeros(size, bool)
        flags[arrow.to_numpy(met.combine_chunks(), np.int64)] = True
        return flags

    def _typed(self, name: str, column: pa.Array, decimal: str) -> pa.Array:
        """A column of text is one of numbers if all its fields are numbers or missing."""
        if not pa.types.is_string(column.type):
            return column
        values, indices = cells.texts(column)
        texts, rows = cells.null_if_empty(arrow.from_texts(values)), arrow.from_numpy(indices)
        if name not in self._texts:
            is_missing = pc.match_substring_regex(texts, f"^{cells.MISSING}$")
            filled = pc.if_else(
                is_missing, arrow.NO_TEXT, pc.replace_substring(texts, decimal, ".")
            )
            if filled.null_count == len(filled):
                return pa.nulls(len(column))
            # 007 is a name, and not the number 7.
            if not pc.any(pc.match_substring_regex(filled, "^[+-]?0[0-9x]")).as_py():
                for kind in pa.int64(), pa.float64():
                    with suppress(pa.ArrowInvalid):
                        return filled.cast(kind).take(rows)
            self._texts.add(name)
        return texts.take(rows)
