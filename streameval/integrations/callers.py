"""What a framework knows and does not pass to a metric, read from the calls in progress."""

import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any


def frames_of(package: str) -> Iterator[FrameType]:
    """The calls in progress that run the package's code, innermost first."""
    return (frame for frame in _frames() if _package_of(frame) == package)


def method_call(package: str, owner: type) -> dict[str, Any] | None:
    """The variables of the innermost running method of the package's class `owner`, if any."""
    calls = (frame.f_locals for frame in frames_of(package))
    return next((dict(call) for call in calls if isinstance(call.get("self"), owner)), None)


def is_called_by(package: str) -> bool:
    """False if a user's function stands in between, since that may have changed the arguments."""
    callers = (name for name in map(_package_of, _frames()) if name != "streameval")
    return next(callers, None) == package


def _frames() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))  # noqa: SLF001


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
