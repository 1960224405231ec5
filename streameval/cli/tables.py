"""The wanted columns of a table, a batch at a time. DuckDB does all parsing."""

import glob
import io
import re
import tempfile
import zlib
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa

from streameval.cli import files
from streameval.errors import InputError
from streameval.inputs.arrays import EXACT_INTEGERS, Array, describe, first
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_count

_BATCH_VALUES = 1 << 19
_BATCH_LISTS = 4096


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip: int = 0
    quote: str = '"'

    @property
    def options(self) -> str:
        quoting = f"quote='{self.quote}', escape='{self.quote}'"
        return f"header=false, {quoting}, comment='', all_varchar=true, skip=0"

    @classmethod
    def of_flags(
        cls, delimiter: str | None, decimal: str, encoding: str, skip: int, no_quotes: bool
    ) -> Self:
        if decimal not in (".", ","):
            raise InputError(f"--decimal must be . or , and not {describe(decimal)}")
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding {describe(encoding)} is unknown") from None
        return cls(
            delimiter, decimal, encoding, read_count("--skip", skip), "" if no_quotes else '"'
        )


@dataclass(frozen=True)
class Chunk:
    """Some rows of one file. Each column is a dictionary of texts, or numbers."""

    texts: dict[str, tuple[list[str], Array]]
    numbers: dict[str, Array]
    size: int
    empty: Array  # flags the rows in which every cell is empty
    first_row: int
    first_line: int | None  # None unless each row is one line
    joined_lines: int  # those that quotes made part of the row before

    def text(self, column: str, row: int) -> str:
        texts, indices = self.texts[column]
        return str(texts[indices[row]])

    def place(self, row: int, column: str) -> str:
        line = "" if self.first_line is None else f" (line {self.first_line + row})"
        return f"row {self.first_row + row}{line}, column {describe(column)}"


@dataclass(frozen=True)
class _Source:
    """A DuckDB table function, and the SQL name of each column."""

    call: str
    parameters: list[Any]
    columns: list[tuple[str, str]]
    lists: Collection[str] = ()  # the SQL names of the columns that hold lists
    lines: range | None = None
    text: str = ""


def read_table(
    name: str,
    texts: Sequence[str],
    numbers: Sequence[str],
    dialect: Dialect,
    optional: Sequence[str] = (),
) -> Generator[Chunk, None, None]:
    """Raises `InputError`, without the file's name, for whatever is wrong with its content."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    source = None
    with (
        tempfile.TemporaryDirectory(prefix="streameval-") as folder,
        duckdb.connect(config=config) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        try:
            row = 1
            for source in _sources(db, name, dialect, Path(folder) / "piece"):
                present = {name.strip().casefold() for name, _ in source.columns}
                absent = [
                    (name, "NULL") for name in optional if name.strip().casefold() not in present
                ]
                for chunk in _chunks(
                    db,
                    replace(source, columns=source.columns + absent),
                    texts,
                    numbers,
                    dialect,
                    row,
                ):
                    row += chunk.size
                    yield chunk
        except UnicodeError as error:
            encoding = dialect.encoding.removesuffix("-sig")
            raise InputError(
                f"the text is not {encoding}: name its encoding, as in --encoding utf-16 or cp1252"
            ) from error
        except (EOFError, zlib.error) as error:
            raise InputError(f"the gzip data is damaged or truncated ({error})") from error
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(
                _explain(str(error).replace(f"{folder}/piece", name), source)
            ) from error


def _explain(message: str, source: _Source | None) -> str:
    lines = [line for line in message.splitlines() if line and not line.startswith("Original Line")]
    found = re.search(r"(?:CSV Error on Line:|in line) (\d+)", message)
    if not (found and source and source.lines):
        return lines[0]
    line = source.lines.start + int(found[1]) - 1
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
        cause = "the header lacks a name for an index" if more == "more" else "it is cut short"
        return (
            f"line {line} has {more} fields than the header's {counts[1]}: "
            f"unless {cause}, see --skip, --delimiter and --decimal"
        )
    if "CSV Error" in message:
        unclosed = "quote" in message.partition("Possible")[0]
        return f"line {line}: {'a quote is not closed (see --no-quotes)' if unclosed else lines[1]}"
    return f"near line {line}: malformed JSON; each line must hold one object"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _described(db: duckdb.DuckDBPyConnection, call: str, parameters: list[Any]) -> _Source:
    found = db.execute(f"DESCRIBE FROM {call}", parameters).fetchall()
    lists = [_quoted(name) for name, kind, *_ in found if kind.endswith("]")]
    return _Source(call, parameters, [(name, _quoted(name)) for name, *_ in found], lists)


def _sources(
    db: duckdb.DuckDBPyConnection, name: str, dialect: Dialect, scratch: Path
) -> Iterator[_Source]:
    with files.open_bytes(name) as stream:
        kind = files.format_of(stream)
        if kind == "parquet":
            path = [glob.escape(str(files.seekable_path(name, stream, scratch)))]
            call = "read_parquet(?, hive_partitioning=false)"
            yield _described(db, call, path)
            return

        lines = files.Lines(
            io.TextIOWrapper(stream, dialect.encoding), quoted=kind == "csv" and bool(dialect.quote)
        )
        lines.skip(dialect.skip)
        path = [glob.escape(str(scratch))]
        source = _csv_source(db, lines.first_record(), dialect, scratch) if kind == "csv" else None
        while True:
            start = lines.consumed + 1
            scratch.write_bytes((piece := lines.piece()).encode())
            if source is None:
                source = _described(db, "read_json(?, sample_size=-1, maximum_depth=2)", path)
                call = "read_json(?, columns=?, format='newline_delimited')"
                as_text = {name: "VARCHAR" for name, _ in source.columns}
                source = replace(source, call=call, parameters=[*path, as_text])
            yield replace(source, lines=range(start, lines.consumed + 1), text=piece)
            if not piece:
                return


def _csv_source(
    db: duckdb.DuckDBPyConnection, header: str, dialect: Dialect, scratch: Path
) -> _Source:
    if not header:
        raise InputError("the file is empty: it needs at least a header")
    # Only the header is sniffed: from the rows, DuckDB may decide to skip some without a word.
    scratch.write_bytes(header.encode())
    path = glob.escape(str(scratch))
    delimiter = (
        dialect.delimiter
        or db.execute(f"SELECT Delimiter FROM sniff_csv(?, {dialect.options})", [path]).fetchall()[
            0
        ][0]
    )
    names = db.execute(
        f"FROM read_csv(?, delim=?, {dialect.options})", [path, delimiter]
    ).fetchall()[0]
    columns = [(name or "", f"c{index}") for index, name in enumerate(names)]
    call = f"read_csv(?, delim=?, columns=?, auto_detect=false, {dialect.options})"
    return _Source(call, [path, delimiter, {sql: "VARCHAR" for _, sql in columns}], columns)


def _find(wanted: str, columns: list[tuple[str, str]]) -> str:
    """By its exact name or, failing that, whatever the letter case and outer spaces."""
    matches = [sql for name, sql in columns if name == wanted] or [
        sql for name, sql in columns if name.strip().casefold() == wanted.strip().casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {describe(wanted)}")
    if not matches:
        names = [name for name, _ in columns]
        if "\0" in "".join(names):
            raise InputError("the text looks like UTF-16: pass --encoding utf-16-le or utf-16-be")
        hint = "; if that is a title, pass --skip"
        hint += ", and if it is several names, --delimiter" if len(names) == 1 else ""
        raise InputError(
            f"no column is named {describe(wanted)}; there are {listing(names, 30)}{hint}"
        )
    return matches[0]


def _number_sql(column: str, decimal: str) -> list[str]:
    """The number, and its text wherever that needs a closer look."""
    text = f"trim({column}::VARCHAR)"
    parsed = f"translate({text}, ',.', '.,')" if decimal == "," else text
    # Typed columns are cast directly: through text, float32 would become another number.
    from_text, direct = f"TRY_CAST({parsed} AS DOUBLE)", f"TRY_CAST({column} AS DOUBLE)"
    number = f"if(typeof({column}) = 'VARCHAR', {from_text}, {direct})"
    doubtful = f"{number} IS NULL OR abs({number}) >= {EXACT_INTEGERS}"
    return [number, f"CASE WHEN {doubtful} THEN coalesce({text}, '') END"]


def _chunks(
    db: duckdb.DuckDBPyConnection,
    source: _Source,
    texts: Sequence[str],
    numbers: Sequence[str],
    dialect: Dialect,
    row: int,
) -> Iterator[Chunk]:
    selected = [f"coalesce(trim({_find(name, source.columns)}::VARCHAR), '')" for name in texts]
    rows_at_once = max(1024, _BATCH_VALUES // (len(texts) + 2 * len(numbers) + 1))
    for name in numbers:
        if (column := _find(name, source.columns)) in source.lists:
            selected += [f"TRY_CAST({column} AS DOUBLE[])", "NULL"]
            rows_at_once = _BATCH_LISTS
        else:
            selected += _number_sql(column, dialect.decimal)
    is_csv = source.call.startswith("read_csv")
    selected.append(
        f"coalesce({', '.join(sql for _, sql in source.columns)}) IS NULL" if is_csv else "false"
    )
    result = db.sql(f"SELECT {', '.join(selected)} FROM {source.call}", params=source.parameters)
    batches = result.to_arrow_reader(rows_at_once)

    line, joined = None, 0
    if source.lines is not None:
        batches = list(batches)  # a piece of text is small
        line = source.lines.start if sum(map(len, batches)) == len(source.lines) else None
        if line is None and is_csv:
            joined = max(0, len(re.findall(r"[^\n]\n", source.text)) - sum(map(len, batches)))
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


def _dictionary(column: Any) -> tuple[list[str], Array]:
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _lists(column: Any, chunk: Chunk, name: str) -> Array:
    """A row per list, NaN where there is none. Lists of one are plain numbers."""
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


def _numbers(parsed: Any, doubtful: Any) -> Array:
    """Floats, unless some cell is no number or too large an integer: the checks then name it."""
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
