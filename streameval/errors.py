"""The errors and the warning that streameval raises."""

import inspect
import warnings
from typing import Literal, NamedTuple, TypeAlias

Code: TypeAlias = Literal[
    "other",
    "bad_setting",
    "different_setting",
    "bad_shape",
    "missing_label",
    "missing_number",
    "missing_time",
    "too_precise",
    "bad_weight",
    "bad_mask",
    "bad_truth",
    "bad_key",
    "unknown_class",
    "fractional_class",
    "fractional_label",
    "third_label",
    "positive_kind",
    "mixed_kinds",
    "too_many_groups",
    "not_a_time",
    "time_out_of_range",
    "coarse_time",
    "future_time",
    "overflow",
]


class Problem(NamedTuple):
    """What is wrong, kept apart from the advice so that another interface can give its own."""

    code: Code
    fault: str
    advice: str = ""
    setting: str | None = None
    choices: tuple[object, ...] = ()  # values of the setting that the advice suggests
    separator: str = ": "

    def __str__(self) -> str:
        return f"{self.fault}{self.separator}{self.advice}" if self.advice else self.fault

    def about(self, subject: str) -> "Problem":
        """The same problem, with `subject` put before the fault."""
        return self._replace(fault=f"{subject} {self.fault}")


class StreamevalError(Exception):
    """Base of every error that streameval raises.

    `code` names the kind of fault, and `setting` the argument that it concerns, if any. The
    message is `fault`, which says what is wrong, followed by `advice` for a caller in Python.

    >>> import streameval as se
    >>> try:
    ...     se.Binary(threshold="high")
    ... except se.StreamevalError as error:
    ...     print(error.code, error.setting)
    bad_setting threshold
    """

    def __init__(self, *args: object) -> None:
        first = args[0] if args else ""
        problem = first if isinstance(first, Problem) else Problem("other", str(first))
        super().__init__(*((str(problem),) if first is problem else args))
        self.code, self.fault, self.advice = problem.code, problem.fault, problem.advice
        self.setting, self.choices = problem.setting, problem.choices


class InputError(StreamevalError, ValueError):
    """A batch or a setting was refused. Nothing was changed.

    >>> import streameval as se
    >>> se.Binary().update([0, 1], [0.5])
    Traceback (most recent call last):
    streameval.errors.InputError: y_true has length 2, but y_score has 1
    """


class MergeError(StreamevalError):
    """States differ in their settings, or a shard is repeated, missing or unexpected.

    >>> import streameval as se
    >>> se.Binary() + se.Confusion()
    Traceback (most recent call last):
    streameval.errors.MergeError: cannot merge Binary with Confusion
    """


class StateError(StreamevalError):
    """A saved state is damaged, or comes from a newer release.

    >>> import streameval as se
    >>> se.from_bytes(b"label,score")
    Traceback (most recent call last):
    streameval.errors.StateError: not a streameval state
    """


class StreamevalWarning(UserWarning):
    """The value just read is imprecise, or is NaN since the input cannot support it.

    >>> import streameval as se
    >>> with warnings.catch_warnings(action="error", category=se.StreamevalWarning):
    ...     se.evaluate([0, 1], [-2.0, 0.3]).recall
    Traceback (most recent call last):
    streameval.errors.StreamevalWarning: no threshold was given, and some scores lie outside ...
    """


class RowError(InputError):
    """One value of a batch was refused. The fields let a file reader name its row and column.

    `value` is the refused value as the message shows it, and `fault` is what the message says of
    that value. `problem` is the value, the fault and the advice together.
    """

    def __init__(
        self, argument: str, position: tuple[int, ...], problem: Problem | str, value: str = ""
    ) -> None:
        super().__init__(problem)
        self.argument, self.position, self.value = argument, position, value
        self.problem = f"{value} {problem}" if value else str(problem)
        self.args = argument, position, self.problem

    def __str__(self) -> str:
        position = self.position[0] if len(self.position) == 1 else self.position
        return f"{self.argument} at position {position}: {self.problem}"


class IdConflict(InputError):
    """Queries, sentences or images cannot stand beside others, because of their ids."""


def warn(message: str) -> None:
    """Warn from the caller's own line, however deep in the package the cause was found."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(("streameval.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, StreamevalWarning, stacklevel=level)


class Unsupported(str):
    """Why the input cannot support a figure, and the way on. A plain 0/0 has a plain `str`.

    Such a figure is NaN with this reason, and whatever reads it calls `warn_if_unsupported`.
    """

    __slots__ = ()


def warn_if_unsupported(reason: str | None) -> None:
    """The message names no key, so that Python shows it once for all the figures of one cause."""
    if isinstance(reason, Unsupported):
        warn(f"{reason}. So some figures are undefined")
