"""`streameval show`."""

from pathlib import Path
from typing import Annotated

import typer

import streameval
from streameval.cli import options
from streameval.cli.delivery import Delivery


def show(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A saved state.")],
    require: options.Require = None,
    min_count: options.MinCount = None,
    plot: options.Plot = None,
    html: options.Html = None,
    as_json: options.AsJson = False,
) -> int:
    """Print the metrics of a saved state."""
    delivery = Delivery([state], plot, html, require, min_count)
    return delivery.of_accumulator(streameval.load(state), as_json)
