"""The input of `threshold` and `compare`, which is a table or a saved state."""

import streameval
from streameval.accumulators.base import Accumulator
from streameval.cli.delivery import Delivery
from streameval.cli.evaluation import Evaluation
from streameval.cli.jobs import read_all
from streameval.cli.reading import streams
from streameval.cli.request import Request
from streameval.cli.scale import ScaleOptions, declared
from streameval.errors import InputError


def open_accumulators(names: list[str], request: Request, delivery: Delivery) -> list[Accumulator]:
    """The accumulator of each table or saved state."""
    refuse_table_flags(names, request)
    if all(map(streams.is_state, names)):
        scale = ScaleOptions(list(request.threshold or ()), bool(request.task.from_logits))
        return [scale.apply(streameval.load(name)) for name in names]
    return [
        streameval.load(name) if streams.is_state(name) else _read(name, request, delivery)
        for name in names
    ]


def _read(name: str, request: Request, delivery: Delivery) -> Accumulator:
    read_all(evaluation := Evaluation(request), [name], 1, delivery.tell)
    delivery.name_columns(request.columns)
    return declared(evaluation.finish(), request.task.from_logits)


def refuse_table_flags(names: list[str], request: Request) -> None:
    """A saved state has its own settings, so it would silently ignore the flags for tables."""
    flags = vars(request.task) | {"threshold": request.threshold, "by": request.by}
    flags["drop_missing"] = request.file_options.drop_missing
    given = [flag for flag, value in flags.items() if value]
    states = list(map(streams.is_state, names))
    if all(states):
        given = [name for name in given if name not in ("threshold", "from_logits")]
    else:
        # The table needs its flags, but a threshold would then hold on its side alone.
        given = [name for name in given if name == "threshold"]
    if given and any(states):
        raise InputError(f"--{given[0].replace('_', '-')} is for tables, not for a saved state")
