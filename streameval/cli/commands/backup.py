"""`streameval backup`."""

from pathlib import Path
from typing import Annotated

from streameval.cli import output
from streameval.cli.options import argument
from streameval.inputs.labels import listing
from streameval.monitor.storage.files import back_up
from streameval.phrases import counted


def backup(db: Annotated[Path, argument("DB")], copy: Annotated[Path, argument("COPY")]) -> int:
    """Copy the monitor's database DB to the new file COPY, even while it runs.

    To restore, start a monitor on the copy.
    """
    streams = back_up(db, copy)
    names = f": {listing(streams)}" if streams else ""
    output.tell(f"wrote {copy}, with {counted(len(streams), 'stream')}{names}")
    return 0
