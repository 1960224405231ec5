"""Amounts and times as they stand in messages and reprs, which need none of `formatting`."""

from datetime import datetime


def amount(count: float) -> str:
    if isinstance(count, int):
        return f"{count:,}"
    return f"{count:,.2f}" if count >= 1 or not count else f"{count:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    if noun.endswith("ry"):
        return noun.removesuffix("y") + "ies"
    return noun + ("es" if noun.endswith(("s", "x")) else "s")


def moment(time: datetime) -> str:
    """A time in UTC, down to its last part that is not zero."""
    shown = time.replace(tzinfo=None).isoformat(" ")
    return shown if time.second or time.microsecond else shown[:-3]


def rows(count: float, noun: str = "row") -> str:
    if isinstance(count, int):
        return counted(count, noun)
    return f"{plural(noun)} of total weight {amount(count)}"
