"""The size of a saved state, and the time to save and load it, plain and compressed."""

import statistics
import time

import numpy as np

import streameval as se
from bench.harness import ROUNDS, duration, table

# The share of positives, and the scores as a function of a normal variable.
SHAPES = {
    "sig(z-3), 1% positives": (0.01, lambda z: (1 / (1 + np.exp(3 - z))).astype(np.float32)),
    "logits, 50% positives": (0.5, lambda z: z.astype(np.float32)),
    "float64 sig(z-3), 1% positives": (0.01, lambda z: 1 / (1 + np.exp(3 - z))),
}


def _cpu_time(function, *arguments, **keywords):
    start = time.process_time()
    value = function(*arguments, **keywords)
    return time.process_time() - start, value


def _row(rows, share, shape):
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < share
    scores = shape(rng.normal(size=rows) + 2.5 * truth)
    total = se.Binary()
    total.update(truth, scores)
    total.to_bytes()  # sorts the scores, which would hide a part of the difference
    rounds, sizes = [], {}
    for _ in range(2 * ROUNDS + 1):
        seconds = []
        for compress in (False, True):
            saving, data = _cpu_time(total.to_bytes, compress=compress)
            loading, loaded = _cpu_time(se.from_bytes, data)
            seconds += [saving, loading]
            sizes[compress] = f"{len(data) / rows:.2f}"
        rounds.append(seconds)
    if loaded != total:
        raise SystemExit("the compressed state differs")
    cells = [f"{rows:,}", *sizes.values()]
    for step in (0, 1):
        cells.append(duration(statistics.median(one[step] for one in rounds)))
        cells.append(f"{statistics.median(one[step + 2] / one[step] for one in rounds):.2f}")
    return cells


def run():
    heads = ["Scores", "Rows", "Bytes a row", "Compressed", "Save", "Ratio", "Load", "Ratio"]
    sizes = (100_000, 1_000_000, 10_000_000)
    table(heads, ([name, *_row(rows, *how)] for name, how in SHAPES.items() for rows in sizes))
