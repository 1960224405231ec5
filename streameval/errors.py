"""The errors and the warning that streameval raises."""

import sys
import warnings
from types import FrameType


class StreamevalError(Exception):
    """Base of every error that streameval raises."""


class InputError(StreamevalError, ValueError):
    """A batch or a setting was refused. Nothing was changed."""


class MergeError(StreamevalError):
    """States differ in their settings, or a shard is repeated, missing or unexpected."""


class StateError(StreamevalError):
    """A saved state is damaged, or comes from a newer release."""


class StreamevalWarning(UserWarning):
    """The value just read may not mean what it seems to."""


class RowError(InputError):
    """One value of a batch was refused. The fields let a file reader name its row and column."""

    def __init__(self, argument: str, position: tuple[int, ...], problem: str) -> None:
        super().__init__(argument, position, problem)
        self.argument, self.position, self.problem = argument, position, problem

    def __str__(self) -> str:
        position = self.position[0] if len(self.position) == 1 else self.position
        return f"{self.argument} at position {position}: {self.problem}"


def warn(message: str) -> None:
    """Warn from the caller's own line, however deep in the package the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(("streameval.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, StreamevalWarning, stacklevel=level)
