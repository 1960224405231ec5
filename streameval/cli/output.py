"""What the commands print."""

import json
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from streameval.errors import StreamevalWarning
from streameval.formatting import as_json, as_text, spell
from streameval.formatting.description import Description, Message, Tone

_arguments: list[str] = []
_told: list[Message] = []
_warnings: dict[str, str] = {}


def tell(message: str, tone: Tone = "notice") -> None:
    """One line on standard error. The report shows it too."""
    _told.append(Message(message, tone))
    print(f"streameval: {spell.printable(message)}", file=sys.stderr)


@contextmanager
def recording(arguments: Sequence[str]) -> Iterator[None]:
    """Keep a command's arguments and streameval's warnings, and drop other libraries' warnings."""

    def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if category is StreamevalWarning:
            # Warnings that begin alike are of one kind, repeated for several metrics.
            _warnings.setdefault(str(message)[:40], f"warning: {message}")

    _arguments[:] = arguments
    _told.clear()
    _warnings.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("always", StreamevalWarning)
        warnings.showwarning = keep
        yield


def command_line() -> str:
    return shlex.join(["streameval", *_arguments])


def warnings_so_far() -> list[str]:
    return list(_warnings.values())


def transcript() -> list[Message]:
    """All that this command has put on standard error, and the warnings that it will end with."""
    return [*_told, *map(Message, warnings_so_far())]


@contextmanager
def progress(unit: str, verb: str = "read") -> Iterator[Callable[[int], None]]:
    """A running count on standard error, if that is a terminal. It is erased at the end."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn(f"{{task.completed:,}} {unit} {verb}"),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda count: bar.advance(task, count)


def show(description: Description, in_json: bool) -> None:
    if in_json:
        print(json.dumps(as_json.strict(as_json.render(description)), indent=2, allow_nan=False))
    elif text := as_text.render(description):
        print(text)
