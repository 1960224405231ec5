"""Starting and stopping the service."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import uvicorn

from streameval.errors import InputError
from streameval.monitor.app import create_app
from streameval.monitor.guards import LOCAL_NAMES
from streameval.monitor.service import Service
from streameval.monitor.settings import Config

_MOST_CONNECTIONS = 500


def serve(db: Path, config: Path | None, host: str, port: int, token: str | None) -> None:
    if token is None and host not in LOCAL_NAMES:
        raise InputError(f"to listen on {host}, set STREAMEVAL_TOKEN to a long random secret")
    if token is not None and not (token.isascii() and token.isprintable()):
        raise InputError("STREAMEVAL_TOKEN must be printable ASCII")
    with (
        closing(Service(db, Config.load(config) if config else Config())) as service,
        ThreadPoolExecutor(1) as worker,
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as listener,
        suppress(KeyboardInterrupt),
    ):
        # asyncio does this only for the sockets that it makes. Without it, answers wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(
            create_app(service, worker, token),
            log_level="warning",
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=10,
        )
        name = f"[{host}]" if ":" in host else host
        print(f"streameval: serving http://{name}:{listener.getsockname()[1]}/", file=sys.stderr)
        uvicorn.Server(settings).run([listener])
