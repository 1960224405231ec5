"""JSON Lines, and JSON arrays of objects."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.reading import arrow, sql
from streameval.cli.reading.cells import WHOLE_COLUMNS
from streameval.cli.reading.formats import streams
from streameval.cli.reading.formats.source import FileBatch, FileBatches, Source, names_in
from streameval.errors import InputError
from streameval.inputs.arrays import Array

COMMENT = "//|#|```"  # how one starts. The last is the fence around text that was pasted
_JSON_PIECE = 1 << 23  # the keys in the first piece are the columns
_OBJECTS_AT_ONCE = 20_000
_OBJECT = "^([{]|null$)"


def filled_lines(
    text: streams.Text, comment: str, least: int = 0
) -> Iterator[tuple[pa.Array, Array]]:
    """The lines that are neither blank nor match `comment`, trimmed, and their numbers."""
    start = text.skipped + 1
    while piece := text.piece(least):
        lines = pc.utf8_trim_whitespace(pc.split_pattern(arrow.from_texts([piece]), "\n").flatten())
        skipped = arrow.to_numpy(pc.match_substring_regex(lines, f"^(?:$|{comment})"), bool)
        if len(filled := np.flatnonzero(~skipped)):
            yield lines.take(arrow.from_numpy(filled)), start + filled
        start += len(lines) - 1


def json_lines(source: Source, text: streams.Text) -> FileBatches:
    return _of_objects(source, filled_lines(text, COMMENT, _JSON_PIECE))


def json_array(source: Source, text: streams.Text) -> FileBatches:
    duckdb = sql.module()
    with streams.scratch_folder() as folder, sql.connect() as database:
        with (copy := folder / "copy").open("w", encoding="utf-8") as file:
            text.copy_to(file)
        query = "SELECT json::VARCHAR FROM read_json_objects(?, format='array')"
        try:
            found = database.execute(query, [glob.escape(str(copy))])
            batches: Any = found.to_arrow_reader(_OBJECTS_AT_ONCE)
            yield from _of_objects(source, ((batch[0], None) for batch in batches))
        except (duckdb.InvalidInputException, OSError) as error:
            cause = sql.first_line(error).replace(str(copy), source.name)
            raise InputError(f"malformed JSON; it must be one array of objects ({cause})") from None


def _of_objects(source: Source, pieces: Iterable[tuple[pa.Array, Array | None]]) -> FileBatches:
    """Every value is read as text, as in CSV, so that a key's type may change between rows."""
    duckdb = sql.module()
    pointers: dict[str, str] = {}
    for objects, lines in pieces:
        database = sql.over({"object": objects})
        try:
            if not pc.all(pc.match_substring_regex(objects, _OBJECT)).as_py():
                raise duckdb.InvalidInputException
            if not pointers:
                paths = _paths(database, source)
                advice = WHOLE_COLUMNS if len(objects) == 1 else ""
                positions = source.select(names := sorted(paths), advice)
                pointers = {name: paths[names[at]] for name, at in positions.items()}
            query = "SELECT json_extract_string(object, ?::VARCHAR[]) FROM rows"
            table: Any = database.execute(query, [list(pointers.values())]).to_arrow_table()
        except duckdb.InvalidInputException:
            query = f"SELECT json_valid(object) AND regexp_matches(object, '{_OBJECT}') FROM rows"
            row = database.sql(query).fetchall().index((False,))
            place = "an item of the array" if lines is None else f"line {lines[row]}"
            advice = f". {WHOLE_COLUMNS}" if objects[row].as_py() == "{" else ""
            raise InputError(f"malformed JSON: {place} must be one whole object{advice}") from None
        values = table[0].combine_chunks()
        columns = {
            name: pc.list_element(values, arrow.scalar(at)) for at, name in enumerate(pointers)
        }
        yield FileBatch(columns, len(objects), lines)


def _paths(database: Any, source: Source) -> dict[str, str]:
    """Each key's path as RFC 6901 writes it, with the keys beside a wanted one such as doc.gold."""
    wanted = [
        *source.wanted.required,
        *source.wanted.optional,
        *names_in(source.options.where or ""),
    ]
    paths = {}
    for parents in sorted({(), *(tuple(name.split(".")[:-1]) for name in wanted)}, reverse=True):
        query = "SELECT DISTINCT unnest(json_keys(object, ?)) FROM rows"
        for (key,) in database.execute(query, [_pointer(parents) or "$"]).fetchall():
            paths[".".join([*parents, key])] = _pointer([*parents, key])
    return paths


def _pointer(keys: Sequence[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
