"""`streameval show`."""

import re
from pathlib import Path
from typing import Annotated

import streameval
from streameval.cli.delivery import Delivery
from streameval.cli.options import (
    OutputOptions,
    argument,
)
from streameval.cli.scale import ScaleOptions
from streameval.errors import warn
from streameval.formatting import spell


def show(
    state: Annotated[Path, argument("STATE")], scale: ScaleOptions, outputs: OutputOptions
) -> int:
    """Print the metrics of a saved state."""
    delivery, total = Delivery([state], outputs), scale.apply(streameval.load(state))
    if gaps := _gaps_between(total.shards):
        warn(f"this state may be partial: its shards' numbering lacks {spell.names(gaps, 20)}")
    return delivery.of_accumulator(total)


def _gaps_between(shards: frozenset[str]) -> list[str]:
    """A state keeps its shards' names and not how many were expected, so only inner gaps show.

    Numbers of which most are absent, such as dates, are not taken for a numbering.
    """
    found = [re.fullmatch(r"(.*?)([0-9]{1,9})([^0-9]*)", name) for name in shards]
    numbered = [match for match in found if match]
    if len(numbered) < len(shards) or len({(match[1], match[3]) for match in numbered}) != 1:
        return []
    numbers = {int(match[2]) for match in numbered}
    if max(numbers) > 2 * len(numbers):
        return []
    start, digits, end = min(numbered, key=lambda match: int(match[2])).groups()
    absent = sorted(set(range(min(numbers), max(numbers))) - numbers)
    return [f"{start}{number:0{len(digits)}}{end}" for number in absent]
