"""The HTTP routes."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import generate_latest
from pydantic import TypeAdapter
from starlette.requests import ClientDisconnect

import streameval
from streameval.errors import InputError
from streameval.formatting.as_json import strict
from streameval.monitor.http import guards
from streameval.monitor.http.parameters import MetricsQuery, PeriodQuery, StateQuery, ThresholdQuery
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.payloads import INCIDENT, LABELS, PREDICTIONS, parse
from streameval.monitor.ingest.registry import Registry, require_short
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries import dashboard, responses
from streameval.monitor.queries.prometheus import StreamsCollector

Body = Annotated[bytes, Depends(guards.read_body)]
Answer = Callable[..., Awaitable[Response]]

_STATIC = {
    "/": ("dashboard.html", "text/html"),
    "/dashboard.css": ("dashboard.css", "text/css"),
    "/dashboard.js": ("dashboard.js", "text/javascript"),
    "/charts.js": ("charts.js", "text/javascript"),
}


def _body_of(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """A body's OpenAPI schema. FastAPI cannot infer it, as the worker parses the bodies."""
    schema = adapter.json_schema()
    for item in schema.pop("$defs", {}).values():
        schema["items"] = item
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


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
    _add_writes(api, registry, answer)
    _add_reads(api, registry, answer)

    @api.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """All streams, in the text format of Prometheus."""
        collector = StreamsCollector(registry.streams, dict(refusals))
        return await answer(lambda: generate_latest(collector), "text/plain; version=0.0.4")

    @app.get("/healthz", dependencies=[Depends(guards.check_origin)])
    async def health() -> dict[str, str]:
        """Answers whenever the database is open."""
        return {"status": "ok"}

    async def static(request: Request) -> Response:
        name, media_type = _STATIC[request.scope["route"].path]
        content = files("streameval.monitor.http").joinpath("static", name).read_bytes()
        return Response(content, headers=guards.HEADERS, media_type=media_type)

    for path in _STATIC:
        app.get(path, include_in_schema=False)(static)
    app.include_router(api)
    return app


def _add_writes(api: APIRouter, registry: Registry, answer: Answer) -> None:
    def add_batch(
        name: str, body: bytes, kind: TypeAdapter[Any], add: Callable[..., dict[str, int]]
    ) -> dict[str, int]:
        batch = parse(kind, body)
        counts = registry.change(name, lambda stream: add(stream, batch))
        return counts | {"ignored": len(batch) - counts["accepted"]}

    @api.post("/v1/streams/{name}/predictions", openapi_extra=_body_of(PREDICTIONS))
    async def add_predictions(name: str, body: Body) -> Response:
        """Store a batch of predictions, all or none. A prediction that came before is ignored."""
        return await answer(lambda: add_batch(name, body, PREDICTIONS, Stream.add_predictions))

    @api.post("/v1/streams/{name}/labels", openapi_extra=_body_of(LABELS))
    async def add_labels(name: str, body: Body) -> Response:
        """Store a batch of labels, all or none. The highest revision wins; the default is 0."""
        return await answer(lambda: add_batch(name, body, LABELS, Stream.add_labels))

    @api.put("/v1/streams/{name}/incidents/{id:path}", openapi_extra=_body_of(INCIDENT))
    async def put_incident(name: str, id: str, body: Body) -> Response:
        """File or amend an incident. Omit `end` while it is open, and `source` for all sources."""

        def put() -> dict[str, Any]:
            require_short("an incident's id", id)
            span = Span.read(parse(INCIDENT, body))
            registry.change(name, lambda stream: stream.set_incident(id, span))
            return {"id": id} | span.written()

        return await answer(put)

    @api.delete("/v1/streams/{name}/incidents/{id:path}")
    async def withdraw_incident(name: str, id: str) -> Response:
        """Withdraw an incident. Doing so again changes nothing."""

        def withdraw() -> dict[str, Any]:
            stream = registry.stream(name)
            existed = id in stream.incidents
            stream.set_incident(id, None)
            return {"id": id, "existed": existed}

        return await answer(withdraw)

    @api.delete("/v1/streams/{name}")
    async def drop_stream(name: str) -> Response:
        """Delete a stream and all its data for good, and free its disk space."""
        return await answer(lambda: {"stream": name, "existed": registry.drop(name)})


def _add_reads(api: APIRouter, registry: Registry, answer: Answer) -> None:
    @api.get("/v1/streams")
    async def streams() -> Response:
        """Each stream's settings and totals."""
        known = registry.streams
        return await answer(lambda: [responses.status(known[name]) for name in sorted(known)])

    @api.get("/v1/streams/{name}/incidents")
    async def incidents(name: str, source: str | None = None) -> Response:
        """The stream's incidents within the retention, oldest first, or those of one source."""

        def listed() -> list[dict[str, Any]]:
            spans = sorted(registry.stream(name).incidents.items(), key=lambda named: named[1])
            wanted = [pair for pair in spans if not source or pair[1].source in ("", source)]
            return [{"id": id} | span.written() for id, span in wanted]

        return await answer(listed)

    @api.get("/v1/streams/{name}/metrics")
    async def metrics(name: str, query: Annotated[MetricsQuery, Query()]) -> Response:
        """The metrics of the alarms as they fired, and under `what_if` at a single threshold."""
        return await answer(
            lambda: responses.metrics(
                query.period(registry.stream(name)), query.by, query.threshold
            )
        )

    @api.get("/v1/streams/{name}/threshold")
    async def threshold(name: str, query: Annotated[ThresholdQuery, Query()]) -> Response:
        """The best threshold for a recall floor or a false-alarm budget, and its figures."""
        return await answer(
            lambda: responses.threshold(query.period(registry.stream(name)), *query.goals)
        )

    @api.get("/v1/streams/{name}/state", response_class=Response)
    async def state(name: str, query: Annotated[StateQuery, Query()]) -> Response:
        """The labelled rows as a saved `Binary`."""
        return await answer(
            lambda: responses.state(query.period(registry.stream(name)), query.threshold),
            "application/octet-stream",
        )

    @api.get("/dashboard/{name}", include_in_schema=False)
    async def dashboard_data(name: str, query: Annotated[PeriodQuery, Query()]) -> Response:
        return await answer(lambda: dashboard.data(query.period(registry.stream(name))))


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
