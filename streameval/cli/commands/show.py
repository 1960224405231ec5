"""`streameval show`."""

from pathlib import Path
from typing import Annotated

import streameval
from streameval.cli.delivery import Delivery
from streameval.cli.options import (
    OutputOptions,
    argument,
)
from streameval.cli.scale import ScaleOptions


def show(
    state: Annotated[Path, argument("STATE")], scale: ScaleOptions, outputs: OutputOptions
) -> int:
    """Print the metrics of a saved state."""
    return Delivery([state], outputs).of_accumulator(scale.apply(streameval.load(state)))
