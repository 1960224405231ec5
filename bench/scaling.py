"""Memory, growth with the rows, merging, and the time to import."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np

import streameval as se
from bench import data
from bench.data import batched, fed
from bench.harness import duration, race, table


def traced(build):
    """What `build` returns, and the bytes it left allocated and used at most."""
    tracemalloc.start()
    kept = build()
    sizes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept, *sizes


def ap_of(batches):
    return fed(se.Binary(), batches).compute().average_precision


def memory(positive_share, rows=10_000_000):
    labels, scores = data.binary(rows, positive_share)
    batches = batched(4096, labels, scores)

    def read():
        accumulator = fed(se.Binary(), batches)
        assert accumulator.compute().average_precision > 0
        return accumulator

    before = traced(lambda: fed(se.Binary(), batches))[1]
    _, after, peak = traced(read)
    title = f"10M rows, {positive_share:.0%} positive"
    return [
        [f"{title}: kept per row", f"{before / rows:.2f} bytes"],
        [f"{title}: kept after AP", f"{after / 1e6:.1f} MB"],
        [f"{title}: peak", f"{peak / 1e6:.1f} MB"],
    ]


def repeats():
    labels, scores = data.binary(10_000_000, 0.01)
    batches = batched(4096, labels, scores.round(3))
    sizes = [fed(se.Binary(), some).nbytes for some in (batches[: len(batches) // 10], batches)]
    return [["Scores of three decimals, 1M and 10M rows", f"{sizes[0]:,} and {sizes[1]:,} bytes"]]


def growth(positive_share):
    batches = batched(4096, *data.binary(30_000_000, positive_share))
    runs = {size: partial(ap_of, batches[: size * len(batches) // 30]) for size in (1, 3, 10, 30)}
    times = race({f"{size}M": run for size, run in runs.items()}, limits=["3M", "10M", "30M"])
    ratios = [
        times[large].seconds / times[small].seconds
        for small, large in (("1M", "10M"), ("3M", "30M"))
    ]
    title = f"Ten times the rows, from 1M and from 3M, {positive_share:.0%} positive"
    return [[title, " and ".join(f"{ratio:.1f}x" for ratio in ratios)]]


def merging():
    batches = batched(10_000, *data.binary(10_000_000, 0.01))
    shards = [fed(se.Binary(), [batch]).copy() for batch in batches]
    saved = [fed(se.Binary(), [batch]).to_bytes() for batch in batches]
    loaded = [se.from_bytes(shard) for shard in saved]
    sources = {"in memory": shards, "already loaded": loaded}
    contenders = {
        name: lambda s=s: se.merge(s).compute().average_precision for name, s in sources.items()
    }
    times = race({"one": lambda: ap_of(batches), **contenders}, tolerance=0)
    rows = []
    for name in sources:
        seconds = times[name].seconds
        found = f"{duration(seconds)}, {seconds / times['one'].seconds:.1f}x one accumulator"
        rows.append([f"Merge of 1,000 shards of 10,000 rows ({name}), and AP", found])
    return rows


def importing():
    """Each process imports NumPy, and then the library with `Binary`, which loads on first use."""
    code = (
        "from time import perf_counter as now; start = now(); import numpy; middle = now(); "
        "import streameval; streameval.Binary; print(middle - start, now() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:
        # With its bytecode cached, as after an install. The first run writes the cache.
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        runs = [subprocess.check_output([sys.executable, "-c", code], env=env) for _ in range(16)]
    numpy, both = np.array([run.split() for run in runs[1:]], float).T
    found = f"{duration(np.median(both))}, {np.median(both / numpy):.2f}x `import numpy`"
    return [["`from streameval import Binary`", found]]


def run():
    rows = [
        *memory(0.01),
        *memory(0.5),
        *repeats(),
        *growth(0.01),
        *growth(0.5),
        *merging(),
        *importing(),
    ]
    table(["Measure", "Measured"], rows)
