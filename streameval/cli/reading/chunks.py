"""The wanted columns of a table, a chunk of rows at a time."""

import re
import tempfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from streameval.cli.options import FileOptions
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.formats import Relation, explain_failure, relations
from streameval.errors import InputError
from streameval.inputs.arrays import EXACT_INTEGERS, Array, describe, first

_BATCH_VALUES = 1 << 19
_BATCH_LISTS = 4096


@dataclass(frozen=True)
class Chunk:
    """Some rows of one file. A text column is its distinct texts, and an index for each row."""

    texts: dict[str, tuple[list[str], Array]]
    numbers: dict[str, Array]
    size: int
    empty: Array  # flags the rows in which every field is empty
    first_row: int
    first_line: int | None  # None unless each row is one line
    joined_lines: int  # lines that were read as the rest of a quoted field

    def text(self, column: str, row: int) -> str:
        texts, indices = self.texts[column]
        return str(texts[indices[row]])

    def unparsed(self, column: str, row: int) -> str | None:
        """The text in a column of numbers, if that text is no number."""
        value = self.numbers[column][row]
        return value if isinstance(value, str) else None

    def place(self, row: int, column: str) -> str:
        line = "" if self.first_line is None else f" (line {self.first_line + row})"
        return f"row {self.first_row + row}{line}, column {describe(column)}"


def read_table(name: str, wanted: Wanted, options: FileOptions) -> Generator[Chunk, None, None]:
    """Raises `InputError`, without the file's name, for whatever is wrong with its content."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    row, lines = 1, None
    with (
        tempfile.TemporaryDirectory(prefix="streameval-") as folder,
        duckdb.connect(config={**offline}) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        scratch = Path(folder) / "piece"
        try:
            for relation in relations(db, name, wanted, options, scratch):
                lines = relation.lines
                for chunk in _chunks(db, relation, wanted, options.decimal, row):
                    row += chunk.size
                    yield chunk
        except UnicodeError as error:
            encoding = options.encoding.removesuffix("-sig")
            raise InputError(
                f"the text is not {encoding}: name its encoding, as in --encoding utf-16 or cp1252"
            ) from error
        except (EOFError, zlib.error) as error:
            raise InputError(f"the gzip data is damaged or truncated ({error})") from error
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            message = str(error).replace(str(scratch), name)
            raise InputError(explain_failure(message, lines)) from error


def _number_sql(column: str, decimal: str) -> list[str]:
    """SQL for the number, and for its text where it is no number or may have been rounded."""
    text = f"trim({column}::VARCHAR)"
    parsed = f"translate({text}, ',.', '.,')" if decimal == "," else text
    # Typed columns are cast directly: a float32 cast through text would change its value.
    from_text, direct = f"TRY_CAST({parsed} AS DOUBLE)", f"TRY_CAST({column} AS DOUBLE)"
    number = f"if(typeof({column}) = 'VARCHAR', {from_text}, {direct})"
    doubtful = f"{number} IS NULL OR abs({number}) >= {EXACT_INTEGERS}"
    return [number, f"CASE WHEN {doubtful} THEN coalesce({text}, '') END"]


def _chunks(
    db: duckdb.DuckDBPyConnection, relation: Relation, wanted: Wanted, decimal: str, row: int
) -> Iterator[Chunk]:
    texts, numbers, sql_names = wanted.texts, wanted.numbers, relation.columns
    selected = [f"coalesce(trim({sql_names.get(name, 'NULL')}::VARCHAR), '')" for name in texts]
    rows_at_once = max(1024, _BATCH_VALUES // (len(texts) + 2 * len(numbers) + 1))
    for name in numbers:
        if name in relation.lists:
            selected += [f"TRY_CAST({sql_names[name]} AS DOUBLE[])", "NULL"]
            rows_at_once = _BATCH_LISTS
        else:
            selected += _number_sql(sql_names[name], decimal)
    query = f"SELECT {', '.join(selected)}, {relation.is_empty} FROM {relation.sql}"
    batches = db.sql(query, params=relation.parameters).to_arrow_reader(rows_at_once)

    line, joined = None, 0
    if relation.lines is not None:
        batches = list(batches)  # a piece of text is small
        rows = sum(map(len, batches))
        line = relation.lines.start if rows == len(relation.lines) else None
        joined = max(0, relation.filled_lines - rows)
    for batch in batches:
        columns = iter(batch.columns)
        empty = batch.columns[-1].to_numpy(zero_copy_only=False)
        chunk = Chunk(
            {n: _dictionary(next(columns)) for n in texts}, {}, len(batch), empty, row, line, joined
        )
        for name in numbers:
            parsed, doubtful = next(columns), next(columns)
            is_list = pa.types.is_list(parsed.type)
            chunk.numbers[name] = (
                _lists(parsed, chunk, name) if is_list else _numbers(parsed, doubtful)
            )
        yield chunk
        row, joined = row + len(batch), 0
        line = None if line is None else line + len(batch)


def _dictionary(column: pa.Array) -> tuple[list[str], Array]:
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _lists(column: pa.Array, chunk: Chunk, name: str) -> Array:
    """A matrix with a row per list, NaN where the list is missing. Lists of one give a vector."""
    lengths = column.value_lengths().fill_null(0).to_numpy()
    length = int(lengths[(lengths > 0).argmax()])
    if (odd := (lengths > 0) & (lengths != length)).any():
        raise InputError(
            f"{chunk.place(first(odd), name)}: the list has {lengths[odd][0]} scores, "
            f"and those before have {length}"
        )
    numbers = np.full((chunk.size, max(1, length)), np.nan)
    numbers[lengths > 0] = (
        column.flatten().to_numpy(zero_copy_only=False).reshape(-1, max(1, length))
    )
    return numbers if length > 1 else numbers[:, 0]


def _numbers(parsed: pa.Array, doubtful: pa.Array) -> Array:
    """Floats. Non-numbers and huge integers stay as they are, for the library to refuse."""
    numbers: Array = parsed.to_numpy(zero_copy_only=False)
    if doubtful.null_count == len(doubtful):
        return numbers
    numbers = numbers.astype(object)
    places = np.flatnonzero(doubtful.is_valid().to_numpy(zero_copy_only=False))
    for place, text in zip(places.tolist(), doubtful.drop_null().to_pylist(), strict=True):
        if re.fullmatch(r"[+-]?[0-9]{1,400}", text):
            numbers[place] = int(text)
        elif numbers[place] != numbers[place]:
            numbers[place] = text
    return numbers
