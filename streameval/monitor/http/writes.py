"""The routes that change a stream."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import TypeAdapter

from streameval.inputs.times import as_datetime
from streameval.monitor.http import guards
from streameval.monitor.http.incident_ids import restored
from streameval.monitor.http.reads import Answer
from streameval.monitor.ingest import alertmanager
from streameval.monitor.ingest.arrivals import Arrivals
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.joining import Correct
from streameval.monitor.ingest.payloads import (
    CLASS_LABELS,
    CLASS_PREDICTIONS,
    FIRINGS,
    INCIDENT,
    LABELS,
    PREDICTIONS,
    parse,
)
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.ingest.registry import Registry, require_short
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.ingest.stream import Stream, keeps_from
from streameval.monitor.settings import Settings

Body = Annotated[bytes, Depends(guards.read_body)]
OnError = Annotated[
    Literal["refuse", "skip"],
    Query(description="Refuse the whole batch for a bad item, or list the item under `rejected`."),
]
Split = Annotated[bool, Query(description="It has no effect.", deprecated=True)]
Firings = Annotated[bool, Query(description='Gives a stream without rows signal = "firings".')]
Correcting = Annotated[
    Correct,
    Query(
        description="A label without a revision replaces a stored label that differs. "
        "With `once`, only if that one was never corrected."
    ),
]


def body_of(*adapters: TypeAdapter[Any]) -> dict[str, Any]:
    """A body's OpenAPI schema. FastAPI cannot infer it, as the worker parses the bodies."""
    schemas = [adapter.json_schema() for adapter in adapters]
    for schema in schemas:
        for item in schema.pop("$defs", {}).values():
            schema["items"] = item
    schema = {"anyOf": schemas} if schemas[1:] else schemas[0]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _arrivals(settings: Settings, body: bytes, rejections: Rejections) -> Arrivals:
    if settings.signal == "firings":
        return Arrivals.of_firings(FIRINGS.parse(body, rejections), settings, rejections)
    if settings.classes:
        items = CLASS_PREDICTIONS.parse(body, rejections, settings.class_numbers)
        return Arrivals.of_classes(items, settings, rejections)
    return Arrivals(PREDICTIONS.parse(body, rejections), settings, rejections)


def _outcome(counts: dict[str, int], valid: int, rejections: Rejections) -> dict[str, Any]:
    counted = len(rejections.of_valid) + counts["accepted"] + counts.get("expired", 0)
    ignored = {"ignored": valid - counted}
    return counts | ignored | ({"rejected": rejections.listed()} if rejections.skip else {})


def add_writes(api: APIRouter, registry: Registry, answer: Answer) -> None:
    async def change(name: str, apply: Callable[[Stream], dict[str, Any]]) -> Response:
        return await answer(lambda: registry.change(name, apply))

    rows = body_of(PREDICTIONS.adapter, CLASS_PREDICTIONS.adapter, FIRINGS.adapter)
    labels = body_of(LABELS.adapter, CLASS_LABELS.adapter)

    @api.post("/v1/streams/{name}/predictions", openapi_extra=rows)
    async def add_predictions(name: str, body: Body, on_error: OnError = "refuse") -> Response:
        """Store a batch of predictions, or of firings. One that came before is ignored."""

        def add(stream: Stream) -> dict[str, Any]:
            arrivals = _arrivals(stream.settings, body, Rejections(on_error == "skip"))
            return _outcome(stream.add_arrivals(arrivals), len(arrivals.ids), arrivals.rejections)

        return await change(name, add)

    @api.post("/v1/streams/{name}/labels", openapi_extra=labels)
    async def add_labels(
        name: str, body: Body, on_error: OnError = "refuse", correct: Correcting = False
    ) -> Response:
        """Store a batch of labels. The highest revision wins; the default is 0."""

        def add(stream: Stream) -> dict[str, Any]:
            rejections = Rejections(on_error == "skip")
            classes = stream.settings.class_numbers
            batch: list[Any] = (CLASS_LABELS if classes else LABELS).parse(
                body, rejections, classes
            )
            return _outcome(stream.add_labels(batch, rejections, correct), len(batch), rejections)

        return await change(name, add)

    @api.post("/v1/streams/{name}/history", openapi_extra=rows)
    async def add_history(
        name: str, body: Body, split: Split = False, firings: Firings = False
    ) -> Response:
        """Store rows from files, in any order, with their labels, as `streameval send` does."""

        def add() -> dict[str, Any]:
            arrivals = _arrivals(registry.settings(name, firings), body, Rejections(skip=True))
            counts = {"accepted": 0, "labels": 0}
            if arrivals.ids:  # an empty batch only asks about the stream, and creates none
                counts = registry.change(name, lambda stream: stream.add_history(arrivals))
            # A sender needs these facts, and its token may not allow it to read.
            settings, stream = arrivals.settings.written(), registry.streams.get(name)
            keys = "signal", "truth", "classes", "step", "horizon", "retention", "timezone"
            about = {key: settings[key] for key in keys}
            progress = stream.progress if stream else Progress()
            about["mark"] = None if progress.watermark is None else as_datetime(progress.watermark)
            about["keeps_from"] = as_datetime(keeps_from(arrivals.settings, progress))
            about["waiting_labels"] = progress.waiting_labels
            return _outcome(counts, len(arrivals.ids), arrivals.rejections) | about

        return await answer(add)

    @api.post("/v1/streams/{name}/alertmanager")
    async def add_alerts(name: str, body: Body) -> Response:
        """Store the alerts of one notification of Alertmanager's webhook as firings."""

        def add(stream: Stream) -> dict[str, Any]:
            notification = alertmanager.read_notification(body)
            arrivals = alertmanager.arrivals_of(notification, registry.settings(name, firings=True))
            counts = stream.add_arrivals(arrivals)
            alertmanager.log_losses(name, notification, arrivals.rejections)
            return _outcome(counts, len(arrivals.ids), arrivals.rejections)

        return await change(name, add)

    @api.put("/v1/streams/{name}/incidents/{id:path}", openapi_extra=body_of(INCIDENT))
    async def put_incident(name: str, id: str, body: Body) -> Response:
        """File or amend an incident. Omit `end` while it is open, and `source` for all sources."""

        def put() -> dict[str, Any]:
            own = restored(id, known.incidents if (known := registry.streams.get(name)) else ())
            require_short("an incident's id", own)
            span = Span.read(parse(INCIDENT, body), registry.settings(name).zone)
            changed = registry.change(name, lambda stream: stream.set_incident(own, span))
            return {"id": own} | span.written() | {"changed": changed}

        return await answer(put)

    @api.delete("/v1/streams/{name}/incidents/{id:path}")
    async def withdraw_incident(name: str, id: str) -> Response:
        """Withdraw an incident. Doing so again changes nothing."""

        def withdraw() -> dict[str, Any]:
            stream = registry.stream(name)
            own = restored(id, stream.incidents)
            return {"id": own, "existed": stream.set_incident(own, None)}

        return await answer(withdraw)

    @api.delete("/v1/streams/{name}")
    async def drop_stream(name: str) -> Response:
        """Delete a stream and all its data for good, and free its disk space."""
        return await answer(lambda: {"stream": name, "existed": registry.drop(name)}, alone=True)
