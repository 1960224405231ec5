"""The `streameval` command."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def main() -> None:
    gc.disable()  # what the imports make is never garbage, so looking through it only takes time
    from streameval.cli.commands import load_command, run

    with suppress(LookupError, ModuleNotFoundError):  # `run` reports these
        load_command(sys.argv[1])
    gc.freeze()
    gc.enable()
    with _termination_as_interrupt():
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
