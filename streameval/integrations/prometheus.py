"""Accumulators as Prometheus gauges."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.metrics.keys import Key

with needs("prometheus"):
    from prometheus_client import registry
    from prometheus_client.metrics_core import Metric

__all__ = ["Collector"]

# Labels, and a value for each key.
Sample = tuple[Mapping[str, str], Mapping[str, Any]]

# Prometheus keeps _count for histograms, and wants units in names.
_RENAMED = {"count": "rows", "time_to_detect": "time_to_detect_seconds"}


def _gauges(samples: Iterable[Sample]) -> Iterable[Metric]:
    """One for each name. The part of a key such as `f1/cat` becomes the label `part`."""
    found: dict[str, Metric] = {}
    for labels, values in samples:
        for text, value in values.items():
            name, part, meaning = explained(text)
            if name not in found:
                found[name] = Metric(name, meaning, "gauge")
            found[name].add_sample(name, {**labels, **part}, float(value))
    return found.values()


@lru_cache(1024)
def explained(text: str, prefix: str = "") -> tuple[str, dict[str, str], str]:
    """The name of a key's metric, the label for its part, and its help text."""
    try:
        key = Key.parse(text)
    except InputError:  # a figure of alarms, or of the monitor
        name, part, meaning = text, None, text.replace("_", " ")
    else:
        name = re.sub("[.+-]", "_", str(key.but(part=None)))
        part, meaning = key.part, key.metric.meaning
    name = _RENAMED.get(name, name).replace("_count", "s")
    return f"streameval_{prefix}{name}", {} if part is None else {"part": part}, meaning


class Collector(registry.Collector):
    """A gauge for each key of `to_dict(keys)`, read at each scrape. An undefined value is NaN.

    Each accumulator's name becomes its label `stream`.
    """

    def __init__(
        self, accumulators: Mapping[str, Accumulator], keys: Iterable[str] | None = None
    ) -> None:
        if not isinstance(accumulators, Mapping) or not all(
            isinstance(one, Accumulator) for one in accumulators.values()
        ):
            raise InputError(f"pass a dict of names and accumulators, not {describe(accumulators)}")
        self._accumulators = accumulators
        self._keys = keys if keys is None or isinstance(keys, str) else list(keys)

    def collect(self) -> Iterator[Metric]:
        samples = (
            ({"stream": str(name)}, accumulator.compute().to_dict(self._keys))
            for name, accumulator in list(self._accumulators.items())
        )
        yield from _gauges(samples)
