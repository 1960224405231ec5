"""`streameval monitor`."""

import logging
import os
from pathlib import Path
from typing import Annotated

from streameval.cli.options import Flag, switch
from streameval.extras import needs
from streameval.inputs.settings import read_count


def monitor(
    db: Annotated[Path, Flag("Service", "FILE", "The database. It is made if absent.")],
    port: Annotated[int, Flag("Service", "N", "The port (default: 8321). 0 takes any.")] = 8321,
    host: Annotated[
        str,
        Flag("Service", "ADDRESS", "Beyond this machine, it needs a token (default: 127.0.0.1)."),
    ] = "127.0.0.1",
    config: Annotated[Path | None, Flag("Service", "FILE.toml", "The streams' settings.")] = None,
    drop_old_rows: Annotated[
        bool, switch("Service", "Confirm a shorter retention or horizon that costs stored rows.")
    ] = False,
) -> int:
    """Serve the metrics of live predictions whose labels come late."""
    with needs("monitor"):
        from streameval.monitor.http.server import serve
        from streameval.monitor.http.tokens import Tokens
    logging.basicConfig(format="streameval: %(message)s")
    logging.getLogger("streameval.monitor").setLevel(logging.INFO)
    port = read_count("--port", port, 0, 65_535)
    serve(db, config, host, port, Tokens(os.environ), drop_old_rows)
    return 0
