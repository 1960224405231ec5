"""A command's argparse parser, made from the annotations of its parameters.

A parameter whose type is a dataclass stands for a flag for each of its fields.
"""

import argparse
import difflib
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import is_dataclass
from functools import partial
from types import UnionType
from typing import Any, NoReturn, get_args, get_origin

from streameval.errors import InputError
from streameval.inputs.arrays import describe

# argparse takes a value such as -1e-3 or -inf for a flag. So each value gets this prefix, which
# no real argument can contain, until it is converted.
_VALUE = "\0"


class Parser(argparse.ArgumentParser):
    """Refuses abbreviations, which a later flag could make ambiguous, and raises its errors."""

    def __init__(self, **settings: Any) -> None:
        formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28)
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(message.replace(_VALUE, ""))


def read_arguments(
    name: str, command: Callable[..., int], words: Sequence[str], without: Collection[str] = ()
) -> dict[str, Any]:
    """The command's keyword arguments. The fields in `without` get no flag."""
    parser = Parser(prog=f"streameval {name}", description=inspect.getdoc(command))
    sections: dict[str, Any] = {}
    usage = ["%(prog)s [OPTIONS]"]
    with_values: set[str] = set()
    known = ["--help"]
    for parameter in _parameters(command, without):
        kind, flag = get_args(parameter.annotation)
        kind = get_args(kind)[0] if get_origin(kind) is UnionType else kind
        is_list = get_origin(kind) is list
        item = get_args(kind)[0] if is_list else kind
        is_text = item is str and flag.section and "FILE" not in flag.metavar
        convert = partial(_converted, _as_text if is_text else item)
        settings: dict[str, Any] = {"type": convert, "metavar": flag.metavar}
        if not flag.section:
            settings |= {"nargs": "+"} if is_list else {}
            parser.add_argument(parameter.name, help=argparse.SUPPRESS, **settings)
            usage.append(flag.metavar)
            continue
        names = flag.names or [f"--{parameter.name.replace('_', '-')}"]
        if kind is bool:
            settings = {"action": argparse.BooleanOptionalAction if flag.has_no else "store_true"}
        else:
            settings["action"] = "append" if is_list else "store"
            with_values.update(names)
        if parameter.default is parameter.empty:
            usage.append(f"{names[0]} {flag.metavar}")
        if flag.section not in sections:
            sections[flag.section] = parser.add_argument_group(flag.section)
        known += (
            sections[flag.section]
            .add_argument(
                *names,
                dest=parameter.name,
                default=parameter.default,
                required=parameter.default is parameter.empty,
                help=flag.text.replace("%", "%%"),
                **settings,
            )
            .option_strings
        )
    parser.usage = " ".join(usage)
    prefixed = list(_with_prefixed_values(words, with_values))
    _refuse_unknown_flags(prefixed, known)
    values = parser.parse_intermixed_args(prefixed)
    return _arguments_of(command, vars(values))


def _parameters(owner: Callable[..., Any], without: Collection[str]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(owner).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation, without)
        elif parameter.name not in without:
            yield parameter


def _arguments_of(owner: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for name, parameter in inspect.signature(owner).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            arguments[name] = group(**_arguments_of(group, values))
        elif name in values:
            arguments[name] = values[name]
    return arguments


def _with_prefixed_values(words: Sequence[str], with_values: Collection[str]) -> Iterator[str]:
    """The word after a flag that takes a value is that value, and all words after -- are files."""
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if word == "--":
            yield from (_VALUE + file for file in remaining)
        elif flag not in with_values:
            yield word
        elif (given := value if equals else next(remaining, None)) is None:
            raise InputError(f"{flag} needs a value")
        else:
            yield from (flag, _VALUE + given)


def _refuse_unknown_flags(words: Sequence[str], known: Collection[str]) -> None:
    """argparse would take such a flag's value for a file, and then blame the files too."""
    for flag in (word.partition("=")[0] for word in words if word.startswith("--")):
        if flag not in known:
            close = difflib.get_close_matches(flag, known, 1)
            advice = f". Did you mean {close[0]}?" if close else ""
            raise InputError(f"there is no flag {describe(flag)}{advice}")


def _as_text(word: str) -> str:
    """Python passes on bytes that its locale cannot decode. Only a file's name may keep them."""
    return word.encode(errors="surrogateescape").decode()


def _converted(kind: Callable[[str], object], word: str) -> object:
    text = word.removeprefix(_VALUE)
    try:
        return kind(text)
    except ValueError:
        noun = {int: "a whole number", _as_text: "UTF-8 text"}.get(kind, "a number")
        raise argparse.ArgumentTypeError(f"{describe(text)} is not {noun}") from None
