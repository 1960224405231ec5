"""The library's refusals, in terms of a file's rows and the command's flags.

The library's own advice is for callers in Python. The advice here is chosen by looking at the
chunk, and is given only where following it would work.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeGuard

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader
from streameval.cli.reading.skipping import OTHER_DECIMAL_MARK, would_drop
from streameval.cli.reading.times import unit_advice, why_not_a_time
from streameval.errors import InputError, RowError
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label

_FEW_ROWS = 10
_LONGEST_LABEL = 200  # longer text is no label, so no advice repeats it
_EMPTY = "the field is empty"
_FLATTERS = "though skipping rows that have no prediction flatters the model"


@contextmanager
def in_chunk(
    chunk: Chunk,
    columns: Columns,
    time_format: str | None,
    reader: LabelReader | None = None,
    can_miss: bool = False,
) -> Iterator[None]:
    """Give a refused value its row and column, and the advice that would get past it.

    `can_miss` says that --count-missed is open to the command.
    """
    try:
        yield
    except RowError as error:
        row, column = (*error.position, 0)[:2]
        names = columns[error.argument]
        name = names[column if names[1:] else 0]  # a list is one column
        field = chunk.text(name, row)
        if reader and error.argument in ("y_true", "y_pred"):
            sentences, holds_value = _of_label(error, field, texts := chunk.texts(name), reader)
            # A label that only the last of many rows has may be a total.
            is_alone = np.count_nonzero(texts.indices == texts.indices[row]) == 1
            holds_value &= not (
                is_alone and row == chunk.size - 1 >= _FEW_ROWS and error.code == "third_label"
            )
        else:
            is_number = error.argument in ("y_score", "sample_weight")
            numbers = chunk.numbers(name) if is_number else np.zeros(chunk.size)
            if np.any(numbers[row] != numbers[row]):
                sentences, holds_value = _of_no_number(field, numbers.ndim > 1)
            else:
                sentences, holds_value = _of_other(error, field, time_format)
        if re.match(r"tensor\(|<?tf\.Tensor|Array\(", field) and cells.items(field) is None:
            sentences = [f"{describe(field)} is a printed tensor: save its number, from .item()"]
        elif not holds_value:
            is_output = reader is not None and error.argument in ("y_score", "y_pred")
            outputs = (chunk.text(one, row).casefold() for one in names)
            if is_output and can_miss and all(text in cells.MISSING for text in outputs):
                sentences.append("To count such rows as missed, pass --count-missed")
            if would_drop(chunk, row, columns, reader):
                dropping = "If such rows should not count, pass --drop-missing"
                sentences.append(f"{dropping}, {_FLATTERS}" if is_output else dropping)
        raise InputError(
            f"{chunk.place(row, name)}: {'. '.join(filter(None, sentences))}"
        ) from error


def _of_no_number(field: str, among_lists: bool) -> tuple[list[str], bool]:
    """What to say, and whether the field holds a value that dropping its row would lose."""
    value, items = describe(field), cells.items(field)
    if not field:
        return [_EMPTY], False
    if items and "..." in items:
        return ["the list was printed with ... in place of most of its scores"], True
    if items:
        return [f"the list {value} has an item that is missing"], False
    if re.match(r'\{"type": ?0', field):
        return [cells.SPARSE], True
    if among_lists and re.fullmatch(cells.NUMBER, field):
        return [f"{value} is one score, where other rows have a list"], True
    fault = f"{value} is missing or not a number"
    if re.fullmatch(OTHER_DECIMAL_MARK, field):
        remedy = "pass --decimal ," if "," in field else "leave out --decimal"
        return [fault, f"If that is its decimal mark, {remedy}"], True
    # A score such as *0.8 is a value in an unknown form. A spreadsheet's #DIV/0! holds none.
    return [fault], bool(re.match(r"(?!#).*\d", field))


def _of_other(error: RowError, field: str, time_format: str | None) -> tuple[list[str], bool]:
    """The same, for a time, a group, or a number that is out of range."""
    fault = f"{describe(field)} {error.fault}"
    match error.code:
        case "too_many_groups":
            return [
                "there are too many groups. Unless --by names a row id, raise --max-groups"
            ], True
        case _ if not field:
            return [_EMPTY], False
        case "not_a_time":
            return [f"{describe(field)} {why_not_a_time(field, time_format)}"], False
        case "time_out_of_range":
            return [fault, unit_advice(field)], True
    return [fault], True


def _of_label(
    error: RowError, field: str, column: cells.Texts, reader: LabelReader
) -> tuple[list[str], bool]:
    """What to say, and whether the field holds a label that dropping its row would lose."""
    label, fault = reader.label(field), f"{describe(field)} {error.fault}"
    if label is None:
        return [fault if field else _EMPTY], False
    if cells.items(field) is not None:
        return [f"{describe(field)} is a list, so it needs a --score for each label"], True
    if field.startswith('{"'):
        return [f"{describe(field)} is an object, not a label", cells.WHOLE_COLUMNS], True
    if len(field) > _LONGEST_LABEL:
        return [fault], True
    names = re.split(r"\s*[|;,]\s*|\s+", field)
    are_classes = all(reader.label(name) in reader.known for name in names)
    if error.code == "unknown_class" and error.argument == "y_true" and names[1:] and are_classes:
        # Numbers in a list are marks, so the list of their classes would not do.
        has_numbers = any(reader.number(name) is not None for name in names)
        form = "of a 0 or 1 for each score" if has_numbers else f"such as {names}"
        advice = f"For multilabel, write the labels of every row as a list {form}"
        return [f"{describe(field)} names several classes", advice], True
    found = {reader.label(text): text for text in column.values}
    labels = [one for one in found if one is not None and one != reader.ignore]
    strays = [one for one in labels if not reader.is_expected(one)]
    is_number = isinstance(reader.number(field), int)
    # Beside the strays there may be one more label, the negative.
    is_alone = len(strays) <= 1 + (reader.lacks_negative and error.code == "third_label")
    ignoring = ""
    if is_number and is_alone and reader.ignore is None and error.argument == "y_true":
        unwanted = min(strays) if _are_integers(strays) and min(strays) < -1 else field
        ignoring = f"To skip the rows labelled {unwanted}, pass --ignore {unwanted}"
    match error.code:
        case "positive_kind" | "third_label" if len(labels) <= 2 and labels == strays:
            # Beside a label that is text, --positive takes only text, spelled as in the file.
            texts = [found[one] for one in labels if reader.number(found[one]) is None]
            flags = (f"--positive {shlex.quote(str(one))}" for one in texts or labels)
            return [fault, f"Say which label is positive, as in {' or '.join(flags)}"], True
        case "positive_kind" | "third_label" if _are_integers(labels):
            grades = (
                "If the labels are grades, pass the least positive one, as in --min-relevance 1"
            )
            classes = "If they are classes, give a --score for each"
            return [fault, grades, classes, ignoring], True
        case "positive_kind" | "third_label" if labels == strays:
            return [fault, "With more than two labels, give a --score for each class"], True
        case "fractional_label" if len(strays) > 2:
            return [fault, "If the column holds scores, name it with --score"], True
        case "unknown_class" if is_number and _is_one_based(reader, field):
            listed = ",".join(map(str, range(1, len(reader.known) + 1)))
            return [fault, f"If the labels count from 1, pass --classes {listed}"], True
        case "unknown_class" if label == 0 and reader.known == [*range(1, len(reader.known) + 1)]:
            listed = ",".join(map(str, range(len(reader.known))))
            return [fault, f"If the labels count from 0, pass --classes {listed}", ignoring], True
        case "unknown_class" | "fractional_class":
            declare = "If it is a class, list all the classes, in their order, with --classes"
            if error.code == "fractional_class" and error.argument == "y_pred":
                return [fault, "If it is one, name the column with --score", declare], True
            return [fault, declare, ignoring], is_number or len(strays) == len(labels)
    return [fault, ignoring], is_number


def _is_one_based(reader: LabelReader, field: str) -> bool:
    """Whether the field is the label that counting the score columns from 1 gives to the last."""
    return bool(reader.numbered) and reader.number(field) == len(reader.known)


def _are_integers(labels: Sequence[Label]) -> TypeGuard[Sequence[int]]:
    return all(isinstance(label, int) for label in labels)


def require_filled(chunk: Chunk, name: str, kept: Array) -> None:
    """Refuse an empty field of the column in any row that is `kept`."""
    texts = chunk.texts(name)
    if (blank := texts.each_row([not text for text in texts.values], bool) & kept).any():
        raise InputError(f"{chunk.place(first(blank), name)}: {_EMPTY}")
