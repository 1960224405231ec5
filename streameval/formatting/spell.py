"""How a number, a name or a time is written for a reader."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

from streameval.inputs.labels import Label
from streameval.metrics.counts import TOLERANCE
from streameval.phrases import amount as amount
from streameval.phrases import counted as counted
from streameval.phrases import moment as moment
from streameval.phrases import plural as plural
from streameval.phrases import rows as rows

# These have no width, but Persian, the Indic scripts and emoji are spelled with them.
JOINERS = "\u200c\u200d\u2060"


def printable(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(c if _is_harmless(c) else c.encode("unicode_escape").decode() for c in text)


def _is_harmless(character: str) -> bool:
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in JOINERS


def name(label: Label) -> str:
    return printable(str(label)) or "''"


def names(labels: Sequence[Label], most: int = 6) -> str:
    """The first few, each whole."""
    listed = (f"'{printable(one)}'" if isinstance(one, str) else str(one) for one in labels[:most])
    return ", ".join(listed) + (f" and {len(labels) - most:,} more" if len(labels) > most else "")


def file_name(path: str) -> str:
    """Without its folders, which tell of the machine and often name its user."""
    return PurePath(path).name or path


def position(index: int) -> str:
    """What stands for a class in a matrix that has no room for its name."""
    return f"#{index + 1}"


def cut(text: str, longest: int) -> str:
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}\u2026{text[-tail:]}"


def short_names(labels: Sequence[Label], longest: int) -> list[str]:
    """For a picture. Long names first lose the words that they share with others.

    Names that a cut would make equal stay longer than `longest`.
    """
    shown = _without_shared_words(list(map(name, labels)), longest)
    families: dict[str, list[str]] = {}
    for one in shown:
        families.setdefault(_words(one)[0], []).append(one)
    trimmed = {
        whole: rest
        for family in families.values()
        for whole, rest in zip(family, _without_shared_words(family, longest), strict=True)
    }
    for names in [trimmed[one] for one in shown], shown:
        shorter = [cut(one, longest) for one in names]
        if len(set(shorter)) == len(set(shown)):
            return shorter
    return shown


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\W", text)


def _without_shared_words(names: list[str], longest: int) -> list[str]:
    """If any is too long, all lose the words with which all of them begin or end."""
    if len(names) < 2 or max(map(len, names)) <= longest:
        return names
    words = list(map(_words, names))
    for _ in range(2):  # the words are reversed each time, so the second pass trims the ends
        places = enumerate(zip_longest(*words))
        shared = next((at for at, each in places if len(set(each)) > 1), 0)
        words = [["\u2026" if shared else "", *each[shared:]][::-1] for each in words]
    return list(map("".join, words))


def seconds(length: float) -> str:
    if math.isnan(length):
        return "n/a"
    if length < 0:
        return f"-{seconds(-length)}"
    days, rest = divmod(length, 86_400)
    parts = zip((days, rest // 3600, rest % 3600 // 60, round(rest % 60, 6)), "dhms", strict=True)
    return " ".join(f"{n:g}{unit}" for n, unit in parts if n) or "0s"


def rate(value: Any, digits: int = 4) -> str:
    """With more digits where so few would round it to 0, or to a perfect 1."""
    if math.isnan(value):
        return "n/a"
    if abs(value) <= TOLERANCE:  # what rounding leaves of a difference that is 0
        value = 0
    elif abs(value) < 1e-4:
        return f"{value:.1e}"
    while TOLERANCE < 1 - abs(value) < 0.6 * 0.1**digits:
        digits += 1
    return f"{value:.{digits}f}"


def short(value: float) -> str:
    """A rate that stands beside its interval."""
    return rate(value, 4 if TOLERANCE < abs(value) < 0.01 else 3)


def percent(share: float) -> str:
    """To three digits, or as many as keep it from reading 100%."""
    digits = 3
    while TOLERANCE < 1 - share < 0.6 * 0.1**digits:
        digits += 1
    return f"{100 * share:.{digits}g}%"


def signed(value: float, unit: str = "rate") -> str:
    return f"+{number(value, unit)}" if value > TOLERANCE else number(value, unit)


def number(value: float, unit: str, of_rate: Callable[[float], str] = rate) -> str:
    """A score keeps all its digits, so that it can serve as a threshold."""
    if math.isnan(value):
        return "n/a"
    if unit == "score":
        return repr(value)
    if unit == "delay":
        return f"{seconds(-value)} early" if value < 0 else seconds(value)
    return amount(value) if unit == "amount" else of_rate(value)


def estimate(
    low: float, high: float, unit: str = "rate", of_rate: Callable[[float], str] = rate
) -> str:
    """A value or, if its bounds have width, those."""
    return "[{}, {}]".format(*outward(low, high)) if high > low else number(low, unit, of_rate)


def outward(low: float, high: float) -> tuple[str, str]:
    """Bounds that differ, rounded outward, with the digits that show their width."""
    digits = min(8, max(4, 1 - math.floor(math.log10(high - low))))
    scale = 10**digits
    low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return f"{low:.{digits}f}", f"{high:.{digits}f}"
