"""`streameval merge`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from streameval.accumulators.merging import merge_shards
from streameval.cli import output
from streameval.cli.delivery import Delivery, check_paths
from streameval.cli.options import Compress, Flag, OutputOptions, argument, switch
from streameval.cli.scale import ScaleOptions
from streameval.errors import InputError
from streameval.inputs.labels import listing


def merge(
    states: Annotated[list[Path], argument("STATE...")],
    *,
    out: Annotated[
        Path | None, Flag("Output", "STATE", "Save the merged state.", ["--output", "-o"])
    ] = None,
    compress: Compress = False,
    expect: Annotated[
        int | None, Flag("Shards", "N", "Fail unless there are N distinct shards.")
    ] = None,
    expect_shard: Annotated[
        list[str] | None,
        Flag("Shards", "NAME", "Fail unless these are the shards. Repeat for each."),
    ] = None,
    allow_missing: Annotated[
        bool, switch("Shards", "Merge the shards there are, and name the rest.")
    ] = False,
    scale: ScaleOptions,
    outputs: OutputOptions,
) -> int:
    """Merge saved states. A file or a named shard that is repeated counts once."""
    if expect is not None and expect_shard:
        raise InputError("pass --expect or --expect-shard, not both")
    if compress and not out:
        raise InputError("--compress is about the saved state, so it needs -o")
    if allow_missing and expect is None and not expect_shard:
        raise InputError(
            "--allow-missing needs --expect or --expect-shard, to know what is missing"
        )
    present, absent = [p for p in states if p.exists()], [str(p) for p in states if not p.exists()]
    if absent and not (allow_missing and present):
        raise InputError(f"no such file: {listing(absent, 20)}")
    delivery = Delivery(present, outputs)
    check_paths([], outputs.plot, outputs.html, out)
    with output.progress("states") as advance:

        def counted() -> Iterator[Path]:
            for path in present:
                yield path
                advance(1)

        total, missing = merge_shards(
            counted(), expect_shard or expect, allow_missing=allow_missing
        )
    total = scale.apply(total)
    if absent:
        output.tell(f"warning: no such file: {listing(absent, 20)}")
    if missing:
        output.tell(f"warning: the result is partial: {missing.message}")
    if out:
        total.save(out, compress=compress)
    number, names = (missing.number, missing.names) if missing else (0, [])
    facts = {"missing": {"count": number, "shards": names, "files": absent}}
    return delivery.of_accumulator(total, facts=facts if allow_missing else None)
