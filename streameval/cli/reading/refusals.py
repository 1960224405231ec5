"""The error for a field that is refused: its file, row, column, value and cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.times import DATE_OR_NUMBER
from streameval.errors import InputError, RowError
from streameval.inputs.arrays import describe

_NUMBERS = "missing_number|missing_prediction|bad_list"
_LABELS = "positive_kind|third_label|unknown_class|bad_truth"
_NO_PREDICTION = (
    "{cause}. --count-missed counts rows with no prediction as missed. --drop-missing skips "
    "them, which flatters the model"
)
_DROP = "To skip such rows, pass --drop-missing"

# A pattern for the code of the problem, one for the text of the field, and what to say. The first
# row that matches applies. {cause} is the value and its fault, as the check that failed put it.
_MESSAGES = [
    ("too_many_groups", ".*", "there are too many groups. Unless --by names a row id, raise "
     "--max-groups"),
    ("missing_prediction", cells.MISSING, _NO_PREDICTION),
    ("missing_label", "[^#]+", f"{{cause}}. {_DROP}. If it is a label, name it with --classes"),
    ("missing_.*|not_a_time|not_in_format|bad_.*", cells.MISSING, f"{{cause}}. {_DROP}"),
    (".*", r"(tensor\(|<?tf\.Tensor|Array\()[^\[]*",
     "{value} is a printed tensor: save its number, from .item()"),
    (_NUMBERS, r".*\[.*\.\.\..*", "the list was printed with ... in place of most of its scores"),
    (_NUMBERS, r'\{"type": ?0.*', cells.SPARSE),
    ("bad_list", cells.NUMBER, "{value} is one score, where other rows have a list"),
    ("bad_list", cells.LIST, f"the list {{value}} has an item that is missing. {_DROP}"),
    (_NUMBERS, cells.FRACTION, "{cause}. Name the one decimal mark with --decimal, and save "
     "numbers without thousands separators"),
    (_LABELS, r"\[['\"0-9tf].*", "{value} is a list, so it needs a --score for each label"),
    (_LABELS, r'\{".*', f"{{value}} is an object, not a label. {cells.WHOLE_COLUMNS}"),
    ("positive_kind|not_a_label", ".*", "{cause}. Name the positive label with --positive"),
    ("third_label", ".*", "{cause}. Several classes need a --score each. Otherwise --positive "
     "names the positive label, --min-relevance reads grades, and --ignore or --drop-missing "
     "skips rows"),
    ("unknown_class", r".*[|;,\s].*", "{cause}. List all the classes with --classes. Several "
     "labels in a field must be a list, such as ['cat', 'dog'] or [1, 0, 1]"),
    ("unknown_class", ".*", "{cause}. List all the classes with --classes, in the order of the "
     "scores, as in 1,2,3 for labels that count from 1. For padding, there is --ignore"),
    ("bad_labels", ".*", "{cause}. --classes gives the names, in the order of the scores. Numbers "
     "are never read as names"),
    ("fractional_label", ".*", "{cause}. If the column holds scores, name it with --score"),
    ("fractional_class", ".*", "{cause}. Name scores with --score, or list the classes with "
     "--classes"),
    ("not_in_format", ".*", "{value} does not match --time-format"),
    ("not_a_time", r"[0-9]{1,2}([/.-])[0-9]{1,2}\1[0-9]{2}.*", "{value} has a day and a month, "
     "whose order the rows leave open: pass --time-format, as in '%d/%m/%Y' or '%m/%d/%Y %H:%M'"),
    ("not_a_time", "[0-9]{5}([.,][0-9]*)?", "{value} could be a spreadsheet's day number or "
     "seconds: pass --time-format excel or --time-format s"),
    ("not_a_time", DATE_OR_NUMBER, "{value} could be a date or epoch seconds: pass "
     "--time-format, as in '%Y%m%d' or s"),
    ("not_a_time", "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?", "{value} is "
     "not a date and time that exists"),
    ("not_a_time", ".*", "{value} is neither ISO 8601 nor epoch seconds: pass --time-format with "
     "a strptime format"),
    ("time_out_of_range", ".*", "{cause}. For other units, pass --time-format ms, us or ns"),
    (".*", ".*", "{cause}"),
]  # fmt: skip


def refusal(
    chunk: Chunk, row: int, name: str, code: str, fault: str, time_format: str | None = None
) -> InputError:
    """The error for a field of the column `name`. `fault` follows its value in the message."""
    field = chunk.text(name, row)
    if time_format and code == "not_a_time":
        code = "not_in_format"
    message = next(
        message
        for codes, fields, message in _MESSAGES
        if re.fullmatch(codes, code) and re.fullmatch(fields, field, re.DOTALL)
    )
    cause = f"{describe(field)} {fault}" if field else "the field is empty"
    words = message.format(cause=cause, value=describe(field))
    return InputError(f"{chunk.place(row, name)}: {words}")


@contextmanager
def located(chunk: Chunk, columns: Columns, time_format: str | None) -> Iterator[None]:
    """Turn the library's refusal of a value in an argument into that of the field behind it."""
    try:
        yield
    except RowError as error:
        row, column = (*error.position, 0)[:2]
        names = columns[error.argument]
        name = names[column if names[1:] else 0]  # a list is one column
        code: str = error.code
        fault = error.fault
        if error.argument in ("y_score", "sample_weight"):
            numbers = chunk.numbers(name)
            if np.any(numbers[row] != numbers[row]):
                code, fault = "missing_number", "is missing or not a number"
                if numbers.ndim > 1 and chunk.text(name, row):
                    code = "bad_list"
        is_prediction = error.argument in ("y_score", "y_pred") and "y_true" in columns
        if is_prediction and code.startswith("missing"):
            code = "missing_prediction"
        raise refusal(chunk, row, name, code, fault, time_format) from error
