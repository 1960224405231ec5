"""The main figure of each group, type of span or class of box, as bars."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from streameval.formatting import spell
from streameval.inputs.labels import Label
from streameval.metrics import values
from streameval.metrics.keys import headline
from streameval.report import style
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import pooled
from streameval.results.named import Named

_MOST_BARS = 15
_LONGEST_NAME = 24


def by_part(result: ClassifierResult) -> dict[Label, float]:
    """The main figure in each part that has one, lowest first."""
    if not isinstance(result, Named):
        return {}
    found = values.values(result.each, headline(result.data.setup)[0]).tolist()
    defined = [pair for pair in zip(result, found, strict=True) if pair[1] == pair[1]]
    return dict(sorted(defined, key=lambda pair: pair[1]))


def of_parts(ax: Axes, sides: Mapping[str, ClassifierResult]) -> None:
    """The whole, and under it the parts in which the last of the named results is lowest."""
    *_, last = sides.values()
    key, each = headline(last.data.setup)[0], [by_part(side) for side in sides.values()]
    shown, title = list(each[-1])[:_MOST_BARS], key.heading
    if isinstance(last, Named) and shown:
        some = f", the lowest {len(shown)} of {len(each[-1]):,}" if each[-1].keys() - shown else ""
        title += f" by {last.noun}{some}"
    style.label(ax, title, key.heading, "")
    lines, height, entries = np.arange(len(shown) + 1), 0.7 / len(sides), []
    for at, ((name, side), own) in enumerate(zip(sides.items(), each, strict=True)):
        whole = values.values(pooled(side).data, key).item()
        lengths = [whole, *(own.get(part, np.nan) for part in shown)]
        drawn = ax.barh(lines - 0.35 + at * height, lengths, height, align="edge")
        entries += [(drawn[0], name)] if name else []
    names = ["all together", *spell.short_names(shown, _LONGEST_NAME)]
    ax.set_yticks(lines, names, parse_math=False)
    ax.set_ylim(max(len(lines), 4) - 0.5, -0.5)
    ax.grid(visible=False, axis="y")
    if key.metric.range == (0, 1):
        ax.set_xlim(0, 1)
    style.legend(ax, entries)
