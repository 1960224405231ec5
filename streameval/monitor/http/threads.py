"""The two threads that do the work of requests: one writes, and one reads from snapshots."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from fastapi import Response
from pydantic_core import to_json

from streameval.formatting.as_json import strict
from streameval.monitor.http import guards
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.ingest.stream import Stream

Found = TypeVar("Found")


class Threads:
    """Only the writer uses the registry. It takes each snapshot between two changes."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._writer = ThreadPoolExecutor(1, "streameval-writer")
        self._reader = ThreadPoolExecutor(1, "streameval-reader")

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)
        self._writer.shutdown()

    async def answer(self, work: Callable[[], Any], *, alone: bool = False) -> Response:
        """Run a change, or a read too quick to need a snapshot, on the writer's thread.

        Work that runs `alone` waits until no snapshot is open, as an open one holds disk space.
        """

        def respond() -> Response:
            return _response(work(), None)

        if alone:
            turn = self._reader.submit(lambda: self._writer.submit(respond).result())
            return await asyncio.wrap_future(turn)
        return await asyncio.wrap_future(self._writer.submit(respond))

    async def read(
        self, name: str, work: Callable[[Stream], Any], media_type: str | None = None
    ) -> Response:
        """Run a read on a snapshot of one stream."""
        return await self._read(name, lambda streams: _response(work(streams[name]), media_type))

    async def from_stream(self, name: str, work: Callable[[Stream], Found]) -> Found:
        """Like `read`, for a part of an answer."""
        return await self._read(name, lambda streams: work(streams[name]))

    async def read_all(self, work: Callable[[Mapping[str, Stream]], Found]) -> Found:
        """Run a read on a snapshot of all streams."""
        return await self._read(None, work)

    async def _read(self, name: str | None, work: Callable[[Mapping[str, Stream]], Found]) -> Found:
        def on_snapshot() -> Found:
            self.registry.catch_up()
            with ExitStack() as held:
                taken = self._writer.submit(held.enter_context, self.registry.snapshot(name))
                return work(taken.result())

        return await asyncio.wrap_future(self._reader.submit(on_snapshot))


def _response(content: Any, media_type: str | None) -> Response:
    # The json module takes several times as long, and no write can run meanwhile.
    body = content if media_type else to_json(strict(content))
    return Response(body, headers=guards.HEADERS, media_type=media_type or "application/json")
