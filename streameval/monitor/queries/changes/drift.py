"""The scores of a period against those of its reference, which needs no labels."""

import math
from functools import cached_property

import numpy as np

from streameval.inputs.times import DAY
from streameval.monitor.local_time import WEEK, from_wall, to_wall
from streameval.monitor.queries import responses
from streameval.monitor.queries.changes.alarm_rate import SCORES_LOST
from streameval.monitor.queries.figures import Figures, by_part, merged, unknown
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Doubt, reason_of
from streameval.monitor.queries.notes import unknown_names
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.totals import Totals
from streameval.monitor.settings import FixedReference
from streameval.uncertainty.shifts import FEWEST_ROWS, LIKELY, SURE, Distribution, Shift

_LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_BINS, _MOST_CYCLES = 20, 4
# A weekly cycle that the reference is too short to show may explain a PSI up to this.
_GROSS = 1.0
_OF_CLASSES = "a stream of classes raises no alarms"
_NO_WEEK = (
    "the scores differ, but the reference has no rows from this time of the week, so a weekly "
    "cycle may explain it. Wait until it has, or set the stream's reference"
)


class _Scores:
    """All the scores of a period."""

    def __init__(self, period: Period, title: str = "period") -> None:
        self.period, self._title = period, title

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution.of_cells(self.period.scores())

    def why_not(self, fewest: int) -> str | None:
        period, settings = self.period, self.period.stream.settings
        if settings.signal == "firings":
            return reason_of(Doubt.FIRINGS)
        all_have_one = not settings.classes
        if all_have_one and period.has_rollups and self.distribution.rows < period.rows.sum():
            return SCORES_LOST
        if self.distribution.rows < fewest:
            amount = f"fewer than {fewest}" if self.distribution.rows else "no"
            return f"the {self._title} has {amount} scores"
        return None

    def figures(self, prefix: str) -> Figures:
        period = self.period
        totals = Totals.of(Periods(period, period, None), lambda p: 0 * p.outcome_origins, 1)
        columns = totals.columns(period.stream.settings)
        keys = "predictions", "fired", "alarm_rate", "alarm_rate_low", "alarm_rate_high"
        (found,) = by_part({prefix + key: columns[key] for key in keys})
        if period.stream.settings.classes:
            found = merged(found, unknown([prefix + key for key in keys[1:]], _OF_CLASSES))
        if reason := self.why_not(1):
            return merged(found, unknown([f"{prefix}score_quantiles"], reason))
        pairs = zip(_LEVELS.tolist(), self.distribution.quantiles(_LEVELS).tolist(), strict=True)
        return found | {f"{prefix}score_quantiles": {str(level): score for level, score in pairs}}


class Drift:
    def __init__(self, period: Period) -> None:
        self._period, self._settings = period, period.stream.settings
        reference = self._settings.reference
        if not isinstance(reference, FixedReference):
            reference = FixedReference(period.start - reference, period.start)
        self._now = _Scores(period)
        self._before = _Scores(self._between(*reference), "reference")

    def _between(self, start: int, end: int) -> Period:
        return self._period.between(start, end)

    def _same_times(self, cycle: int) -> list[Distribution]:
        """The scores of the reference's last cycles, at the period's times on the local clocks."""
        reference, zone = self._before.period, self._settings.zone
        start, end = (to_wall(time, zone) for time in (self._period.start, self._period.end))
        nearest = -((to_wall(reference.end, zone) - end) // cycle)
        found = []
        for back in range(nearest, nearest + _MOST_CYCLES):
            first, last = (from_wall(wall - back * cycle, zone) for wall in (start, end))
            if first >= reference.start:
                scores = _Scores(self._between(first, last))
                if not scores.why_not(max(FEWEST_ROWS, self._now.distribution.rows // 10)):
                    found.append(scores.distribution)
        return found

    def verdict(self) -> Figures:
        """The scores have shifted if they are unlike the whole reference, and also unlike most of
        its weeks at the same time. One odd week in the reference therefore changes nothing."""
        if reason := self._before.why_not(FEWEST_ROWS) or self._now.why_not(FEWEST_ROWS):
            return unknown(["score_psi", "scores_shifted"], reason)
        shift = Shift.between(self._before.distribution, self._now.distribution)
        found = {"score_psi": shift.psi, "scores_shifted": shift.is_large(SURE)}
        if not found["scores_shifted"]:
            return found
        weeks = self._same_times(WEEK)
        shifts = [Shift.between(o, self._now.distribution) for o in weeks or self._same_times(DAY)]
        if shifts and 2 * sum(one.is_large(LIKELY) for one in shifts) <= len(shifts):
            cycle = "week" if weeks else "day"
            note = f"The scores differ from the reference's, as usual at this time of the {cycle}."
            return found | {"scores_shifted": False, "notes": [note]}
        is_declared = isinstance(self._settings.reference, FixedReference)
        is_whole_week = self._period.end - self._period.start >= WEEK
        if weeks or is_declared or is_whole_week or shift.psi > _GROSS:
            return found
        return merged(found, unknown(["scores_shifted"], _NO_WEEK))

    def _histogram(self) -> Figures:
        """Bins of equal width. The outer two also hold the few scores beyond them."""
        if reason := self._now.why_not(1):
            return unknown(["histogram"], reason)
        sides = {"shares": self._now, "reference_shares": self._before}
        known = {key: side.distribution for key, side in sides.items() if not side.why_not(1)}
        ends = np.array([one.quantiles(np.array([0.002, 0.998])) for one in known.values()])
        low, high = float(ends.min()), float(ends.max())
        if 0 <= low <= high <= 1 and (high - low > 0.5 or low == high):
            low, high = 0, 1
        elif low == high:
            low, high = math.floor(low), math.floor(low) + 1
        along = np.arange(_BINS + 1) / _BINS
        edges = float(low) * (1 - along) + float(high) * along
        inner = np.nextafter(edges[1:-1], -np.inf)  # a bin includes its lower edge
        shares = {key: one.counts(inner) / one.rows for key, one in known.items()}
        return {"histogram": {"edges": edges, "reference_shares": None, **shares}}

    def answer(self) -> Figures:
        heading, before = (responses.heading(side.period) for side in (self._now, self._before))
        verdict = self.verdict()
        return merged(
            {key: heading[key] for key in ("stream", "from", "to")},
            {f"reference_{key}": before[key] for key in ("from", "to")},
            verdict,
            self._now.figures(""),
            self._before.figures("reference_"),
            self._histogram(),
            {"notes": [*unknown_names(self._period), *verdict.get("notes", ())]},
        )
