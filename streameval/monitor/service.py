"""All the streams of one database."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.monitor import limits
from streameval.monitor.folded import Cache
from streameval.monitor.progress import Progress
from streameval.monitor.settings import Config
from streameval.monitor.store import Store
from streameval.monitor.stream import Stream

Answer = TypeVar("Answer")


class Service:
    """For one thread at a time."""

    def __init__(self, path: Path, config: Config) -> None:
        self._store, self._config, self._cache = Store(path), config, Cache()
        self.streams: dict[str, Stream] = {}
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def _load(self) -> None:
        found = self._store.streams()
        # All are checked before any is changed.
        wanted = [self._config.settings(store.name, stored) for store, stored, _ in found]
        for (store, stored, progress), settings in zip(found, wanted, strict=True):
            stream = Stream(store, settings, Progress(**progress), self._cache)
            if settings.written() != stored:
                with store.transaction():
                    stream.save(stream.progress)
            stream.fold()
            self.streams[store.name] = stream

    def close(self) -> None:
        self._store.close()

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            known = listing(sorted(self.streams)) or "none"
            reason = f"no stream is named {describe(name)}; there are {known}"
            raise limits.Refusal(HTTPStatus.NOT_FOUND, reason)
        return self.streams[name]

    def change(self, name: str, apply: Callable[[Stream], Answer]) -> Answer:
        """A new stream comes to be with the first change that is not refused."""
        if name in self.streams:
            return apply(self.streams[name])
        require_short("a stream's name", name)
        limits.require_within(len(self.streams) + 1, limits.STREAMS, "streams")
        number = min(self._unused_numbers())
        self._store.purge([number])  # a deletion may have been interrupted
        store = self._store.stream(number, name)
        stream = Stream(store, self._config.settings(name), Progress(), self._cache)
        answer = apply(stream)
        self.streams[name] = stream
        return answer

    def drop(self, name: str) -> bool:
        """Delete a stream and free its disk space. Returns whether there was such a stream."""
        self._store.unlist(name)
        if stream := self.streams.pop(name, None):
            stream.folded.forget()
        self._store.purge(self._unused_numbers())
        self._store.shrink()
        return stream is not None

    def _unused_numbers(self) -> set[int]:
        return set(range(limits.STREAMS)) - {s.store.number for s in self.streams.values()}


def require_short(what: str, name: str) -> None:
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise InputError(f"{what} must have 1 to {limits.NAME_LENGTH} characters")
