"""The application: its guards, its routes, and its answers to errors."""

import sqlite3
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

import streameval
from streameval.errors import InputError
from streameval.monitor.http import guards
from streameval.monitor.http.log import Log
from streameval.monitor.http.pages import add_pages
from streameval.monitor.http.reads import add_reads
from streameval.monitor.http.rows import add_rows
from streameval.monitor.http.threads import Threads
from streameval.monitor.http.tokens import Tokens
from streameval.monitor.http.writes import add_writes
from streameval.monitor.queries.prometheus import Scrape


def create_app(threads: Threads, tokens: Tokens) -> FastAPI:
    log = Log(tokens)

    async def local_or_with_tokens(request: Request) -> None:
        guards.check_proxy(request, bool(tokens))
        guards.check_host(request, bool(tokens))

    async def authorised(request: Request) -> None:
        tokens.check(request)

    async def deletions_logged(request: Request) -> AsyncIterator[None]:
        yield  # a refusal is raised here
        if request.method == "DELETE":
            log.deleted(request)

    app = FastAPI(
        title="streameval monitor",
        version=streameval.__version__,
        dependencies=[Depends(local_or_with_tokens)],
        docs_url=None,  # both documentation pages would load scripts from other sites
        redoc_url=None,
    )
    _handle_errors(app, log)
    # The dashboard's files hold no data and skip these checks. Behind a proxy, the request for
    # its script can look as if it came from another origin.
    checks = guards.check_origin, authorised, guards.check_parameters
    api = APIRouter(
        dependencies=[*map(Depends, checks), Depends(deletions_logged, scope="function")]
    )
    add_writes(api, threads.registry, threads.answer)
    add_reads(api, threads)
    add_rows(api, threads, log)
    add_pages(app, api, threads.read)

    @api.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """All streams, in the text format of Prometheus."""
        refusals = dict(log.refusals)
        scrape = await threads.read_all(lambda streams: Scrape(streams, refusals))
        return StreamingResponse(scrape.text(), 200, guards.HEADERS, "text/plain; version=0.0.4")

    @app.get("/healthz", dependencies=[Depends(guards.check_origin)])
    async def health() -> dict[str, str]:
        """Answers whenever the database is open."""
        return {"status": "ok"}

    app.include_router(api)
    return app


def _handle_errors(app: FastAPI, log: Log) -> None:
    """Turn errors into JSON responses, and log them."""

    def refuse(
        request: Request, status: int, reason: str, headers: Mapping[str, str] | None = None
    ) -> Response:
        log.refused(request, int(status), reason)
        if status == HTTPStatus.UNAUTHORIZED:
            headers = {"WWW-Authenticate": "Bearer"}
        return JSONResponse({"detail": reason}, status, {**guards.HEADERS, **(headers or {})})

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        return refuse(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> Response:
        status = getattr(error, "status", HTTPStatus.UNPROCESSABLE_ENTITY)
        return refuse(request, status, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        problem = "there is no such parameter" if first["type"] == "extra_forbidden" else problem
        reason = ": ".join([*first["loc"][1:], problem])
        return refuse(request, HTTPStatus.UNPROCESSABLE_ENTITY, reason)

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return refuse(request, HTTPStatus.BAD_REQUEST, "the body was cut short")

    @app.exception_handler(sqlite3.OperationalError)
    async def storage_failed(request: Request, error: sqlite3.OperationalError) -> Response:
        full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
        status = HTTPStatus.INSUFFICIENT_STORAGE if full else HTTPStatus.SERVICE_UNAVAILABLE
        reason = f"the database failed ({error}): send the request again later"
        return refuse(request, status, reason)
