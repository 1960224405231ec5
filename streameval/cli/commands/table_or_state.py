"""The input of `threshold` and `compare`, which is a table or a saved state."""

from typing import Any

import streameval
from streameval.cli.delivery import Delivery
from streameval.cli.evaluation import Evaluation
from streameval.cli.jobs import read_all
from streameval.cli.reading import streams
from streameval.cli.request import Request
from streameval.errors import InputError


def open_accumulator(name: str, request: Request, delivery: Delivery) -> Any:
    """The accumulator of a table, or of a saved state."""
    if not streams.is_state(name):
        return read_all(Evaluation(request), [name], 1, delivery.tell)
    return streameval.load(name)


def refuse_table_flags(names: list[str], request: Request) -> None:
    given = [k for k, v in vars(request).items() if v and k not in ("dialect", "max_groups")]
    states = list(map(streams.is_state, names))
    if any(states) and not all(states):  # these would change only the table's side
        given = [name for name in given if name == "threshold"]
    if given and any(states):
        raise InputError(f"--{given[0].replace('_', '-')} is for tables, not for a saved state")
