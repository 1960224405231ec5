"""Starting and stopping the server."""

import signal
import socket
import sys
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import uvicorn

from streameval.errors import InputError
from streameval.monitor import limits
from streameval.monitor.http.connections import TimedConnection
from streameval.monitor.http.guards import LOCAL_NAMES
from streameval.monitor.http.routes import create_app
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config


def create_server(registry: Registry, worker: Executor, token: str | None) -> uvicorn.Server:
    """The HTTP server, not yet listening."""
    settings = uvicorn.Config(
        create_app(registry, worker, token),
        http=TimedConnection,
        log_level="warning",
        limit_concurrency=limits.CONNECTIONS,
        timeout_graceful_shutdown=5,  # Docker kills a process 10 s after asking it to stop
    )
    return uvicorn.Server(settings)


def serve(db: Path, config: Path | None, host: str, port: int, token: str | None) -> None:
    if token is None and host not in LOCAL_NAMES:
        raise InputError(f"to listen on {host}, set STREAMEVAL_TOKEN to a long random secret")
    if token is not None and not (token.isascii() and token.isprintable()):
        raise InputError("STREAMEVAL_TOKEN must be printable ASCII")
    with (
        closing(Registry(db, Config.load(config) if config else Config())) as registry,
        ThreadPoolExecutor(1) as worker,
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as listener,
    ):
        # Without this, answers wait 40 ms. asyncio sets it only on sockets that it creates.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = create_server(registry, worker, token)
        # After its shutdown, uvicorn raises the signal again for the previous handler. The
        # default handler would end the process before the database is closed.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        name = f"[{host}]" if ":" in host else host
        print(f"streameval: serving http://{name}:{listener.getsockname()[1]}/", file=sys.stderr)
        server.run([listener])
