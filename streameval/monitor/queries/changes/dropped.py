"""`recall_dropped` and `precision_dropped`: the library's sequential test, run on a stream's steps.

It goes through all the kept steps up to the end of a period, whatever that period's start. So its
verdict follows from the rows alone, and is the same after a restart.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from streameval.formatting import spell
from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, as_datetime
from streameval.metrics.counts import ratio
from streameval.monitor.local_time import as_local
from streameval.monitor.queries.figures import Figures, merged, unknown
from streameval.monitor.queries.labels import sampling
from streameval.monitor.queries.labels.checks import sums
from streameval.monitor.queries.labels.doubts import Claim, Doubt, why_not
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import FixedReference
from streameval.uncertainty import drops

_CLAIMS = {"recall": Claim.RATES, "precision": Claim.PRECISION, "accuracy": Claim.RATES}
_CASES = {"recall": "positives", "precision": "judged alarms", "accuracy": "labelled rows"}
_SAMPLED_CLASSES = "each predicted class is a sample of its own, and the test cannot scale them"
_OF_INCIDENTS = "the rows of an incident are not separate cases: watch the incident figures"


class Drops:
    """Of the selected rows, at the end of a period in which labels are due."""

    def __init__(self, labelled: Period) -> None:
        self._period, self._settings = labelled, labelled.stream.settings
        self._verdicts: dict[str, drops.Verdict] = {}
        # A row with a class always fired, and is a positive if it is right.
        self.rates = ("accuracy",) if self._settings.classes else ("recall", "precision")

    @cached_property
    def _history(self) -> tuple[Array, Array]:
        """The start and the counts of each step. One that has not ended could still turn."""
        period, step = self._period, self._settings.step
        end = min(period.end, Period.newest(period.stream, 1).end)
        outcomes = Period(period.stream, None, end, period.only).pooled_outcomes()
        steps, places = np.unique(outcomes["step"], return_inverse=True)
        ended = steps < end // step
        return steps[ended] * step, sums(outcomes["counts"], places, len(steps))[ended]

    def _steps(self, rate: str) -> drops.Steps:
        times, counts = self._history
        unlabelled, negatives, positives = counts.sum(axis=3).transpose(1, 2, 0)
        hits, failures = positives[1], positives[0] if rate == "recall" else negatives[1]
        if rate == "precision" and self._settings.unlabelled == "negative":
            failures = failures + unlabelled[1]
        if rate == "recall" and self._settings.unlabelled == "sampled":
            # The sampled shares are those of the last day. The denser sample is scaled down, since
            # scaling the other up would claim more cases than there are.
            running = np.insert(counts.cumsum(axis=0), 0, 0, axis=0)
            weights = sampling.weights(running[1:] - running[times.searchsorted(times - DAY)])
            of_rest, of_fired = np.nan_to_num(ratio(weights.T, weights.max(axis=1, initial=0)))
            hits, failures = hits * of_fired * (of_rest > 0), failures * of_rest * (of_fired > 0)
        return drops.Steps(times, hits, failures).only(hits + failures > 0)

    def _verdict(self, rate: str) -> drops.Verdict:
        if rate not in self._verdicts:
            steps, reference = self._steps(rate), self._settings.reference
            if isinstance(reference, FixedReference):
                first, end = steps.times.searchsorted(reference)
                found = drops.find(steps.only(np.s_[end:]), steps.only(np.s_[first:end]))
            else:
                found = drops.find(steps, max(drops.FEWEST_DAYS, -(-reference // DAY)))
            self._verdicts[rate] = found
        return self._verdicts[rate]

    def _why_untested(self, rate: str, doubts: int) -> str | None:
        if self._settings.truth == "incidents":
            return _OF_INCIDENTS
        if self._settings.classes and self._settings.unlabelled == "sampled":
            return _SAMPLED_CLASSES
        if reason := why_not(_CLAIMS[rate], doubts & ~int(Doubt.NOT_DUE)):
            return reason
        if not np.isnan(self._verdict(rate).reference):
            return None
        cases = f"{drops.FEWEST_CASES} {_CASES[rate]}"
        if isinstance(self._settings.reference, FixedReference):
            return f"the test needs {cases} within the setting reference, and a step after its end"
        return f"the test needs a reference of {cases}, over {drops.FEWEST_DAYS} earlier days"

    def _of_rate(self, rate: str, doubts: int) -> Figures:
        keys = f"{rate}_dropped", f"{rate}_dropped_since", f"reference_{rate}"
        if reason := self._why_untested(rate, doubts):
            return unknown(keys, reason)
        verdict = self._verdict(rate)
        drop = verdict.current
        values = drop is not None, drop and as_datetime(drop.since), verdict.reference
        found = dict(zip(keys, values, strict=True))
        return found if drop else merged(found, unknown(keys[1:2], f"{rate} has not dropped"))

    def figures(self, doubts: int) -> Figures:
        """`doubts` are those about the period's labels."""
        return merged(*(self._of_rate(rate, doubts) for rate in self.rates))

    def notes(self, doubts: int) -> Iterator[str]:
        for rate in self.rates:
            if not self._why_untested(rate, doubts) and (drop := self._verdict(rate).current):
                since = as_local(drop.since, self._settings.zone)
                yield (
                    f"{rate.capitalize()} has dropped from {spell.short(drop.reference)}, since "
                    f"about {since:%Y-%m-%d %H:%M} {self._settings.timezone}. If that is the new "
                    "normal, set the stream's reference to a time after it."
                )
