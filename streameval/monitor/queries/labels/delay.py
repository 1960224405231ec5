"""The rows that are old enough to have their labels, by the stream's `label_delay`."""

from typing import NamedTuple, Self

from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.period import Period


def labelled_to(stream: Stream) -> int | None:
    """The labels of rows before this time are due. None if those of all rows are."""
    if not (stream.settings.label_delay and stream.progress.has_rows):
        return None
    return Period.newest(stream, 1).end - stream.settings.label_delay


class Periods(NamedTuple):
    """The period that was asked for, and what the delay makes of it."""

    whole: Period
    labelled: Period  # for the figures that need labels: a window moves back, and others are cut
    recent: Period | None  # the end of `whole` in which labels are not yet due

    @classmethod
    def of(cls, period: Period, *, shadows: bool = False) -> Self:
        due = labelled_to(period.stream)
        whole = period.with_shadows() if shadows else period
        if due is None or period.end <= due:
            return cls(whole, whole, None)
        start = period.start if period.window is None else due - period.window
        return cls(
            whole,
            period.between(start, due, shadows=shadows),
            period.between(max(due, period.start), period.end, shadows=shadows),
        )

    @property
    def with_figures(self) -> list[Period]:
        return [self.whole, self.labelled] if self.recent else [self.whole]
