"""All the streams of one database."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.times import duration_text
from streameval.monitor import limits
from streameval.monitor.ingest import ageing
from streameval.monitor.ingest.erasure import Erasure
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.settings import Config, Settings
from streameval.monitor.storage.database import Database
from streameval.monitor.storage.summaries.cache import Cache
from streameval.phrases import counted

Answer = TypeVar("Answer")

# The start summarises so many pages, so that the first reads are quick and the start still is.
_PAGES_AT_THE_START, _SECONDS_AT_THE_START = 48, 7


class Registry:
    """Opens, creates and deletes streams. Only one thread may use it at a time."""

    def __init__(self, path: Path, config: Config, drop_old_rows: bool = False) -> None:
        """`drop_old_rows` confirms a shorter retention or horizon, if that costs rows."""
        self._database, self._config, self._cache = Database(path), config, Cache()
        # Before a snapshot, the reader's thread does the copying that the last one held back.
        self.catch_up = self._database.checkpoints.catch_up
        self.streams: dict[str, Stream] = {}
        try:
            self._load(drop_old_rows)
            self._finish_erasures()
        except BaseException:
            self.close()
            raise

    def _load(self, drop_old_rows: bool) -> None:
        # Check the settings of all streams before changing any stream.
        before, losses = {}, []
        for tables, stored, saved in self._database.streams():
            name, progress = tables.name, Progress.of_stored(saved)
            settings = self._config.settings(
                name, stored, progress.has_rows, progress.folded_to is not None
            )
            self.streams[name] = Stream(tables, settings, progress, self._cache)
            before[name] = Settings.read(stored)
            losses += _losses(self.streams[name], before[name])
        if losses and not drop_old_rows:
            raise InputError(
                f"{'; '.join(losses)}. If that is meant, start once with --drop-old-rows. "
                "No row was changed"
            )
        for loss in losses:
            logging.getLogger(__name__).warning("confirmed by --drop-old-rows: %s", loss)
        self._warn_of_mistyped_names()
        pages_left, until = _PAGES_AT_THE_START, time.monotonic() + _SECONDS_AT_THE_START
        for name, stream in self.streams.items():
            if stream.settings != before[name]:
                stream.take_new_settings(before[name])
            stream.age()
            while pages_left and time.monotonic() < until and stream.summarise_a_page(at_once=True):
                pages_left -= 1

    def _warn_of_mistyped_names(self) -> None:
        """A section may come before its stream, so one that fits no stream is not an error."""
        without_section = self.streams.keys() - self._config.streams.keys()
        for section in sorted(self._config.streams.keys() - self.streams.keys()):
            for name in get_close_matches(section, without_section, n=1, cutoff=0.75):
                logging.getLogger(__name__).warning(
                    "the configuration has settings for %s, which is no stream yet, and none for "
                    "the stream %s",
                    describe(section),
                    describe(name),
                )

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
        with self._database.pinned() as reader:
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
                wanted = settings.stored() | {"signal": "firings"}
                settings = self._config.settings(name, wanted, has_rows=False)
            if settings.signal != "firings":
                reason = f'stream {describe(name)} has signal = "scores": send firings to another'
                raise limits.HttpRefusal(HTTPStatus.CONFLICT, reason)
        return settings

    def erase(self, erasure: Erasure) -> None:
        """Erase rows, and then every copy of their ids. No snapshot may be open.

        That is done even if no row is found, since one that has passed the retention may have left
        a copy, as may an erasure that failed halfway.
        """
        erasure.apply()
        self._rewrite()

    def _rewrite(self) -> None:
        self._database.rewrite()
        for stream in self.streams.values():
            if stream.progress.awaits_rewrite:
                finished = replace(stream.progress, awaits_rewrite=False)
                with stream.tables.transaction():
                    stream.save(finished)
                stream.progress = finished

    def _finish_erasures(self) -> None:
        """Those that a kill or a full disk stopped. A monitor must start on a full disk too."""
        if any(stream.progress.awaits_rewrite for stream in self.streams.values()):
            try:
                self._rewrite()
            except sqlite3.OperationalError as error:
                logging.getLogger(__name__).warning("could not finish an erasure: %s", error)

    def drop(self, name: str) -> bool:
        """Delete a stream and free its disk space. Returns whether there was such a stream."""
        self._database.unlist(name)
        stream = self.streams.pop(name, None)
        self._database.purge(self._unused_numbers())
        self._database.shrink()
        return stream is not None

    def _unused_numbers(self) -> set[int]:
        return set(range(limits.STREAMS)) - {s.tables.number for s in self.streams.values()}


def _losses(stream: Stream, before: Settings) -> list[str]:
    """What the stream would lose at once, if its retention or horizon is shorter than before."""
    settings, due = stream.settings, stream.progress.due(stream.settings)
    kept_from = due.kept_from(settings)
    if kept_from is None or due.cutoff is None:
        return []

    def sentence(key: str, loss: str) -> str:
        old, new = (duration_text(getattr(side, key)) for side in (before, settings))
        return f'stream {describe(stream.name)} had {key} = "{old}", and "{new}" {loss}'

    found, dropped = [], ageing.kept_rows_before(due.cutoff, stream.reader(), stream.pages)
    if settings.retention < before.retention:
        counts = {
            "row": dropped + ageing.folded_rows_before(due.cutoff // settings.step, stream.rollups),
            "incident": sum(span.last < due.cutoff for span in stream.incidents.values()),
        }
        if lost := [counted(count, noun) for noun, count in counts.items() if count]:
            found.append(sentence("retention", f"deletes {' and '.join(lost)}"))
    if settings.horizon < before.horizon:
        rows = ageing.kept_rows_before(kept_from, stream.reader(), stream.pages) - dropped
        if rows:
            loss = f"folds {counted(rows, 'row')}, which then take no more labels"
            found.append(sentence("horizon", loss))
    return found


def require_short(what: str, name: str) -> None:
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise InputError(f"{what} must have 1 to {limits.NAME_LENGTH} characters")
