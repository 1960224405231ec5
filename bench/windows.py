"""`Recent` and `Window`."""

import tracemalloc

import numpy as np
import river.metrics

import streameval as se
from bench import data
from bench.data import batched, fed
from bench.harness import OURS, duration, race, table

START, HOUR = 1_700_000_000 // 86_400 * 86_400, 3600


def recent():
    labels, scores = data.binary(500_000, 0.01)
    bursts = [
        list(zip(y.tolist(), s.tolist(), strict=True)) for y, s in batched(1000, labels, scores)
    ]

    def run(metric, read):
        for burst in bursts:
            for label, score in burst:
                metric.update(label, score)
            value = read(metric)
        return value

    times = race(
        {
            OURS: lambda: run(
                se.Recent(se.Binary(), rows=100_000), lambda m: m.compute().average_precision
            ),
            "river": lambda: run(river.metrics.RollingPRAUC(100_000), lambda m: m.get()),
        },
        tolerance=0.01,  # river's area is a trapezoid
    )
    ours, theirs = (times[name].seconds for name in (OURS, "river"))
    title = "`Recent` of 100,000 rows: 500,000 single events, AP after every 1,000"
    return [
        title,
        duration(ours),
        f"river `RollingPRAUC`, {duration(theirs)}",
        f"**{theirs / ours:.1f}x**",
    ]


def ingest(step):
    labels, scores = data.binary(10_000_000, 0.01)
    batches = batched(
        4096, labels, scores, np.linspace(START, START + 24 * HOUR, len(labels), endpoint=False)
    )
    plain = [batch[:2] for batch in batches]

    def windowed():
        window = se.Window(se.Binary(), span="24h", step=step)
        for y, s, t in batches:
            window.update(y, s, time=t)
        return window.compute().f1

    times = race(
        {OURS: windowed, "plain": lambda: fed(se.Binary(), plain).compute().f1}, tolerance=0
    )
    ours, theirs = (times[name].seconds for name in (OURS, "plain"))
    title = f"`Window` of 24h in steps of {step}: 10M rows in time order, batches of 4096, F1"
    return [
        title,
        duration(ours),
        f"plain `Binary`, {duration(theirs)}",
        f"**{theirs / ours:.2f}x**",
    ]


def year():
    window, rows = se.Window(se.Binary(max_bytes=1 << 16), span="7d", step="1h"), []
    tracemalloc.start()
    for day in range(1, 366):
        for hour in range(24):
            window.update(
                *data.binary(5000, 0.01, seed=24 * day + hour),
                time=START + (24 * day + hour) * HOUR,
            )
        assert window.compute().average_precision > 0
        if day in (10, 30, 90, 180, 365):
            rows.append(
                [
                    day,
                    *(
                        f"{size / 1e6:.1f} MB"
                        for size in (window.nbytes, tracemalloc.get_traced_memory()[0])
                    ),
                ]
            )
    tracemalloc.stop()
    table(
        ["Day (7d in steps of 1h, 64 KiB and 5,000 rows each)", "`nbytes`", "All allocated"], rows
    )


def run():
    table(["Workload", OURS, "Against", "Ratio"], [recent(), ingest("1h"), ingest("1m")])
    year()
