"""The input of `threshold` and `compare`, which is a table or a saved state."""

import streameval
from streameval.accumulators.base import Accumulator
from streameval.cli.delivery import Delivery
from streameval.cli.feeding.evaluation import evaluate_tables
from streameval.cli.feeding.request import Request
from streameval.cli.reading.paths import is_state
from streameval.errors import InputError


def open_accumulators(
    sources: list[list[str]], request: Request, delivery: Delivery
) -> list[Accumulator]:
    """The accumulator of each source, which is the files of a table or one saved state."""
    if all(map(_is_state, sources)):
        return [request.scale.apply(streameval.load(name)) for (name,) in sources]
    delivery.name_columns(request.columns_as_given)
    return [
        streameval.load(files[0]) if _is_state(files) else evaluate_tables(request, files)[0]
        for files in sources
    ]


def _is_state(files: list[str]) -> bool:
    return len(files) == 1 and is_state(files[0])


def refuse_table_flags(sources: list[list[str]], request: Request) -> None:
    """A saved state has its own settings, so it would silently ignore the flags for tables."""
    flags = vars(request.task) | {"threshold": request.threshold, "by": request.by}
    flags |= {name: getattr(request.file_options, name) for name in ("drop_missing", "where")}
    given = [
        flag
        for flag, value in flags.items()
        if value not in (None, False, []) or type(value) is float
    ]
    states = list(map(_is_state, sources))
    if all(states):
        given = [name for name in given if name not in ("threshold", "from_logits")]
    else:
        # The table needs its flags, but a threshold would then hold on its side alone.
        given = [name for name in given if name == "threshold"]
    if given and any(states):
        raise InputError(f"--{given[0].replace('_', '-')} is for tables, not for a saved state")
