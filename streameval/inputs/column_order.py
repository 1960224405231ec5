"""Which class each column of a table stands for, as its name tells."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from string import digits
from unicodedata import normalize

from streameval.errors import InputError
from streameval.inputs.arrays import to_array
from streameval.inputs.labels import Label, listing

_SPACING_FORMS = re.compile(r"[\u00a0\u2000-\u200a\u202f\u3000\uff01-\uffee]+")


def caseless(name: str) -> str:
    """A key that is equal for names that differ only in letter case, padding or Unicode form."""
    return plain_form(name.strip().casefold())


def plain_form(text: str) -> str:
    """With ordinary spaces and letters in place of no-break and full-width ones, in NFC.

    NFKC alone would go too far, and make x² the same as x2.
    """
    return normalize("NFC", _SPACING_FORMS.sub(lambda found: normalize("NFKC", found[0]), text))


def without_affixes(columns: Sequence[str], labels: Iterable[str]) -> list[str]:
    """The names, less the shared start and end between which most of these labels stand."""
    words = set(map(caseless, labels))
    # In p_cat and p_cow, the prefix is shorter than all that the names have in common.
    lengths = product(range(len(_common_start(columns)) + 1), range(len(_common_end(columns)) + 1))
    cores = ([name[start : len(name) - end] for name in columns] for start, end in lengths)
    return max(cores, key=lambda names: len(words.intersection(map(caseless, names))))


def numbering(columns: Sequence[str]) -> tuple[str, list[int]]:
    """The text that all the names share, and the number in each. No numbers if one lacks it."""
    prefix, suffix = _common_start(columns).rstrip(digits), _common_end(columns).lstrip(digits)
    cores = [column.removeprefix(prefix).removesuffix(suffix) for column in columns]
    are_numbers = all(re.fullmatch(r"[0-9]{1,9}", core) for core in cores)
    return prefix + suffix, list(map(int, cores)) if are_numbers else []


def reordered(columns: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """The columns in the order of the names, if they spell those names in another order.

    So p_dog and p_cat, beside the names is_cat and is_dog, give p_cat and p_dog.
    """
    order = _places(_distinctive(columns), _distinctive(names))
    return None if order is None or order == sorted(order) else [columns[at] for at in order]


def order_of_columns(columns: Sequence[object], *namings: Sequence[Label]) -> list[int] | None:
    """The column of each class, by the first of the classes' `namings` that the names spell.

    None if the columns are to be read as they stand.
    """
    for classes in namings:
        if len(classes) == len(columns) > 1:
            order = _order(tuple(map(str, columns)), tuple(map(str, classes)))
            if order is not None:
                return None if order == sorted(order) else order
    return None


@lru_cache(16)  # each batch of a stream has the same names
def _order(columns: tuple[str, ...], classes: tuple[str, ...]) -> list[int] | None:
    positions, numbers = list(range(len(columns))), numbering(columns)[1]
    wanted = numbering(classes)[1]
    if wanted == positions and sorted(numbers) == [position + 1 for position in positions]:
        numbers = [number - 1 for number in numbers]
    order = (
        _places(columns, classes)
        or _places(_distinctive(columns), _distinctive(classes))
        or _places(numbers, wanted)
    )
    # pandas and polars number the columns that nobody named.
    if order and order != positions and numbers == positions:
        raise InputError(
            f"the columns {listing(columns)} may be named for their positions, or be the classes "
            "in another order: pass an array whose columns are in the order of `classes`"
        )
    return order


def with_columns(argument: str, table: object, order: list[int] | None) -> object:
    """The table as it is, or an array of its columns in that order."""
    return table if order is None else to_array(argument, table)[:, order]


def _places(own: Sequence[object], wanted: Sequence[object]) -> list[int] | None:
    """Where each wanted item stands, if both have the same items, and each once."""
    places = {item: at for at, item in enumerate(own)}
    if not (own and len(own) == len(places) == len(wanted) and places.keys() == set(wanted)):
        return None
    return [places[item] for item in wanted]


def _distinctive(names: Sequence[str]) -> list[str]:
    """Each name without the start and the end that all of them share, written backwards."""
    parts = list(map(caseless, names))
    start = len(_common_start(parts))
    backwards = [part[start:][::-1] for part in parts]
    end = len(_common_start(backwards))
    return [part[end:] for part in backwards]


def _common_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (they are no paths)


def _common_end(names: Sequence[str]) -> str:
    return _common_start([name[::-1] for name in names])[::-1]
