"""The library's refusals, in terms of a file's rows and the command's flags.

The library's own advice is for callers in Python, so each error code gets its advice here.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader
from streameval.cli.reading.skipping import OTHER_DECIMAL_MARK, would_drop
from streameval.cli.reading.times import why_not_a_time
from streameval.errors import Code, InputError, RowError
from streameval.inputs.arrays import Array, describe, first

_EMPTY = "the field is empty"
_ADVICE: dict[Code, str] = {
    "third_label": "With two labels, name one with --positive. With more, give a --score per class",
    "unknown_class": "If it is a class, list all the classes, in their order, with --classes",
    "fractional_class": "If it is a class, list all the classes with --classes",
    "mixed_kinds": "To read all the labels as text, list them with --classes",
    "time_out_of_range": "Epoch times must be seconds, not milliseconds",
}


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Put the file's name before any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if name == '-' else name}: {error}") from error


@contextmanager
def in_chunk(
    chunk: Chunk, columns: Columns, time_format: str | None, reader: LabelReader | None = None
) -> Iterator[None]:
    """Give a refused value its row and column, and the advice that would get past it."""
    try:
        yield
    except RowError as error:
        row, column = (*error.position, 0)[:2]
        names = columns[error.argument]
        name = names[column if names[1:] else 0]  # a list of scores is one column
        is_score = error.argument in ("y_score", "sample_weight")
        field = chunk.unparsed(name, row) if is_score else chunk.text(name, row)
        # A score such as *0.8 is a value in an unknown form, and dropping its row would lose data.
        # A spreadsheet's #DIV/0! has a digit too, but holds no value.
        holds_value = field and (field[0] == "[" or (is_score and re.match(r"(?!#).*\d", field)))
        can_drop = not holds_value and would_drop(chunk, row, columns, reader)
        problem = _explain(error, field, time_format, can_drop)
        if can_drop:
            problem += ". If such rows should not count, pass --drop-missing"
            if error.argument in ("y_score", "y_pred"):
                problem += ", though skipping rows that have no prediction flatters the model"
        raise InputError(f"{chunk.place(row, name)}: {problem}") from error


def _explain(error: RowError, field: str | None, time_format: str | None, can_drop: bool) -> str:
    value, advice = error.value if field is None else describe(field), _ADVICE.get(error.code)
    match error.code:
        case "too_many_groups":
            return "there are too many groups. Unless --by names a row id, raise --max-groups"
        case _ if field == "":
            return _EMPTY
        case "not_a_time" if field:
            return f"{value} {why_not_a_time(field, time_format)}"
        case "missing_number" if field and field[0] == "[":
            return "the field holds a list: only JSON Lines and Parquet can, and then in every row"
        case "missing_number" if field and re.fullmatch(OTHER_DECIMAL_MARK, field):
            remedy = "pass --decimal ," if "," in field else "leave out --decimal"
            advice = f"If that is its decimal mark, {remedy}"
        case _ if field and field[0] == "[" and error.argument == "y_true":
            return f"{value} is a list, and each label needs a column of its own"
        case "positive_kind" if not can_drop:  # otherwise the other rows suit the positive label
            choices = " or ".join(f"--positive {describe(choice)}" for choice in error.choices)
            advice = f"Say which label is positive, as in {choices}"
    return f"{value} {error.fault}" + (f". {advice}" if advice else "")


def require_filled(chunk: Chunk, name: str, kept: Array) -> None:
    """Refuse an empty field of the column in any row that is `kept`."""
    texts, indices = chunk.texts[name]
    if "" in texts and (blank := (indices == texts.index("")) & kept).any():
        raise InputError(f"{chunk.place(first(blank), name)}: {_EMPTY}")
