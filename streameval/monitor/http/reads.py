"""The routes that read a stream."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from streameval.monitor.http.parameters import (
    CompareQuery,
    DriftQuery,
    MetricsQuery,
    SeriesQuery,
    StateQuery,
    ThresholdQuery,
)
from streameval.monitor.http.threads import Threads
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries import comparison, responses, series
from streameval.monitor.queries.changes.drift import Drift
from streameval.monitor.queries.classes.answers import class_metrics, require_no_classes
from streameval.monitor.queries.saved_state import saved_state

Answer = Callable[..., Awaitable[Response]]


def add_reads(api: APIRouter, threads: Threads) -> None:
    read = threads.read

    @api.get("/v1/streams")
    async def streams() -> Response:
        """Each stream's settings and totals."""
        known = threads.registry.streams
        return await threads.answer(
            lambda: [responses.status(known[name]) for name in sorted(known)]
        )

    @api.get("/v1/streams/{name}/incidents")
    async def incidents(name: str, source: str | None = None) -> Response:
        """The stream's incidents within the retention, oldest first, or those of one source."""

        def listed(stream: Stream) -> list[dict[str, Any]]:
            spans = sorted(stream.incidents.items(), key=lambda named: named[1])
            wanted = [pair for pair in spans if not source or pair[1].source in ("", source)]
            return [{"id": id} | span.written() for id, span in wanted]

        return await read(name, listed)

    @api.get("/v1/streams/{name}/metrics")
    async def metrics(name: str, query: Annotated[MetricsQuery, Query()]) -> Response:
        """The metrics of the alarms as they fired, and under `what_if` at a single threshold."""

        def answer(stream: Stream) -> dict[str, Any]:
            period, by, keys = query.period(stream), query.by, query.key_names(stream)
            if query.threshold is not None:
                require_no_classes(stream, "threshold")
            if stream.settings.classes:
                return class_metrics(period, by, keys)
            return responses.metrics(period, by, query.threshold, keys)

        return await read(name, answer)

    @api.get("/v1/streams/{name}/series")
    async def over_time(name: str, query: Annotated[SeriesQuery, Query()]) -> Response:
        """The metrics of the alarms as they fired, for each step of time."""
        return await read(
            name,
            lambda stream: series.series(
                query.period(stream),
                query.calendar_step,
                query.zone(stream),
                query.key_names(stream),
            ),
        )

    @api.get("/v1/streams/{name}/drift")
    async def drift(name: str, query: Annotated[DriftQuery, Query()]) -> Response:
        """The scores and the alarm rate against those of the reference. It needs no labels."""
        return await read(name, lambda stream: Drift(query.period(stream)).answer())

    @api.get("/v1/streams/{name}/threshold")
    async def threshold(name: str, query: Annotated[ThresholdQuery, Query()]) -> Response:
        """The best threshold for a recall floor or a false-alarm budget, and its figures."""
        return await read(
            name,
            lambda stream: responses.threshold(
                query.period(require_no_classes(stream, "threshold")), *query.goals
            ),
        )

    @api.get("/v1/streams/{name}/compare")
    async def compare(name: str, query: Annotated[CompareQuery, Query()]) -> Response:
        """Two versions, paired on the rows that both scored."""
        return await read(
            name,
            lambda stream: comparison.compare(
                query.period(require_no_classes(stream, "compare")), query.a, query.b
            ),
        )

    @api.get("/v1/streams/{name}/state", response_class=Response)
    async def state(name: str, query: Annotated[StateQuery, Query()]) -> Response:
        """The labelled rows as a saved `Binary`."""
        return await read(
            name,
            lambda stream: saved_state(
                query.period(require_no_classes(stream, "state")), query.threshold
            ),
            "application/octet-stream",
        )
