"""`streameval merge`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import streameval
from streameval.cli import output
from streameval.cli.delivery import Delivery, check_paths
from streameval.cli.options import (
    Compress,
    OutputOptions,
    argument,
    option,
)
from streameval.cli.scale import ScaleOptions
from streameval.errors import InputError
from streameval.inputs.labels import listing


def merge(
    states: Annotated[list[Path], argument("STATE...")],
    *,
    out: Annotated[
        Path | None, option("Output", "STATE", "Save the merged state.", "--output", "-o")
    ] = None,
    compress: Compress = False,
    expect: Annotated[
        int | None, option("Shards", "N", "Fail unless there are N distinct shards.")
    ] = None,
    expect_shard: Annotated[
        list[str] | None,
        option("Shards", "NAME", "Fail unless these are the shards. Repeat for each."),
    ] = None,
    scale: ScaleOptions,
    outputs: OutputOptions,
) -> int:
    """Merge saved states. A named shard that is repeated counts once."""
    if expect is not None and expect_shard:
        raise InputError("pass --expect or --expect-shard, not both")
    if compress and not out:
        raise InputError("--compress is about the saved state, so it needs -o")
    if absent := [str(path) for path in states if not path.exists()]:
        raise InputError(f"no such file: {listing(absent, 20)}")
    delivery = Delivery(states, outputs)
    check_paths([], outputs.plot, outputs.html, out)
    with output.progress("states") as advance:

        def counted() -> Iterator[Path]:
            for path in states:
                yield path
                advance(1)

        total = scale.apply(streameval.merge(counted(), expect=expect_shard or expect))
    if out:
        total.save(out, compress=compress)
    return delivery.of_accumulator(total)
