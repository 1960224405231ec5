"""The body of `metrics` for a stream of classes, and the refusal of the reads that need scores."""

from collections.abc import Sequence
from http import HTTPStatus

from streameval.inputs.arrays import describe
from streameval.metrics.keys import Key
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.queries import notes, responses
from streameval.monitor.queries.changes.dropped import Drops
from streameval.monitor.queries.evaluation import Breakdown
from streameval.monitor.queries.figures import Figures, by_part, merged
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.tags.breakdown import TagBreakdown

_WHY_NOT = {
    "threshold": "it has no threshold: each prediction names its class",
    "state": "a saved Binary cannot hold them. Export its rows with rows?format=csv",
    "compare": "only binary versions are paired. Read each version with metrics?by=version",
}


def require_no_classes(stream: Stream, read: str) -> Stream:
    if stream.settings.classes:
        reason = f"stream {describe(stream.name)} has classes, and {_WHY_NOT[read]}"
        raise HttpRefusal(HTTPStatus.CONFLICT, reason)
    return stream


def _parts(parts: Breakdown, by: str | None, keys: Sequence[Key]) -> list[Figures]:
    figures = by_part(parts.of_classes.columns() | parts.of_classes.of_keys(keys))
    return [
        merged(
            responses.naming(parts, by, part),
            figures[part],
            {"versions": parts.part_versions[part]},
            parts.verdict(part) if isinstance(parts, TagBreakdown) else {},
        )
        for part in (parts.listed if by else [0])
    ]


def class_metrics(period: Period, by: str | None, names: Sequence[str]) -> Figures:
    parts = None
    if by:
        period, parts = responses.broken_down(period, by)
    whole = Breakdown(period, None)
    totals = whole.of_classes
    keys = totals.read_keys(names, totals.columns())
    drops, doubts = Drops(whole.labelled), int(totals.doubts[0])
    answer = merged(
        responses.heading(period),
        *_parts(whole, None, keys),
        drops.figures(doubts),
        {
            "classes": totals.classes(),
            "confused": totals.confused(),
            "shadows": responses.shadows(period),
            "waiting_labels": period.stream.progress.waiting_labels,
            "notes": [*drops.notes(doubts), *notes.of_classes(period, doubts)],
        },
    )
    return answer | ({"parts": _parts(parts, by, keys)} if parts else {})
