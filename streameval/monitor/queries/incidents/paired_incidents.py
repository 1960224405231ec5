"""Two versions judged by the incidents that they catch and their false alarms, on the same rows."""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.lanes import Activity
from streameval.monitor.queries.figures import Figures, Z, merged, unknown
from streameval.monitor.queries.incidents.alarms import judge_of
from streameval.monitor.queries.period import Period

KEYS = ("incident_recall", "false_alarms_per_day")
_COUNTS = ("caught", "missed", "false_alarms")


def forms(key: str) -> list[str]:
    """The names of a compared figure: each side's value, their difference, and its interval."""
    return [f"a_{key}", f"b_{key}", f"delta_{key}", f"delta_{key}_low", f"delta_{key}_high"]


def undefined(reason: str) -> Figures:
    counts = [form for key in _COUNTS for form in forms(key)[:2]]
    return unknown([*counts, *(form for key in KEYS for form in forms(key))], reason)


def figures(period: Period, of_a: Array, of_b: Array, within: Array) -> Figures:
    """The pairs `within` the period can raise false alarms. All can catch its incidents."""
    times = np.minimum(of_a["time"], of_b["time"])
    sources = period.stream.origins.by("source").of_origin[of_a["origin"]]
    # A third version fires wherever either does. What it has more than one, the other has alone.
    fired = np.concatenate([of_a["fired"], of_b["fired"], of_a["fired"] | of_b["fired"]])
    steps, groups = times // period.stream.settings.alarm_step, np.arange(3).repeat(len(times))
    catching = Activity(np.tile(sources, 3), np.tile(steps, 3), groups=groups, fired=fired)
    judge = judge_of(period, catching.where(np.tile(within, 3)), catching, groups=3)
    found = judge.at(None)
    counts = {key: found[key].tolist() for key in _COUNTS}
    pieces = [{f"a_{key}": a, f"b_{key}": b} for key, (a, b, _) in counts.items()]
    for key in KEYS:
        a, b, _ = found[key].tolist()
        if math.isnan(a + b):
            pieces.append(unknown(forms(key), judge.reasons[int(math.isnan(b))][key]))
            continue
        if key == "incident_recall":
            ends = _of_shares(counts["caught"], counts["caught"][2] + counts["missed"][2])
        else:
            ends = _of_rates(counts["false_alarms"], float(judge.observation.days[0]))
        low, high = min(ends[0], b - a), max(ends[1], b - a)
        pieces.append(dict(zip(forms(key), (a, b, b - a, low, high), strict=True)))
    return merged(*pieces)


def _of_shares(caught: list[int], incidents: int) -> tuple[float, float]:
    """Bonett and Price's interval: Wald's for paired shares, with one more win for each side."""
    a, b, either = caught
    only_a, only_b = ((either - other + 1) / (incidents + 2) for other in (b, a))
    centre = only_b - only_a
    margin = Z * math.sqrt((only_a + only_b - centre**2) / (incidents + 2))
    return max(centre - margin, -1), min(centre + margin, 1)


def _of_rates(false_alarms: list[int], days: float) -> tuple[float, float]:
    """The same for Poisson counts. The false alarms that both raised cancel."""
    a, b, either = false_alarms
    margin = Z * math.sqrt((either - a + 1) + (either - b + 1))
    return (b - a - margin) / days, (b - a + margin) / days
