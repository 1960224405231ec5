"""How a number, a name or a time is written for a reader."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from streameval.inputs.labels import Label

_LONGEST_NAME = 40


def printable(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def name(label: Label, longest: int = _LONGEST_NAME) -> str:
    shown, tail = printable(str(label)) or "''", longest // 3
    return shown if len(shown) <= longest else f"{shown[: longest - tail - 3]}...{shown[-tail:]}"


def amount(count: float) -> str:
    if isinstance(count, int):
        return f"{count:,}"
    return f"{count:,.2f}" if count >= 1 or not count else f"{count:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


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
    return f"{value:.3f}" if abs(value) >= 0.01 or value == 0 else rate(value)


def signed(value: float) -> str:
    return "+" * (value > 0) + rate(value)


# For each unit that a metric can have. A score keeps all its digits, to serve as a threshold.
BY_UNIT: dict[str, Callable[[float], str]] = {
    "rate": rate,
    "amount": amount,
    "score": lambda value: "n/a" if math.isnan(value) else repr(value),
}


def estimate(low: float, high: float) -> str:
    """A value or, if its bounds have width, those: rounded outward, with the digits to show it."""
    if not high > low:
        return rate(low)
    digits = min(8, max(4, 1 - math.floor(math.log10(high - low))))
    scale = 10**digits
    low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return f"[{low:.{digits}f}, {high:.{digits}f}]"
