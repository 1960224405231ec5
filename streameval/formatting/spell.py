"""Results as plain text."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, listing

MOST_PARTS = 50

_LONGEST_NAME = 40
_BAR = 30
_SHORT = {"f1": "F1", "mcc": "MCC", "roc_auc": "ROC AUC"}


def printable(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def name(label: Label, longest: int = _LONGEST_NAME) -> str:
    shown, tail = printable(str(label)) or "''", longest // 3
    return shown if len(shown) <= longest else f"{shown[: longest - tail - 3]}...{shown[-tail:]}"


def title(key: str) -> str:
    if key.startswith("macro_"):
        return f"macro {title(key.removeprefix('macro_'))}"
    return _SHORT.get(key, key.replace("_", " "))


def heading(key: str) -> str:
    """A short title, for the top of a column."""
    if key.startswith("macro_"):
        return f"macro {heading(key.removeprefix('macro_'))}"
    return {"average_precision": "AP", "count": "rows"}.get(key, title(key))


def amount(count: float) -> str:
    if isinstance(count, int):
        return f"{count:,}"
    return f"{count:,.2f}" if count >= 1 or not count else f"{count:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(time: datetime) -> str:
    """A time in UTC, down to its last part that is not zero."""
    shown = time.replace(tzinfo=None).isoformat(" ")
    return shown if time.second or time.microsecond else shown[:-3]


def seconds(length: float) -> str:
    if math.isnan(length):
        return "n/a"
    days, rest = divmod(abs(length), 86_400)
    parts = zip((days, rest // 3600, rest % 3600 // 60, round(rest % 60, 6)), "dhms", strict=True)
    return "-" * (length < 0) + (" ".join(f"{n:g}{unit}" for n, unit in parts if n) or "0s")


def rows(count: float) -> str:
    if isinstance(count, int):
        return counted(count, "row")
    return f"rows of total weight {amount(count)}"


def rate(value: Any) -> str:
    if math.isnan(value):
        return "n/a"
    # A rare-event AP of 0.00003 must not read as 0.
    return f"{value:.1e}" if 0 < abs(value) < 1e-4 else f"{value:.4f}"


def short(value: float) -> str:
    """A rate that stands beside its interval."""
    return f"{value:.3f}" if not value or abs(value) >= 0.01 else rate(value)


def signed(value: float) -> str:
    return "+" * (value > 0) + rate(value)


def number(value: float) -> str:
    return amount(value) if isinstance(value, int) or abs(value) > 1 else rate(value)


def _outward(low: float, high: float) -> str:
    """Rounded outward, with enough digits to show the width."""
    digits = min(8, max(4, 1 - math.floor(math.log10(high - low))))
    scale = 10**digits
    low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return f"{low:.{digits}f}, {high:.{digits}f}"


def interval(low: float, high: float) -> str:
    return f"certainly within [{_outward(low, high)}]" if high > low else ""


def estimate(low: float, high: float) -> str:
    """A value for a table, or its interval if that has width."""
    return f"[{_outward(low, high)}]" if high > low else rate(low)


def _width(cell: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in cell)
    return len(cell) + wide - sum(unicodedata.combining(c) > 0 for c in cell)


def table(lines: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right. A lone cell is a remark."""
    full = [line for line in lines if len(line) > 1]
    widths = [max(map(_width, column)) for column in zip(*full, strict=True)]

    def render(line: Sequence[str]) -> str:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=False)]
        cells = [gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True)]
        return "  ".join([line[0] + gaps[0], *cells]).rstrip()

    return "\n".join(render(line) if len(line) > 1 else "".join(line) for line in lines)


def more(hidden: int) -> list[list[str]]:
    return [[f"... and {hidden:,} more (to_columns() and --json have all)"]] if hidden else []


def matrix_lines(labels: Sequence[Label], counts: Sequence[Sequence[float]]) -> list[list[str]]:
    names = [name(label) for label in labels]
    lines = [[true, *map(amount, row)] for true, row in zip(names, counts, strict=True)]
    return [["true \\ predicted", *names], *lines]


def metrics(lines: Sequence[Sequence[Any]]) -> str:
    """Lines of (title, value, remark)."""
    return "\n".join(
        f"{key:<18}{rate(value):>8}  {remark}".rstrip() for key, value, remark in lines
    )


def curve(levels: Array, precisions: Array, exact: bool) -> str:
    head = "recall  interpolated precision" + ("" if exact else " (at least)")
    lines = [
        f"{level:>6.1f}  {rate(value)}  {'#' * round(_BAR * value)}".rstrip()
        for level, value in zip(levels.tolist(), precisions.tolist(), strict=True)
    ]
    return "\n".join([head, *lines])


def left_out(parts: Mapping[str, Sequence[Label]]) -> str:
    return "\n".join(
        f"Undefined, so left out of the averages of {heading(key)}: {listing(names)}"
        for key, names in parts.items()
    )


def page(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block)
