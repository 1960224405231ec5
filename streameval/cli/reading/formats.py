"""CSV, JSON Lines and Parquet, as relations that DuckDB can query. DuckDB does all parsing."""

import glob
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection, Error

from streameval.cli.options import FileOptions
from streameval.cli.reading import streams
from streameval.cli.reading.columns import MissingColumnError, Wanted, matches
from streameval.errors import InputError

_SNIFFED_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 100
_ONE_OBJECT = "malformed JSON; each line must hold one object"


@dataclass(frozen=True)
class Relation:
    """A Parquet file, or one piece of a text file, as the FROM clause of a query."""

    sql: str
    parameters: Sequence[object]
    columns: Mapping[str, str]  # the SQL name of each wanted column that the file has
    lists: Collection[str] = ()  # the wanted columns that hold lists
    is_empty: str = "false"  # SQL for whether every field of a row is empty
    lines: range | None = None  # the piece's line numbers in the file
    filled_lines: int = 0  # how many of those lines are not blank; counted only for CSV


def relations(
    db: DuckDBPyConnection, name: str, wanted: Wanted, options: FileOptions, scratch: Path
) -> Iterator[Relation]:
    """Query each relation before asking for the next, since pieces share the file `scratch`."""
    with streams.open_bytes(name) as stream:
        kind = streams.format_of(stream, options.encoding)
        if kind == "parquet":
            yield _parquet(db, streams.seekable_path(name, stream, scratch), wanted)
            return

        quoted = kind == "csv" and not options.no_quotes
        lines = streams.Lines(io.TextIOWrapper(stream, options.encoding), quoted=quoted)
        lines.skip(options.skip)
        relation = _csv(db, lines, wanted, options, scratch) if kind == "csv" else None
        while True:
            start = lines.consumed + 1
            scratch.write_bytes((piece := lines.piece()).encode())
            numbers = range(start, lines.consumed + 1)
            try:
                relation = relation or _json_lines(db, scratch, wanted)
            except Error as error:
                raise InputError(explain_failure(str(error), numbers)) from error
            filled = len(numbers) - _blank_lines(piece) if quoted else 0
            yield replace(relation, lines=numbers, filled_lines=filled)
            if not piece:
                return


def _blank_lines(text: str) -> int:
    return text.startswith("\n") + len(re.findall(r"\n(?=\n)", text))


def _parquet(db: DuckDBPyConnection, path: Path, wanted: Wanted) -> Relation:
    parameters = [glob.escape(str(path))]
    # DuckDB renames columns that differ only in case, so the true names come from the file's
    # schema. The schema lists the root, and then each column followed by its nested members.
    schema = db.execute("SELECT name, num_children FROM parquet_schema(?)", parameters).fetchall()
    header, members_left = [], 0
    for name, children in schema[1:]:
        if members_left:
            members_left -= 1
        else:
            header.append(name)
        members_left += children or 0
    positions = wanted.locate(header)
    aliases = ", ".join(f"c{at}" for at in range(len(header)))
    sql = f"read_parquet(?, hive_partitioning=false) AS file({aliases})"
    types = [row[1] for row in db.execute(f"DESCRIBE FROM {sql}", parameters).fetchall()]
    lists = [name for name, at in positions.items() if types[at].endswith("]")]
    return Relation(sql, parameters, _sql_names(positions), lists)


def _json_lines(db: DuckDBPyConnection, piece: Path, wanted: Wanted) -> Relation:
    """The columns are the keys in the first piece."""
    path = glob.escape(str(piece))
    objects = "read_ndjson_objects(?) WHERE json_type(json) = 'OBJECT'"
    found = db.execute(f"SELECT json_group_structure(json) FROM {objects}", [path])
    ((structure,),) = found.fetchall()
    if not isinstance(types := json.loads(structure or "null"), dict):
        raise InputError(_ONE_OBJECT)
    keys = list(types)
    positions = wanted.locate(keys)
    # One scan cannot return two keys that differ only in case, so each such key gets its own.
    scans: dict[int, list[int]] = {}
    spellings: Counter[str] = Counter()
    for at in dict.fromkeys(positions.values()):
        scans.setdefault(spellings[keys[at].lower()], []).append(at)
        spellings[keys[at].lower()] += 1
    calls: list[str] = []
    parameters: list[object] = []
    for number, scan in scans.items():
        call = "read_json(?, columns=?, format='newline_delimited', records=true)"
        calls.append(f"{call} AS scan{number}({', '.join(f'c{at}' for at in scan)})")
        parameters += [path, {keys[at]: "VARCHAR" for at in scan}]
    lists = [name for name, at in positions.items() if isinstance(types[keys[at]], list)]
    return Relation(" POSITIONAL JOIN ".join(calls), parameters, _sql_names(positions), lists)


def _csv(
    db: DuckDBPyConnection,
    lines: streams.Lines,
    wanted: Wanted,
    options: FileOptions,
    scratch: Path,
) -> Relation:
    if not (record := lines.first_record()):
        raise InputError("the file is empty: it needs at least a header")
    if "\0" in record:
        raise InputError("the text looks like UTF-16: pass --encoding utf-16-le or utf-16-be")
    quote = "" if options.no_quotes else '"'
    settings = f"header=false, quote='{quote}', escape='{quote}', comment='', all_varchar=true"
    settings += ", skip=0"
    # Only the header is sniffed. Given the rows too, DuckDB may silently decide to skip some.
    scratch.write_bytes(record.encode())
    path, delimiter = glob.escape(str(scratch)), options.delimiter
    if not delimiter:
        sniffed = db.execute(f"SELECT Delimiter FROM sniff_csv(?, {settings})", [path])
        ((delimiter,),) = sniffed.fetchall()
    header = db.execute(f"FROM read_csv(?, delim=?, {settings})", [path, delimiter]).fetchall()[0]
    try:
        positions = wanted.locate([name or "" for name in header])
    except MissingColumnError as error:
        advice = _header_advice(wanted.required, record, lines) if wanted.takes_flags else ""
        raise MissingColumnError(f"{error}{advice}") from None
    types = {f"c{at}": "VARCHAR" for at in range(len(header))}
    return Relation(
        f"read_csv(?, delim=?, columns=?, auto_detect=false, {settings})",
        [path, delimiter, types],
        _sql_names(positions),
        is_empty=f"coalesce({', '.join(types)}) IS NULL",
    )


def _header_advice(names: Sequence[str], record: str, lines: streams.Lines) -> str:
    """The flags that lead to a line with all the names, if there is one near the top."""
    header_line = lines.consumed
    top = [record, *lines.piece().split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]]
    for delimiter in _SNIFFED_DELIMITERS + " :":
        for number, line in enumerate(top, header_line):
            fields = [field.strip().strip('"') for field in line.split(delimiter)]
            if all(matches(name, fields) for name in names):
                flags = [f"--skip {number - 1}"] if number > header_line else []
                if not flags or delimiter not in _SNIFFED_DELIMITERS:
                    flags.append(f"--delimiter {delimiter!r}")
                return f". Line {number} has the names: pass {' '.join(flags)}"
    return ""


def _sql_names(positions: Mapping[str, int]) -> dict[str, str]:
    return {name: f"c{at}" for name, at in positions.items()}


def explain_failure(message: str, lines: range | None) -> str:
    """DuckDB's message about a piece with these `lines`, in terms of the whole file."""
    parts = [part for part in message.splitlines() if part and not part.startswith("Original Line")]
    found = re.search(r"(?:CSV Error on Line:|in line) (\d+)", message)
    if not (found and lines):
        return parts[0]
    line = lines.start + int(found[1]) - 1
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        if int(counts[2]) < int(counts[1]):
            return f"line {line} has fewer fields than the header's {counts[1]}"
        return (
            f"line {line} has more fields than the header's {counts[1]}. Every column needs a "
            "name in the header, and a field that holds the delimiter needs quotes"
        )
    if "CSV Error" not in message:
        return f"near line {line}: {_ONE_OBJECT}"
    if "quote" in message.partition("Possible")[0]:
        return f"line {line}: a quote is not closed. If quotes are plain text, pass --no-quotes"
    return f"line {line}: {parts[1]}"
