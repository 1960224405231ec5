"""Starting and stopping the server."""

import gc
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import uvicorn

from streameval.errors import InputError
from streameval.monitor import limits
from streameval.monitor.http.connections import TimedConnection
from streameval.monitor.http.guards import LOCAL_NAMES
from streameval.monitor.http.log import LOGGER
from streameval.monitor.http.routes import create_app
from streameval.monitor.http.threads import Threads
from streameval.monitor.http.tokens import FULL, Tokens
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config

# The writer gives up Python's global lock at each row that it stores. During a read it then waits
# this long to get the lock back, so at the default of 5 ms a batch would take seconds.
_SWITCH_SECONDS = 0.0001


def create_server(threads: Threads, tokens: Tokens) -> uvicorn.Server:
    """The HTTP server, not yet listening."""
    settings = uvicorn.Config(
        create_app(threads, tokens),
        http=TimedConnection,
        log_level="warning",
        limit_concurrency=limits.CONNECTIONS,
        timeout_graceful_shutdown=5,  # Docker kills a process 10 s after asking it to stop
    )
    return uvicorn.Server(settings)


def serve(
    db: Path, config: Path | None, host: str, port: int, tokens: Tokens, drop_old_rows: bool
) -> None:
    if not tokens and host not in LOCAL_NAMES:
        raise InputError(f"to listen on {host}, set {FULL} to a long random secret")
    with (
        closing(
            Registry(db, Config.load(config) if config else Config(), drop_old_rows)
        ) as registry,
        closing(Threads(registry)) as threads,
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as listener,
    ):
        # Without this, answers wait 40 ms. asyncio sets it only on sockets that it creates.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = create_server(threads, tokens)
        # After its shutdown, uvicorn raises the signal again for the previous handler. The
        # default handler would end the process before the database is closed.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        name = f"[{host}]" if ":" in host else host
        LOGGER.info("serving http://%s:%d/", name, listener.getsockname()[1])
        # A full garbage collection would stop all requests to visit each origin and incident.
        gc.freeze()
        sys.setswitchinterval(_SWITCH_SECONDS)
        server.run([listener])
