"""From a column of any Arrow type to text, numbers or lists of numbers."""

import json
import math
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.reading import arrow
from streameval.errors import RowError
from streameval.inputs.arrays import EXACT_INTEGERS, Array, first
from streameval.inputs.column_order import plain_form

# With a spreadsheet's errors, the \N of databases, and Weka's ? and 1:?.
MISSING = r"(?i:|n/?a|nan|null|<na>|#n/a|#[a-z/0]+[!?]|\\N|([0-9]+:)?\?)"
_MISSING = re.compile(MISSING)
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
INTEGER = r"[+-]?[0-9]{1,400}"
FRACTION = r"\s*[-+]?[0-9]*[,.][0-9.,eE+-]+%?\s*"
_GROUPED = r"[+-]?[1-9][0-9]{{0,2}}(?:[{thousands}' ][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
_ONE_MARK = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # either a fraction or thousands
_UNSEEN = r"\x1b\[[0-9;]*m|[\x00\u200b]"  # the first is a terminal's colour
_SAMPLE = 4000  # fields
# pandas writes the integer 7 as 7.0 if its column has an empty field. 007 is a name.
PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,30})(?:\.0)?$"
# As JSON, Python, NumPy and Spark's dense vectors write one.
LIST = r'^\s*(?:\w+\(|\{[^\[]*"values": ?)?\[+(?P<items>[^\[\]]*)\][^\[]*$'
_UNQUOTED = rf"(?i)|{NUMBER}|true|false|none|null|nan|-?inf|\.\.\."
SPARSE = "the vector is sparse: save it as an array, with vector_to_array"
WHOLE_COLUMNS = (
    "If the file holds whole columns, save an object for each row, as with orient='records'"
)
_NUMPY_SCALAR = r"np\.(?:\w+\(([^()]*)\)|(True|False)_)"
_OTHER_STRINGS = pa.large_string(), pa.string_view()


class Texts(NamedTuple):
    """A column as its different texts, and an index into them for each row."""

    values: list[str]
    indices: Array

    def each_row(self, of_values: object = None, dtype: type = object) -> Array:
        """Each row's text or, given something for each of the `values`, each row's of those."""
        return np.array(self.values if of_values is None else of_values, dtype).take(self.indices)

    def as_arrow(self) -> pa.Array:
        """Each row's text."""
        return arrow.from_texts(self.values).take(arrow.from_numpy(self.indices))


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def as_key(text: str) -> str:
    """The text of an id, a source or a group, in which 7.0 is 7."""
    return re.sub(PLAIN_INTEGER, r"\1", text) if text.endswith(".0") else text


def null_if_empty(column: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(column, arrow.scalar("")), arrow.NO_TEXT, column)


def plain(column: pa.Array) -> pa.Array:
    """The same values, in one of the types that all of Arrow's functions take."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return plain(column.dictionary_decode())
    if types.is_null(kind) or types.is_decimal(kind) or kind in _OTHER_STRINGS:
        return column.cast(pa.string())
    if types.is_float16(kind):
        return column.cast(pa.float32())
    if types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    if types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return column.cast(pa.list_(kind.value_type))
    return column


def texts(column: pa.Array) -> Texts:
    """Trimmed, and in one Unicode form. A null is empty."""
    if pa.types.is_nested(column.type) or isinstance(column, pa.ExtensionArray):
        return Texts(list(map(_spelled, column.to_pylist())), np.arange(len(column)))
    if (digits := _zeros_and_ones(column)) is not None:
        return Texts(["0", "1"], digits)
    encoded = column.dictionary_encode(null_encoding="encode")
    try:
        values = encoded.dictionary.to_pylist()
    except (OverflowError, ValueError):  # a time past the year 9999
        values = encoded.dictionary.cast(pa.string()).to_pylist()
    if pa.types.is_float32(column.type):
        values = [None if value is None else np.float32(value) for value in values]
    return Texts(list(map(_spelled, values)), arrow.to_numpy(encoded.indices, np.int32))


def _zeros_and_ones(column: pa.Array) -> Array | None:
    """The digits, if each field is 0 or 1 and both occur. Hashing them takes far longer."""
    if not pa.types.is_string(column.type) or column.null_count or not column.buffers()[2]:
        return None
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    if ends[-1] - ends[0] != len(column) or (ends[1:] == ends[:-1]).any():
        return None
    digits = np.frombuffer(data, np.uint8)[ends[0] : ends[-1]] - np.uint8(ord("0"))
    return digits if len(digits) and (digits.min(), digits.max()) == (0, 1) else None


def _spelled(value: object) -> str:
    if isinstance(value, str):
        # Arrow keeps the quotes if a space comes before them.
        if value.startswith(' "') and (quoted := re.fullmatch(r'(?s) "(.*)" *', value)):
            value = quoted[1].replace('""', '"')
        return normalize(
            "NFC", (value if value.isprintable() else re.sub(_UNSEEN, "", value)).strip()
        )
    if isinstance(value, bytes):
        return _spelled(value.decode(errors="backslashreplace"))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, datetime) and value.tzinfo:
        return str(value).removesuffix(":00")
    return "" if value is None else str(value)


def decimal_mark(columns: Collection[pa.Array]) -> str:
    """A comma, if some of the first fields can only be read with it and none only with a point."""
    sample = [c[: 1 + _SAMPLE // len(columns)] for c in columns if c.type == pa.string()]
    if not any(pc.any(pc.match_substring(column, ",")).as_py() for column in sample):
        return "."
    clear = [t for t in texts(pa.concat_arrays(sample)).values if not re.fullmatch(_ONE_MARK, t)]
    only = [{t for t in clear if not math.isnan(_typed_number(t, mark))} for mark in ",."]
    return "," if only[0] - only[1] and not only[1] - only[0] else "."


def numbers(column: pa.Array, decimal: str = ".") -> Array:
    """Floats, with NaN for what is no number. Lists give a matrix, unless they have one item.

    Integers that a float would round stay integers, for the library to refuse.
    """
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        found = _parsed(column.cast(pa.string()), decimal)
    elif pa.types.is_struct(column.type) and column.type.get_field_index("values") >= 0:
        return _matrix(_dense_vectors(column))
    elif pa.types.is_list(column.type):
        return _matrix(column)
    elif pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type):
        found = arrow.to_numpy(column, np.float64, np.nan)
    else:
        return np.full(len(column), np.nan)
    if found.ndim > 1 or not (large := np.abs(found) >= EXACT_INTEGERS).any():
        return found
    exact = found.astype(object)
    written = texts(column.filter(arrow.from_numpy(large))).each_row()
    for row, text in zip(np.flatnonzero(large), written, strict=True):
        exact[row] = int(text) if re.fullmatch(INTEGER, text) else exact[row]
    return exact


def _parsed(column: pa.Array, decimal: str) -> Array:
    written = column
    if decimal == ",":  # a point then separates thousands, or is a mistake
        column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return arrow.to_numpy(column, np.float64, np.nan)
    if pc.any(pc.match_substring(written, "[")).as_py():
        items = pc.struct_field(pc.extract_regex(written, LIST), "items")
        if items.null_count < len(items):
            items = pc.replace_substring_regex(items, _NUMPY_SCALAR, r"\1\2")
            items = pc.utf8_trim_whitespace(pc.replace_substring(items, ",", " "))
            return _matrix(pc.utf8_split_whitespace(null_if_empty(items)))
    column = pc.utf8_trim(pc.utf8_trim_whitespace(column), '"')
    is_number = pc.match_substring_regex(column, f"(?i)^({NUMBER}|[+-]?inf(inity)?)$")
    found = np.array(_parsed(pc.if_else(is_number, column, arrow.NO_TEXT), "."))
    others = texts(written.filter(arrow.from_numpy(rows := np.isnan(found))))
    typed = np.array([_typed_number(text, decimal) for text in others.values])
    # 1,234 has thousands only if another field shows that the column has such separators.
    is_unclear = np.array([bool(re.fullmatch(_ONE_MARK, text)) for text in others.values], bool)
    if not (np.abs(typed[~is_unclear]) >= 1000).any():
        typed[is_unclear] = np.nan
    found[rows] = others.each_row(typed, float)
    return found


def _typed_number(text: str, decimal: str) -> float:
    """Such as 90%, 1,234.5 or full-width digits. NaN for what is no number."""
    text, thousands = plain_form(text).replace("\N{MINUS SIGN}", "-"), ".,".replace(decimal, "")
    if re.fullmatch(_GROUPED.format(thousands=thousands, decimal=decimal), text):
        text = re.sub(f"[{thousands}' ]", "", text)
    text = re.sub(" ?%$", "e-2", text.replace(thousands, "?").replace(decimal, "."))
    return float(text) if re.fullmatch(NUMBER, text) else math.nan


def _dense_vectors(column: pa.StructArray) -> pa.Array:
    """Spark's vectors, in which type 1 is dense and type 0 is sparse."""
    if column.type.get_field_index("type") >= 0:
        sparse = arrow.to_numpy(pc.struct_field(column, "type"), np.int64, 1) != 1
        if sparse.any():
            raise RowError("", (first(sparse),), SPARSE)
    return plain(pc.struct_field(column, "values"))


def _matrix(column: pa.ListArray) -> Array:
    """A row for each list, with NaN where the list is missing or empty."""
    lengths = arrow.to_numpy(column.value_lengths(), np.int32)
    length = max(1, int(lengths[(lengths > 0).argmax()]))
    if (odd := (lengths > 0) & (lengths != length)).any():
        fault = f"the list has {lengths[odd][0]} items, and those before have {length}"
        raise RowError("", (first(odd),), fault)
    items = numbers(plain(column.flatten()))
    if items.ndim > 1:
        raise RowError("", (first(lengths > 0),), "the list holds lists")
    matrix = np.full((len(column), length), np.nan, items.dtype)
    matrix[lengths > 0] = items.reshape(-1, length)
    return matrix if length > 1 else matrix[:, 0]


def items(text: str) -> list[str] | None:
    """Those of a list of labels, or None if the text is no list."""
    if not (found := re.match(LIST, text)):
        return None
    bare = re.sub(_NUMPY_SCALAR, r"\1\2", found["items"])
    parts = re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", bare)
    # No language writes a list as [PAD], which is a label.
    is_list = all(re.fullmatch(_UNQUOTED, unquoted) for *_, unquoted in parts)
    return list(map("".join, parts)) if is_list else None


def unlisted(text: str) -> str:
    """The one item of a list that has no other, as evaluation harnesses write an answer."""
    listed = items(text) if text.startswith("[") else None
    return listed[0].strip() if listed and not listed[1:] else text
