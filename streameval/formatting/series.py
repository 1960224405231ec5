"""The description of a result for each step of time."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from streameval.formatting import as_json, spell
from streameval.formatting.classifiers import column_of, description_of
from streameval.formatting.description import Description, Note, TextTable, reasons_note, text_of
from streameval.metrics.keys import Key, headline, shown
from streameval.metrics.record import Shown
from streameval.results.base import Figure
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import GroupedResult


class Series(NamedTuple):
    """Each result covers the `trailing` steps that end with its own."""

    steps: list[tuple[datetime, ClassifierResult]]
    step: int  # in microseconds
    trailing: int


def describe_series(
    steps: Callable[[], Iterable[tuple[datetime, ClassifierResult]]],
    whole: ClassifierResult,
    trailing: int,
    keys: Sequence[str] = (),
) -> Description:
    """Each result covers the `trailing` steps that end with its own, and `whole` covers all.

    `steps` gives the results anew at each call, so that only one is in memory at a time.
    """
    setup, described = whole.data.setup, description_of(whole, keys)
    amounts = [key for key in shown(Shown.STANDARD) if key.metric.is_amount]
    own = [*(amounts if setup.is_binary else amounts[:1]), *headline(setup)]
    first = ["step (UTC)"]
    if isinstance(whole, GroupedResult):
        first.append("group")
        further = [column for key in keys if (column := column_of(whole, key))]
    else:
        usual = whole.default_keys
        further = [f.key for f in described.figures() if f.key in keys or f.key not in usual]
    columns = list(dict.fromkeys([*map(str, own), *further]))
    undefined: dict[tuple[str, str | None], Figure] = {}

    def entry(result: ClassifierResult, key: str) -> str:
        figure = result.figure(key)
        undefined[key, figure.reason] = figure._replace(title=Key.parse(key).heading)
        return text_of(figure)

    def lines(start: str, result: ClassifierResult) -> list[list[str]]:
        named = [([start], result)]
        if isinstance(result, GroupedResult):
            named = [([start, spell.name(name)], result[name]) for name in result]
        return [[*names, *(entry(one, key) for key in columns)] for names, one in named]

    def facts() -> dict[str, object]:
        each = [
            {"start": start} | as_json.render(description_of(one, keys)) for start, one in steps()
        ]
        return {"series": each}

    body = [line for start, result in steps() for line in lines(spell.moment(start), result)]
    heading = [*first, *(Key.parse(key).heading for key in columns)]
    note = f"Each row covers the {trailing:,} steps that end with its own." if trailing > 1 else ""
    align = "<" * len(first) + ">"
    table = TextTable(heading, [*body, [], *lines("whole span", whole)], align=align, facts=facts)
    # The text shows one line of the whole span, and the JSON all that is known of it.
    unprinted = [Note("", block.facts) for block in described.blocks]
    reasons = reasons_note(undefined.values())
    return Description("", described.figures, [Note(note), table, reasons, *unprinted])
