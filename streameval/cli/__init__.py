"""The `streameval` command."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streameval.extras import needs


def main() -> None:
    gc.disable()  # what the imports make is never garbage, so looking through it only takes time
    try:
        with needs("cli"):
            from streameval.cli.commands import run
    except ModuleNotFoundError as error:
        print(f"streameval: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()
        gc.enable()
    with without_pandas(), _termination_as_interrupt():
        sys.exit(run(sys.argv[1:]))


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """SIGTERM unwinds the stack as Ctrl-C does, so that temporary files and workers are removed.

    The signal then ends the process, as its sender expects. A second one ends it at once.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        for number in received:
            signal.raise_signal(number)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


@contextmanager
def without_pandas() -> Iterator[None]:
    """Arrow and DuckDB import pandas if they can, which takes longer than a small file does."""
    finder: Any = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
