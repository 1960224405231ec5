"""All the streams of one database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.monitor import limits
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.settings import Config, Settings
from streameval.monitor.storage.database import Database
from streameval.monitor.storage.rollups import Cache

Answer = TypeVar("Answer")


class Registry:
    """Opens, creates and deletes streams. Only one thread may use it at a time."""

    def __init__(self, path: Path, config: Config) -> None:
        self._database, self._config, self._cache = Database(path), config, Cache()
        self.streams: dict[str, Stream] = {}
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def _load(self) -> None:
        found = self._database.streams()
        # Check the settings of all streams before changing any stream.
        wanted = [
            self._config.settings(tables.name, stored, Progress.of_stored(progress).has_rows)
            for tables, stored, progress in found
        ]
        for (tables, stored, progress), settings in zip(found, wanted, strict=True):
            stream = Stream(tables, settings, Progress.of_stored(progress), self._cache)
            if settings.written() != stored:
                with tables.transaction():
                    stream.save(stream.progress)
            stream.roll_up()
            self.streams[tables.name] = stream

    def close(self) -> None:
        self._database.close()

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            known = listing(sorted(self.streams)) or "none"
            reason = f"no stream is named {describe(name)}; there are {known}"
            raise limits.HttpRefusal(HTTPStatus.NOT_FOUND, reason)
        return self.streams[name]

    @contextmanager
    def snapshot(self, name: str | None) -> Iterator[dict[str, Stream]]:
        """One stream or all, as they are on entry. Another thread may read them, and leave."""
        chosen = self.streams if name is None else {name: self.stream(name)}
        with self._database.pinned() as reader, self._cache.lent():
            yield {name: stream.snapshot(reader) for name, stream in chosen.items()}

    def change(self, name: str, apply: Callable[[Stream], Answer]) -> Answer:
        """Apply a change to a stream. The first change that is not refused creates the stream."""
        if name in self.streams:
            return apply(self.streams[name])
        require_short("a stream's name", name)
        limits.require_within(len(self.streams) + 1, limits.STREAMS, "streams")
        number = min(self._unused_numbers())
        self._database.purge([number])  # a deletion may have been interrupted
        tables = self._database.stream(number, name)
        stream = Stream(tables, self._config.settings(name), Progress(), self._cache)
        answer = apply(stream)
        self.streams[name] = stream
        return answer

    def settings(self, name: str, firings: bool = False) -> Settings:
        """The settings that a stream has, or would be created with.

        With `firings`, a stream that has no rows takes that signal, unless it is configured not to.
        """
        stream = self.streams.get(name)
        settings = stream.settings if stream else self._config.settings(name)
        if firings and settings.signal != "firings":
            if not (stream and stream.progress.has_rows):
                wanted = settings.written() | {"signal": "firings"}
                settings = self._config.settings(name, wanted, has_rows=False)
            if settings.signal != "firings":
                reason = f'stream {describe(name)} has signal = "scores": send firings to another'
                raise limits.HttpRefusal(HTTPStatus.CONFLICT, reason)
        return settings

    def drop(self, name: str) -> bool:
        """Delete a stream and free its disk space. Returns whether there was such a stream."""
        self._database.unlist(name)
        if stream := self.streams.pop(name, None):
            stream.rollups.forget()
        self._database.purge(self._unused_numbers())
        self._database.shrink()
        return stream is not None

    def _unused_numbers(self) -> set[int]:
        return set(range(limits.STREAMS)) - {s.tables.number for s in self.streams.values()}


def require_short(what: str, name: str) -> None:
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise InputError(f"{what} must have 1 to {limits.NAME_LENGTH} characters")
