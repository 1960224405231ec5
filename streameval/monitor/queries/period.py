"""Gathers a stream's aggregates between two times, from its kept rows and its rollups."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST
from streameval.metrics.alarms import last_moments
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.incidents.table import StreamIncidents
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import FIELDS, Field, OriginField
from streameval.monitor.storage.records import CONFUSION, OUTCOME, PEAK, STRETCH, WEIGHED, joined
from streameval.monitor.storage.summaries import aggregates, kinds
from streameval.monitor.storage.summaries.bins import Bins
from streameval.state.bounded.cells import Cells

TAG_PREFIX = "tag."


class Period:
    """The time from `start` up to `end`. Before the watermark, each moves outward to a whole step.

    It leaves out the shadows, unless it is of one version or asks for them. In a stream of
    firings, all of its time counts as observed.

    `only` selects by "source", "version" and tags such as "tag.country". Folded rows have no tags,
    so with a tag, or with `kept`, the period starts after them.
    """

    window: int | None = None  # its length, if it was asked for by that
    weighted = False  # whether its figures count each row by its weight
    is_split = False  # see `TagPeriod`

    def __init__(
        self,
        stream: Stream,
        start: int | None = None,
        end: int | None = None,
        only: Mapping[str, str] | None = None,
        *,
        shadows: bool = False,
        kept: bool = False,
    ) -> None:
        self.stream, self.only, self.asked = stream, only or {}, (start, end)
        self.fields: dict[Any, str] = {
            field: self.only[field] for field in FIELDS if field in self.only
        }
        self.tags = {
            name.removeprefix(TAG_PREFIX): value
            for name, value in self.only.items()
            if name not in FIELDS
        }
        self._kept = kept or bool(self.tags)
        self.hides_shadows = bool(stream.origins.shadows) and not (
            shadows or "version" in self.only
        )
        step, progress = stream.settings.step, stream.progress
        self.step = step  # the unit of the steps in `outcomes` and `confusions`
        watermark, cutoff = (
            EARLIEST if t is None else t for t in (progress.watermark, progress.cutoff)
        )
        self.passes_retention = start is not None and start < cutoff and progress.cutoff is not None
        if stream.settings.signal == "firings":
            first, last = _spanned(stream)
            start = first if start is None else start
            end = last if end is None else min(end, max(last, now()))
        self._open_ended = end is None
        if end is None:
            end = LATEST if progress.newest is None else progress.newest + 1
        start = cutoff if start is None else max(start, cutoff)
        folded_to = progress.folded_to if self._kept else None
        self.omits_folded_rows = folded_to is not None and start < folded_to
        start = start if folded_to is None else max(start, folded_to)
        self.start = start if start >= watermark else start // step * step
        self.end = max(self.start, end if end >= watermark else -(-end // step) * step)
        self._rollup_steps = range(self.start // step, min(self.end, watermark) // step)
        self.tagged = stream.tags.selecting(self.tags)  # None if no row can have them
        self.reader = stream.reader(self.tagged)
        self._pages = [] if self.tagged is None else stream.pages.overlapping(self.start, self.end)

    @classmethod
    def newest(cls, stream: Stream, length: int, only: Mapping[str, str] | None = None) -> Self:
        """The window of this length, up to the newest row or, for firings, up to the present."""
        settings, newest = stream.settings, stream.progress.newest
        if settings.signal == "firings":
            first, last = _spanned(stream)
            # Alarms are silent while all is well. Only an old log is taken to have ended.
            if now() - last < settings.retention:
                last = max(last, now() // settings.rearm * settings.rearm)
            period = cls(stream, last - length if last - length > first else None, last, only)
        else:
            period = cls(stream, None if newest is None else newest + 1 - length, None, only)
        period.window = length
        return period

    def between(self, start: int | None, end: int | None, *, shadows: bool = False) -> "Period":
        """The same selection at other times."""
        period = Period(self.stream, start, end, self.only, shadows=shadows, kept=self._kept)
        period.weighted = self.weighted
        return period

    def with_shadows(self) -> "Period":
        if not self.hides_shadows:
            return self
        period = self.between(*self.asked, shadows=True)
        period.window = self.window
        return period

    def of_kept_rows(self) -> "Period":
        period = Period(self.stream, *self.asked, self.only, kept=True)
        period.window, period.weighted = self.window, self.weighted
        return period

    def in_steps_of(self, length: int) -> "Period":
        """With its counts in shorter steps. A folded step cannot be split, and fills the first."""
        if length == self.step:
            return self
        period = self.between(*self.asked, shadows=not self.hides_shadows)
        period.window, period.step = self.window, length
        return period

    @cached_property
    def _counting(self) -> Settings:
        """The stream's settings, with this period's step."""
        return replace(self.stream.settings, step=self.step)

    def _in_own_steps(self, folded: Iterable[Array]) -> Iterator[Array]:
        for entries in folded:
            if self.step == self.stream.settings.step:
                yield entries
            else:
                copied = joined([entries], entries.dtype)
                copied["step"] *= self.stream.settings.step // self.step
                yield copied

    @property
    def has_rollups(self) -> bool:
        first = self.stream.tables.next_step(self._rollup_steps.start)
        return first is not None and first in self._rollup_steps

    @property
    def is_shadow(self) -> Array:
        """A flag for each origin's number."""
        return self.stream.origins.is_shadow

    @cached_property
    def _is_selected(self) -> Array:
        """A flag for each origin's number."""
        flags = ~self.is_shadow if self.hides_shadows else np.ones(len(self.is_shadow), bool)
        for field, name in self.fields.items():
            names, of_origin = self.stream.origins.by(field)[1:]
            flags &= of_origin == (names.index((name,)) if (name,) in names else -1)
        return flags

    @cached_property
    def origins(self) -> Array:
        """The numbers of the selected origins."""
        numbers = np.fromiter(self.stream.origins.pairs, np.int64)
        return numbers[self._is_selected[numbers]]

    @property
    def _selecting(self) -> tuple[OriginField, ...]:
        return (*self.fields, "role") if self.hides_shadows else (*self.fields,)

    def _selected(self, records: Array) -> Array:
        if not self._selecting:
            return records
        return records.take(np.flatnonzero(self._is_selected[records["origin"]]))

    def _of_kept_rows(self, kind: kinds.SummaryKind[kinds.Summary]) -> Iterator[kinds.Summary]:
        return (self.reader.summary(page, kind, self.start, self.end) for page in self._pages)

    def kept_rows(self, details: Iterable[str] = ()) -> Iterator[Array]:
        """The selected rows of each page, with these further fields of `WHOLE_ROW`."""
        for page in self._pages:
            yield self._selected(self.reader.rows(page, self.start, self.end, details))

    def _gathered(
        self, folded: Iterable[Array], kind: kinds.SummaryKind[Array], layout: np.dtype[Any]
    ) -> Array:
        selected = list(map(self._selected, chain(folded, self._of_kept_rows(kind))))
        return selected[0] if len(selected) == 1 else joined(selected, layout)

    @cached_property
    def outcomes(self) -> Array:
        """The outcome counts. A step and origin may have several entries, which add up."""
        folded = self._in_own_steps(self.stream.rollups.outcomes(self._rollup_steps))
        return self._gathered(folded, kinds.outcomes_kind(self._counting), OUTCOME)

    def pooled_outcomes(self) -> Array:
        """Like `outcomes`, for a reader that needs only their steps and counts."""
        if self.only:
            return self.outcomes
        stream = self.stream
        folded = stream.rollups.pooled_outcomes(self._rollup_steps, stream.origins)
        kept = self._of_kept_rows(kinds.pooled_kind(stream.settings, stream.origins))
        pooled = joined(chain(folded, kept), OUTCOME)
        return pooled.take(np.flatnonzero(pooled["origin"] == 0))

    @cached_property
    def weights(self) -> Array:
        """For each entry of `outcomes`, its counts as the sums of the rows' weights."""
        folded, kind = self.stream.rollups.weights(self._rollup_steps), kinds.weights_kind
        return np.asarray(self._gathered(folded, kind(self._counting), WEIGHED)["counts"])

    def confusions(self, *, by_step: bool = False) -> Array:
        """Of a stream of classes. Entries add up, and their steps are true only if asked for."""
        kind = kinds.confusions_kind(Bins(self.step if by_step else None))
        folded = self._in_own_steps(self.stream.rollups.confusions(self._rollup_steps))
        return self._gathered(folded, kind, CONFUSION)

    @cached_property
    def outcome_origins(self) -> Array:
        """The origin of each entry of `outcomes`, in the type that indexes fastest."""
        return self.outcomes["origin"].astype(np.intp)

    @cached_property
    def rows(self) -> Array:
        """The number of rows in each entry of `outcomes`."""
        return np.asarray(np.einsum("ijkl->i", self.outcomes["counts"]))

    @cached_property
    def peaks(self) -> Array:
        folded = self.stream.rollups.peaks(self._rollup_steps)
        return self._gathered(folded, kinds.peaks_kind(self.stream.settings), PEAK)

    @cached_property
    def stretches(self) -> Array:
        settings = self.stream.settings
        folded = self.stream.rollups.stretches(self._rollup_steps, settings)
        return self._gathered(folded, kinds.stretches_kind(settings), STRETCH)

    @cached_property
    def firings(self) -> Array:
        """Those that overlap the period."""
        return self._selected(self.stream.tables.firings(self.start, self.end))

    @cached_property
    def outdated(self) -> Array:
        """Flag the outcomes that were rolled up before an incident of theirs changed."""
        outcomes, width = self.outcomes, len(self.is_shadow)
        if not (
            self._rollup_steps and (entries := self.stream.tables.outdated(self._rollup_steps))
        ):
            return np.zeros(len(outcomes), bool)
        steps, origins = np.array(entries).T
        steps *= self.stream.settings.step // self.step
        flags = np.isin(outcomes["step"] * width + outcomes["origin"], steps * width + origins)
        return np.asarray(flags & outcomes["is_folded"])

    @cached_property
    def max_bytes(self) -> int | None:
        settings = self.stream.settings
        if self.rows.sum() <= settings.exact_rows:
            return None
        if settings.unlabelled == "negative":
            return settings.max_bytes
        labelled = np.einsum("ijkl->", self.outcomes["counts"][:, 1:], dtype=np.int64)
        return settings.max_bytes if labelled > settings.exact_rows else None

    def cells(self, *by: Field, weighted: bool = False) -> Cells:
        """The score cells, with one part for each group of `origins.by(*by)`."""
        fine, max_bytes = self.stream.origins.by(*by, *self._selecting), self.max_bytes
        pieces = chain(
            self.stream.rollups.cells(self._rollup_steps, fine, max_bytes, weighted),
            self._of_kept_rows(kinds.cells_kind(self.stream.settings, fine, max_bytes, weighted)),
        )
        return self._selected_cells(pieces, by, max_bytes)

    def scores(self, *by: Field) -> Cells:
        """Like `cells`, with the scores of all rows as negatives, whatever their labels."""
        settings, fine = self.stream.settings, self.stream.origins.by(*by, *self._selecting)
        ever = self.stream.progress.predictions + self.stream.progress.shadows
        are_many = ever > settings.exact_rows and self.rows.sum() > settings.exact_rows
        max_bytes = settings.max_bytes if are_many else None
        pieces = chain(
            self.stream.rollups.scores(self._rollup_steps, fine, max_bytes),
            self._of_kept_rows(kinds.scores_kind(fine, max_bytes)),
        )
        return self._selected_cells(pieces, by, max_bytes)

    def _selected_cells(
        self, pieces: Iterator[Cells], by: tuple[Field, ...], max_bytes: int | None
    ) -> Cells:
        """The sum of pieces whose parts also tell the origins that are selected from the others."""
        origins = self.stream.origins
        fine = origins.by(*by, *self._selecting)
        add = partial(aggregates.sum_of_cells, max_bytes=max_bytes)
        if not self._selecting:
            firsts = list(islice(pieces, 2))
            return firsts[0] if len(firsts) == 1 else add(chain(firsts, pieces))
        wanted, groups = np.zeros(len(fine.names), bool), np.zeros(len(fine.names), np.int64)
        wanted[fine.of_origin[self.origins]] = True
        groups[fine.of_origin[self.origins]] = origins.by(*by).of_origin[self.origins]

        def narrowed(cells: Cells) -> Cells:
            cells = cells.only(wanted)
            return cells._replace(
                segments=cells.segments._replace(parts=groups[cells.segments.parts])
            )

        return add(map(narrowed, pieces))

    @property
    def has_incidents(self) -> bool:
        """Whether incidents can judge alarms. If none is filed, every alarm would look false."""
        if self.tags or self.is_split:
            return False
        return self.stream.settings.truth == "incidents" or bool(self.stream.incidents)

    @property
    def why_no_incidents(self) -> str:
        if self.tags or self.is_split:
            return "an incident concerns a source and has no tags: ask by source"
        return "no incidents are filed for this stream"

    @cached_property
    def incidents(self) -> StreamIncidents:
        """All the stream's incidents, to which the flags below refer."""
        return StreamIncidents.of(self.stream)

    @cached_property
    def present(self) -> int:
        """The monitor watches up to now, so an incident after the last row counts: the detector
        may have died."""
        return max(now(), (self.stream.progress.newest or 0) + 1)

    @cached_property
    def watched_from(self) -> int:
        """The start of the stream's first alarm step with a row, or of the observed time."""
        stream, step = self.stream, self.stream.settings.alarm_step
        if stream.settings.signal == "firings":
            return self.start if self.start < self.end else LATEST
        first = stream.pages.first
        if (oldest := stream.tables.next_step(EARLIEST)) is not None:
            (peaks,) = stream.rollups.peaks(range(oldest, oldest + 1))
            first = min(first, int(peaks["step"].min()) * step)
        return first if first == LATEST else first // step * step

    def _reaching(self, start: int) -> Array:
        """Flag the incidents of the selected source from this time to the period's end."""
        end = max(self.end, self.present) if self._open_ended else self.end
        flags = self.incidents.overlapping((start, end), self.stream.settings.tolerance)
        if "source" in self.only:
            flags &= self.incidents.concerning(self.only["source"])
        return flags if self.has_incidents else np.zeros_like(flags)

    @cached_property
    def nearby(self) -> Array:
        """Flag the incidents during which an alarm is not false. Some of them cannot be judged."""
        return self._reaching(self.start)

    @cached_property
    def too_old(self) -> Array:
        """Flag the incidents whose first alarm may lie in a step that is past the retention."""
        cutoff, opens = (
            self.stream.progress.cutoff,
            self.incidents.firsts - self.stream.settings.tolerance,
        )
        return np.asarray(self.nearby & (cutoff is not None and opens < cutoff))

    @cached_property
    def _asked_about(self) -> Array:
        """Flag the incidents of the time that was asked for, whether it was watched or not."""
        begun = self._open_ended or self.incidents.firsts < self.end
        return np.asarray(self._reaching(EARLIEST if self.asked[0] is None else self.start) & begun)

    @cached_property
    def judged(self) -> Array:
        """Flag the incidents that count as caught, missed or pending."""
        flags = self._asked_about & self.nearby & ~self.too_old
        if flags.any():
            watched, tolerance = (self.watched_from, self.present), self.stream.settings.tolerance
            flags &= self.incidents.overlapping(watched, tolerance) & (watched[0] < LATEST)
        return np.asarray(flags)

    @property
    def unobserved(self) -> Array:
        """Flag the incidents before the first row, past the retention, or in the future."""
        return np.asarray(self._asked_about & ~self.judged)

    @property
    def around_incidents(self) -> "Period":
        """This period, extended to the full length of its judged incidents."""
        table, settings = self.incidents, self.stream.settings
        if not self.judged.any():
            return self
        # Whole alarm steps, since an incident is caught by any that it overlaps.
        step = settings.alarm_step
        start = (int(table.firsts[self.judged].min()) - settings.tolerance) // step * step
        end = (int(table.lasts[self.judged].max()) // step + 1) * step
        if start >= self.start and min(end, (self.stream.progress.newest or 0) + 1) <= self.end:
            return self
        start, end = min(start, self.start), max(end, self.end)
        return self.between(start, end, shadows=not self.hides_shadows)


def now() -> int:
    return time.time_ns() // 1000


def _spanned(stream: Stream) -> tuple[int, int]:
    """The whole rearm periods from a stream's first firing to its last firing or incident."""
    progress, rearm = stream.progress, stream.settings.rearm
    begun = StreamIncidents.of(stream).firsts
    times = begun[begun <= now()]
    if progress.newest is not None:
        firings = stream.tables.firings(progress.newest, LATEST)
        times = np.concatenate([times, last_moments(firings["first"], firings["last"])])
    if progress.oldest is not None:
        times = np.append(times, progress.oldest)
    end = (int(times.max()) // rearm + 1) * rearm if len(times) else EARLIEST
    return end if progress.oldest is None else progress.oldest // rearm * rearm, end
