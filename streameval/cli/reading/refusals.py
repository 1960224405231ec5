"""The library's refusals, in terms of a file's rows and the command's flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.times import why_not_a_time
from streameval.errors import InputError, RowError
from streameval.inputs.arrays import Array, describe, first

OTHER_DECIMAL_MARK = r"[-+]?[0-9]*[,.][0-9eE+-]+"

_AS_FLAGS = {
    "positive=": "--positive ",
    "set `positive` or `ignore`, or use Multiclass": "set --positive, or give a --score per class",
    "declare `classes`": "list the classes with --classes",
    "use numbers or strings, not both": "to read them all as text, list them with --classes",
    "max_groups=": "--max-groups ",
    "raise max_groups": "raise --max-groups",
}


@contextmanager
def in_file(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if name == '-' else name}: {error}") from error


@contextmanager
def in_chunk(
    chunk: Chunk, columns: Mapping[str, Sequence[str]], time_format: str | None
) -> Iterator[None]:
    """`columns` names the columns behind each argument of `update`."""
    try:
        yield
    except RowError as error:
        row, column = (*error.position, 0)[:2]
        names = columns[error.argument]
        name = names[column if names[1:] else 0]  # a list is one column
        cell = chunk.text(name, row) if name in chunk.texts else None
        problem = explain(error.problem, cell, time_format)
        if "is not one of the classes (0, 1" in problem and len(columns["y_score"]) == 1:
            problem += ". To name them, pass --classes"
        if re.search("is empty|is missing|a third label|not one of|cannot stand", problem):
            problem += "" if "--decimal" in problem else ". --drop-missing skips such rows"
        raise InputError(f"{chunk.place(row, name)}: {problem}") from error


def explain(problem: str, cell: str | None, time_format: str | None) -> str:
    if cell == "" or problem.startswith("'' "):
        return "the cell is empty"
    if cell is not None and "is not a time" in problem:
        return f"{describe(cell)} {why_not_a_time(cell, time_format)}"
    for spelling, flag in _AS_FLAGS.items():
        problem = problem.replace(spelling, flag)
    if problem.startswith("'[") and cell is None:
        return "the cell holds a list: only JSON Lines and Parquet can, and then in every row"
    if re.match(f"'{OTHER_DECIMAL_MARK}' is missing", problem):
        return f"{problem}; see --decimal"
    return re.sub("^None ", lambda _: f"{describe(cell)} ", problem)


def require_filled(chunk: Chunk, name: str, kept: Array) -> None:
    texts, indices = chunk.texts[name]
    if "" in texts and (blank := (indices == texts.index("")) & kept).any():
        raise InputError(f"{chunk.place(first(blank), name)}: the cell is empty")
