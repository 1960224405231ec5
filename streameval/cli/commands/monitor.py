"""`streameval monitor`."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from streameval.extras import needs
from streameval.inputs.settings import read_count


def monitor(
    db: Annotated[Path, typer.Option(metavar="FILE", help="The database. It is made if absent.")],
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free port.")] = 8321,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Beyond this machine, it needs a token."),
    ] = "127.0.0.1",
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="The settings of the streams.")
    ] = None,
) -> int:
    """Serve the metrics of live predictions whose labels come late."""
    with needs("monitor"):
        from streameval.monitor.http.server import serve
        from streameval.monitor.http.tokens import Tokens
    logging.basicConfig(format="streameval: %(message)s")
    logging.getLogger("streameval.monitor").setLevel(logging.INFO)
    serve(db, config, host, read_count("--port", port, 0, 65_535), Tokens(os.environ))
    return 0
