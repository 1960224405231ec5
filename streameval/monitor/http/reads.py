"""The routes that read a stream."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from streameval.monitor.http.parameters import MetricsQuery, StateQuery, ThresholdQuery
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.queries import responses

Answer = Callable[..., Awaitable[Response]]


def add_reads(api: APIRouter, registry: Registry, answer: Answer) -> None:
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
