"""`streameval show`."""

from pathlib import Path
from typing import Annotated

import streameval
from streameval.cli.delivery import Delivery
from streameval.cli.options import (
    OutputOptions,
    argument,
)


def show(state: Annotated[Path, argument("STATE")], outputs: OutputOptions) -> int:
    """Print the metrics of a saved state."""
    return Delivery([state], outputs).of_accumulator(streameval.load(state))
