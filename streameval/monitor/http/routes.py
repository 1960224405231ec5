"""The application: its guards, its routes, and its answers to errors."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import generate_latest
from starlette.requests import ClientDisconnect

import streameval
from streameval.errors import InputError
from streameval.formatting.as_json import strict
from streameval.monitor.http import guards
from streameval.monitor.http.pages import add_pages
from streameval.monitor.http.reads import add_reads
from streameval.monitor.http.writes import add_writes
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.queries.prometheus import StreamsCollector


def create_app(registry: Registry, worker: Executor, token: str | None) -> FastAPI:
    """The application. `worker` has one thread, so no request sees half of another's changes."""

    async def known_host(request: Request) -> None:
        guards.check_host(request, token)

    async def authorised(request: Request) -> None:
        guards.check_token(request, token)

    async def answer(work: Callable[[], Any], media_type: str | None = None) -> Response:
        def respond() -> Response:
            if media_type:
                return Response(work(), headers=guards.HEADERS, media_type=media_type)
            return JSONResponse(strict(work()), headers=guards.HEADERS)

        return await asyncio.wrap_future(worker.submit(respond))

    app = FastAPI(
        title="streameval monitor",
        version=streameval.__version__,
        dependencies=[Depends(known_host)],
        docs_url=None,  # both documentation pages would load scripts from other sites
        redoc_url=None,
    )
    refusals = _handle_errors(app)
    # The dashboard's files hold no data and skip these checks. Behind a proxy, the request for
    # its script can look as if it came from another origin.
    checks = guards.check_origin, authorised, guards.check_parameters
    api = APIRouter(dependencies=[Depends(check) for check in checks])
    add_writes(api, registry, answer)
    add_reads(api, registry, answer)
    add_pages(app, api, registry, answer)

    @api.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """All streams, in the text format of Prometheus."""
        collector = StreamsCollector(registry.streams, dict(refusals))
        return await answer(lambda: generate_latest(collector), "text/plain; version=0.0.4")

    @app.get("/healthz", dependencies=[Depends(guards.check_origin)])
    async def health() -> dict[str, str]:
        """Answers whenever the database is open."""
        return {"status": "ok"}

    app.include_router(api)
    return app


def _handle_errors(app: FastAPI) -> Counter[int]:
    """Turn errors into JSON responses. Returns the running count of refusals by status."""
    refusals: Counter[int] = Counter()

    def refuse(status: int, reason: str) -> Response:
        refusals[int(status)] += 1
        challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
        return JSONResponse({"detail": reason}, status, guards.HEADERS | challenge)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return refuse(getattr(error, "status", HTTPStatus.UNPROCESSABLE_ENTITY), str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_query(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        problem = "there is no such parameter" if first["type"] == "extra_forbidden" else problem
        return refuse(HTTPStatus.UNPROCESSABLE_ENTITY, ": ".join([*first["loc"][1:], problem]))

    @app.exception_handler(ClientDisconnect)
    async def cut_short(_: Request, error: ClientDisconnect) -> Response:
        return refuse(HTTPStatus.BAD_REQUEST, "the body was cut short")

    @app.exception_handler(sqlite3.OperationalError)
    async def storage_failed(_: Request, error: sqlite3.OperationalError) -> Response:
        full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        status = HTTPStatus.INSUFFICIENT_STORAGE if full else HTTPStatus.SERVICE_UNAVAILABLE
        return refuse(status, f"the database failed ({error}): send the request again later")

    return refusals
