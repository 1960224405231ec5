"""The weights, tags and predicted classes of a batch's items, as the `DETAILS` of their rows."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.monitor import limits
from streameval.monitor.ingest.arrivals import Arrivals
from streameval.monitor.ingest.payloads import Prediction
from streameval.monitor.storage.records import NO_CLASS, no_details
from streameval.monitor.storage.tags import OTHER_NAME, Entry, Tags


def _text(value: str | float | None) -> str:
    """A tag that is null or empty is one that the row does not have."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def _tags_of(item: Prediction) -> dict[str, str]:
    texts = {name: _text(value) for name, value in (item.get("tags") or {}).items()}
    return {name: text for name, text in texts.items() if text}


def reject_extra_tags(arrivals: Arrivals, tags: Tags) -> None:
    """Reject the items that would give the stream too many tags."""
    names, items = {*tags.by_name}, arrivals.items
    if len(names.union(*[item.get("tags") or () for item in items])) <= limits.TAGS:
        return
    for index in arrivals.remaining(range(len(items))):
        new = [name for name in _tags_of(items[index]) if name not in names]
        if len(names) + len(new) <= limits.TAGS:
            names.update(new)
            continue
        reason = (
            f"the tag {describe(new[-1])} would pass the limit of {limits.TAGS} tags in a stream, "
            f"after {listing([*sorted(names), *new][: limits.TAGS], limits.TAGS)}"
        )
        arrivals.reject(index, InputError(reason))


class Described(NamedTuple):
    """Of a batch's new rows."""

    details: Array | None  # None if they have none
    weighted: int  # how many came with a weight
    tags: Tags  # the stream's, after these rows
    entries: list[Entry]  # what must be stored for that

    @classmethod
    def of(cls, items: Sequence[Prediction], times: Array, tags: Tags) -> Self:
        given = set[str]().union(*items)
        if given.isdisjoint(("weight", "tags", "predicted")):
            return cls(None, 0, tags, [])
        details, weights = no_details(len(items)), [item.get("weight") for item in items]
        details["weight"] = [1.0 if weight is None else weight for weight in weights]
        if "predicted" in given:
            details["predicted"] = [item["predicted"] for item in items]  # type: ignore[typeddict-item]
        each: list[Mapping[str, Any]] = [item.get("tags") or {} for item in items]
        columns = {
            name: [v if type(v := own.get(name)) is str else _text(v) for own in each]
            for name in _names_with_values(each)
        }
        changed, entries = [], []
        for tag in tags.including(columns):
            after, details[tag.field], own = tag.numbering(columns[tag.name], times)
            changed.append(after)
            entries += own
        after_all = Tags([*tags.by_name.values(), *changed])
        return cls(details, len(items) - weights.count(None), after_all, entries)


def _names_with_values(each: Sequence[Mapping[str, Any]]) -> list[str]:
    names = dict.fromkeys(chain.from_iterable(each))
    if len(names) > limits.TAGS:  # the others are empty, and may be too many to try one by one
        return list(dict.fromkeys(name for own in each for name in own if _text(own[name])))
    return [name for name in names if any(_text(own.get(name)) for own in each)]


class RowDetails(NamedTuple):
    """Of one row that is known, against which a retry is checked."""

    weight: float
    predicted: int
    tags: Mapping[str, str]

    @classmethod
    def of_item(cls, item: Prediction) -> Self:
        fields: Mapping[str, Any] = item
        weight = item.get("weight")
        return cls(
            1 if weight is None else weight, fields.get("predicted", NO_CLASS), _tags_of(item)
        )

    @classmethod
    def stored(cls, details: Array, tags: Tags) -> Self:
        return cls(float(details["weight"]), int(details["predicted"]), tags.of_row(details))

    def differences(self, item: Prediction) -> dict[str, bool]:
        """A retry may leave out its weight or tags, which then stay as they are."""
        again = self.of_item(item)
        return {
            "weight": item.get("weight") not in (None, self.weight),
            "predicted class": again.predicted != self.predicted,
            "value of a tag": any(
                self.tags.get(name) not in (value, OTHER_NAME) for name, value in again.tags.items()
            ),
        }
