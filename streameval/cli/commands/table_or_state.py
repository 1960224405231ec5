"""The input of `threshold` and `compare`, which is a table or a saved state."""

import streameval
from streameval.accumulators.base import Accumulator
from streameval.cli.delivery import Delivery
from streameval.cli.evaluation import Evaluation
from streameval.cli.jobs import read_all
from streameval.cli.reading import streams
from streameval.cli.request import Request
from streameval.errors import InputError


def open_accumulator(name: str, request: Request, delivery: Delivery) -> Accumulator:
    """The accumulator of a table, or of a saved state."""
    if streams.is_state(name):
        state: Accumulator = streameval.load(name)
        return state
    read_all(evaluation := Evaluation(request), [name], 1, delivery.tell)
    return evaluation.finish()


def refuse_table_flags(names: list[str], request: Request) -> None:
    """A saved state has its own settings, so it would silently ignore the flags for tables."""
    flags = vars(request.task) | {"threshold": request.threshold, "by": request.by}
    flags["drop_missing"] = request.file_options.drop_missing
    given = [flag for flag, value in flags.items() if value]
    states = list(map(streams.is_state, names))
    if not all(states):
        # The table needs its flags, but a threshold would then hold on its side alone.
        given = [name for name in given if name == "threshold"]
    if given and any(states):
        raise InputError(f"--{given[0].replace('_', '-')} is for tables, not for a saved state")
