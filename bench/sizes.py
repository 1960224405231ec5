"""Jobs with many shards, steps, classes or incidents, each at full size and at a tenth of it."""

import numpy as np

import streameval as se
from bench import data
from bench.data import batched, fed
from bench.harness import duration, race, table

START = 1_700_000_000 // 86_400 * 86_400


def shards_from_bytes(count):
    batches = batched(10_000, *data.binary(10_000 * count, 0.01))
    saved = [fed(se.Binary(), [batch]).to_bytes() for batch in batches]
    return {
        "ours": lambda: se.merge(saved).compute().average_precision,
        "one accumulator": lambda: fed(se.Binary(), batches).compute().average_precision,
    }


def sum_of_groups(count):
    shards = []
    for number in range(count):
        shards.append(se.Grouped(se.Binary()))
        groups = 100 * number + np.arange(1000) % 100
        shards[-1].update(*data.binary(1000, 0.1, seed=number), group=groups)
        shards[-1].compute()
    return {"ours": lambda: sum(shards).compute().pooled.f1}


def window_to_bytes(steps):
    window = se.Window(se.Binary(), span=f"{steps}m", step="1m")
    window.update(*data.binary(100 * steps, 0.1), time=START + 0.6 * np.arange(100 * steps))
    saved = window.to_bytes()
    return {
        "ours": lambda: len(window.to_bytes()),
        "loading": lambda: se.from_bytes(saved) and len(saved),
    }


def window_ingest(steps):
    rows = 7000 * steps
    batches = batched(4096, *data.binary(rows, 0.01), START + np.arange(rows) * (60 / 7000))

    def windowed():
        window = se.Window(se.Binary(), span=f"{steps}m", step="1m")
        for truth, scores, times in batches:
            window.update(truth, scores, time=times)
        return window.compute().f1

    plain = [batch[:2] for batch in batches]
    return {"ours": windowed, "plain `Binary`": lambda: fed(se.Binary(), plain).compute().f1}


def comparison(classes):
    labels, scores = data.multiclass(20 * classes, classes)
    noise = np.random.default_rng(1).random(scores.shape, np.float32)
    sides = [fed(se.Multiclass(classes), [(labels, s)]) for s in (scores * noise, scores)]
    return {"ours": lambda: se.compare(*sides).to_dict()["delta_average_precision_low"]}


def macro_interval(classes):
    random = np.random.default_rng(0)
    truth, other = random.integers(classes, size=(2, 20 * classes))
    total = fed(
        se.Confusion(classes), [(truth, np.where(random.random(len(truth)) < 0.7, truth, other))]
    )
    return {"ours": lambda: total.compute().interval("macro_f1")[0]}


def alarm_point(steps):
    """Scores that keep rising make the most changes of an open incident's delay."""
    alarms, times = se.Alarms(), START + 60 * np.arange(steps)
    alarms.update(np.linspace(0, 1, steps), time=times)
    incidents = [se.Incident(start) for start in times[:: steps // 100].tolist()]
    return {"ours": lambda: alarms.compute(incidents).at_threshold(0.5).time_to_detect}


JOBS = [
    ("Merge {:,} shards of 10,000 rows from bytes, and read AP", shards_from_bytes, 1000),
    ("`sum` of {:,} `Grouped` shards, each with 100 groups of its own", sum_of_groups, 3000),
    ("`Window.to_bytes` of {:,} steps of 100 rows", window_to_bytes, 10_000),
    ("Feed a `Window` {:,} steps of 7,000 rows, and read F1", window_ingest, 1440),
    ("`compare` of {:,} classes with 20 rows each", comparison, 1000),
    ("Macro F1 interval of {:,} classes with 20 rows each", macro_interval, 30_000),
    ("`Alarms.at_threshold` with 100 open incidents over {:,} steps", alarm_point, 50_000),
]


def run():
    lines = []
    for title, make, size in JOBS:
        tenth, whole = (race(make(n), tolerance=0) for n in (size // 10, size))
        ours = whole.pop("ours").seconds
        beside = [f"{ours / t.seconds:.1f}x the time of {name}" for name, t in whole.items()]
        lines.append(
            [title.format(size), duration(ours), duration(tenth["ours"].seconds), *(beside or [""])]
        )
    table(["Job", "Time", "At a tenth of the size", "Beside"], lines)
