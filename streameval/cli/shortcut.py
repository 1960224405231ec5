"""Well-formed arguments, read without Typer's parser.

Before it reads a single argument, Typer imports pydantic and builds a validator for each flag of
each command. That takes a third of the time that a small table does. Help, and anything in the
least irregular, is still left to Typer.
"""

import inspect
from collections.abc import Sequence
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from typer.models import ArgumentInfo

from streameval.cli.options import Command


def plain_values(command: Command, words: Sequence[str]) -> dict[str, Any] | None:
    """The value of each parameter, as Typer would give it. None if Typer must decide."""
    parameters = inspect.signature(command).parameters
    values = {name: parameter.default for name, parameter in parameters.items()}
    flags: dict[str, tuple[str, bool]] = {}
    for name, parameter in parameters.items():
        info = parameter.annotation.__metadata__[0]
        # In an annotation, Typer keeps the first name of a flag as its `default`.
        written = info.default if isinstance(info.default, str) else f"--{name.replace('_', '-')}"
        spellings = [""] if isinstance(info, ArgumentInfo) else written.split("/")
        flags |= {spelling: (name, not at) for at, spelling in enumerate(spellings)}
    remaining, given = iter(words), set()
    try:
        for word in remaining:
            is_flag = word.startswith("-") and word != "-"
            name, is_on = flags[word if is_flag else ""]
            kind = parameters[name].annotation.__origin__
            kind = get_args(kind)[0] if get_origin(kind) is UnionType else kind
            if get_origin(kind) is list:
                item = _converted(get_args(kind)[0], next(remaining) if is_flag else word)
                values[name] = values[name] if name in given else []
                values[name].append(item)
            elif name in given:
                return None
            elif kind is bool:
                values[name] = is_on
            else:
                values[name] = _converted(kind, next(remaining) if is_flag else word)
            given.add(name)
    except (KeyError, StopIteration, ValueError):
        return None
    return None if inspect.Parameter.empty in values.values() else values


def _converted(kind: type, word: str) -> object:
    if kind not in (str, int, float, Path) or (kind in (int, float) and not word.isascii()):
        raise ValueError(word)
    return kind(word)
