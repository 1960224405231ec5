"""Accumulators as Prometheus gauges."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.extras import needs
from streameval.formatting import spell as text
from streameval.inputs.arrays import describe

with needs("prometheus"):
    from prometheus_client import registry
    from prometheus_client.metrics_core import Metric

__all__ = ["Collector"]

# Labels, and a value for each key.
Sample = tuple[Mapping[str, str], Mapping[str, Any]]

# Prometheus keeps _count for histograms, and wants units in names.
_RENAMED = {"count": "rows", "time_to_detect": "time_to_detect_seconds"}


def families(kind: str, samples: Iterable[Sample], prefix: str = "") -> Iterable[Metric]:
    found: dict[str, Metric] = {}
    for labels, values in samples:
        for key, value in values.items():
            name = f"streameval_{prefix}{_RENAMED.get(key, key).replace('_count', 's')}"
            family = found.setdefault(name, Metric(name, text.title(prefix + key), kind))
            family.add_sample(name + "_total" * (kind == "counter"), dict(labels), float(value))
    return found.values()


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
        yield from families("gauge", samples)
