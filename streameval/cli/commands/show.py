"""`streameval show`."""

from pathlib import Path
from typing import Annotated

import streameval
from streameval.accumulators.merging import gaps_in_numbering
from streameval.cli.delivery import Delivery
from streameval.cli.options import OutputOptions, argument
from streameval.cli.scale import ScaleOptions
from streameval.errors import warn
from streameval.formatting import spell


def show(
    state: Annotated[Path, argument("STATE")], scale: ScaleOptions, outputs: OutputOptions
) -> int:
    """Print the metrics of a saved state."""
    delivery, total = Delivery([state], outputs), scale.apply(streameval.load(state))
    if gaps := gaps_in_numbering(total.shards):
        warn(f"this state may be partial: its shards' numbering lacks {spell.names(gaps, 20)}")
    return delivery.of_accumulator(total)
