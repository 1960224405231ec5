"""What became of the rows that were sent."""

import json
import re
from collections import Counter, defaultdict
from typing import TextIO

from streameval.cli.reading import paths
from streameval.cli.sending.outbox import Item
from streameval.formatting import spell
from streameval.formatting.description import Description, TextTable

_OUTCOMES = "read", "stored", "unchanged", "waiting", "rejected"
_MOST_REASONS = 10


class SendSummary:
    """Counts by table and outcome. Each rejected row also goes to `log`, as a line of JSON."""

    def __init__(self, log: TextIO | None) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._log = log
        self._reasons: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    def reject(self, table: str, item: Item, reason: str) -> None:
        self.counts[table]["rejected"] += 1
        # Reasons that differ only in their numbers and quoted names are of one kind.
        kind = table, re.sub(r"'.*'|\".*\"|[0-9][-0-9.:+T]*", "", reason)
        if kind in self._examples or len(self._examples) < _MOST_REASONS:
            self._reasons[kind] += 1
            place = f"{paths.shown(item.place['file'])}: row {item.place['row']}"
            self._examples.setdefault(kind, f"{place}: {reason}")
        if self._log:
            entry = {"table": table, **item.place, "id": item.fields["id"], "reason": reason}
            self._log.write(json.dumps(entry | {"line": entry["line"] or None}) + "\n")

    @property
    def rejected(self) -> int:
        return sum(counts["rejected"] for counts in self.counts.values())

    def messages(self) -> list[str]:
        return [
            f"rejected {spell.counted(count, kind[0][:-1])}, such as {self._examples[kind]}"
            for kind, count in self._reasons.most_common()
        ]

    def describe(self, stream: str) -> Description:
        found = {}
        for table in ("predictions", "labels", "incidents"):
            counts = self.counts[table]
            accounted = counts["stored"] + counts["waiting"] + counts["rejected"]
            counts["unchanged"] = max(0, counts["read"] - accounted)
            found[table] = {outcome: counts[outcome] for outcome in _OUTCOMES}
        lines = [
            [name, *map(spell.amount, own.values())] for name, own in found.items() if own["read"]
        ]
        table_of_counts = TextTable(
            ["", *_OUTCOMES], lines, facts=lambda: {"stream": stream, **found}
        )
        return Description(f"Sent to the stream {spell.name(stream)}", list, [table_of_counts])
