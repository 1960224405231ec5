"""Checks for the arguments of constructors and readouts."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from streameval.errors import InputError, Problem
from streameval.inputs.arrays import describe, to_array
from streameval.inputs.labels import Label, as_label, mixed_kinds

MAX_CLASSES = 2**31 - 1


# Some messages name a part of a setting.
_SETTING_OF = {
    "each class": "classes",
    "classes, if not a list of names,": "classes",
    "each top_k": "top_k",
}


def bad_setting(name: str, fault: str, advice: str = "") -> InputError:
    """The error for an argument of a constructor or a readout."""
    return InputError(Problem("bad_setting", fault, advice, _SETTING_OF.get(name, name)))


def _unwrap(value: Any) -> Any:
    return value.item() if getattr(value, "ndim", None) == 0 else value


def read_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number within [low, high]."""
    value = _unwrap(value)
    if not isinstance(value, Real) or not low <= float(value) <= high:
        span = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
        raise bad_setting(name, f"{name} must be a number{span}, not {describe(value)}")
    return float(value) + 0.0  # -0.0 becomes 0.0


def read_amount(name: str, value: Any) -> float:
    """A finite number that is not negative."""
    number = read_number(name, value)
    if not 0 <= number < math.inf:
        raise bad_setting(name, f"{name} must be finite and not negative, not {describe(value)}")
    return number


def read_count(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    """A whole number within [least, most]."""
    value = _unwrap(value)
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise bad_setting(
            name, f"{name} must be a whole number of at least {least}, not {describe(value)}"
        )
    if int(value) > most:
        raise bad_setting(name, f"{name} must be at most {most}, not {describe(value)}")
    return int(value)


def read_size(name: str, value: Any, least: int = 0) -> int:
    """A number of bytes, or a text such as 4096, 64KiB or 1.5MB."""
    if isinstance(value, str):
        form = r"([0-9]{1,20}(?:\.[0-9]+)?) ?(?:([kmg])(i)?)?b?"
        if not (found := re.fullmatch(form, value.strip().lower())):
            fault = f"{name} must be a size such as 1MiB or 500kB, not {describe(value)}"
            raise bad_setting(name, fault)
        power = " kmg".index(found[2] or " ")
        value = int(float(found[1]) * (1024 if found[3] else 1000) ** power)
    return read_count(name, value, least)


def read_label(name: str, value: Any) -> Label:
    label = as_label(_unwrap(value))
    if label is None:
        raise bad_setting(name, f"{name} must be a number or a string, not {describe(value)}")
    return label


def read_list(name: str, value: Any) -> list[Any]:
    """The items of a sequence, or a single value as a list of one."""
    array = to_array(name, value)
    if array.ndim > 1:
        raise bad_setting(name, f"{name} must be a flat list, but has shape {array.shape}")
    return list(array.reshape(-1).tolist())


def read_classes(classes: Any, least: int, setting: str = "classes") -> Sequence[Label]:
    """Declared classes: a `range` if they are 0, 1, 2, ... however that was said, else a tuple."""
    if classes is None or np.isscalar(_unwrap(classes)):
        return range(read_count("classes, if not a list of names,", classes, least, MAX_CLASSES))
    names = tuple(read_label("each class", name) for name in read_list(setting, classes))
    if len(names) < least:
        raise bad_setting(setting, f"{setting} must have at least {least} names, not {len(names)}")
    for name, times in Counter(names).items():
        subject = f"{setting}: {describe(name)}"
        if times > 1:
            raise bad_setting(setting, f"{subject} is there twice")
        if problem := mixed_kinds(name, names[0]):
            raise bad_setting(setting, f"{subject} {problem.fault}", problem.advice)
    return range(len(names)) if names == tuple(range(len(names))) else names


def read_named_classes(
    classes: Any, least: int, setting: str = "classes"
) -> tuple[Sequence[Label], Sequence[int] | None]:
    """The names, and the labels that stand for them if `classes` maps labels to other names."""
    if not isinstance(classes, Mapping):
        return read_classes(classes, least, setting), None
    by_label = {_read_class_key(key, setting): name for key, name in classes.items()}
    if len(by_label) < len(classes):
        raise bad_setting(setting, f"{setting} has a key twice, as a number and as text")
    labels = tuple(sorted(by_label))
    names = read_classes([by_label[label] for label in labels], least, setting)
    if tuple(names) == labels:
        return names, None
    return names, range(len(labels)) if labels == tuple(range(len(labels))) else labels


def _read_class_key(key: Any, setting: str) -> int:
    """JSON, such as a model's config.json, holds the keys as text."""
    is_text = isinstance(key, str) and re.fullmatch(r"-?[0-9]{1,19}", key)
    label = int(key) if is_text else as_label(key)
    if not isinstance(label, int) or abs(label) >= 2**63:
        fault = f"{setting} has the key {describe(key)}, but its keys must be whole numbers"
        raise bad_setting(setting, fault, "map each label to its name, as id2label does")
    return label


def read_flag(name: str, value: Any) -> bool:
    """True or False. Any other value, such as the text "false", is refused."""
    if not isinstance(value, bool | np.bool_):
        raise bad_setting(name, f"{name} must be True or False, not {describe(value)}")
    return bool(value)
