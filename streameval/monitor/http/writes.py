"""The routes that change a stream."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from pydantic import TypeAdapter

from streameval.monitor.http import guards
from streameval.monitor.http.reads import Answer
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.payloads import INCIDENT, LABELS, PREDICTIONS, parse
from streameval.monitor.ingest.registry import Registry, require_short
from streameval.monitor.ingest.stream import Stream

Body = Annotated[bytes, Depends(guards.read_body)]


def _body_of(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """A body's OpenAPI schema. FastAPI cannot infer it, as the worker parses the bodies."""
    schema = adapter.json_schema()
    for item in schema.pop("$defs", {}).values():
        schema["items"] = item
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def add_writes(api: APIRouter, registry: Registry, answer: Answer) -> None:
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
        return await answer(lambda: {"stream": name, "existed": registry.drop(name)}, alone=True)
