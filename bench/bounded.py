"""`max_bytes`: the width of its bounds, its speed and its memory, beside the binned peers."""

import itertools
import time
import tracemalloc
from functools import partial
from pathlib import Path

import matplotlib.figure
import numpy as np
import torcheval.metrics
import torchmetrics.classification

import streameval as se
from bench import data
from bench.data import batched, fed, sigmoid
from bench.harness import OURS, ROUNDS, duration, race, table
from bench.peers import as_tensors

MIB = 1 << 20
PLOT = Path(__file__).parents[1] / "docs" / "bounds.png"
SPELLS = (0.5, 1), (0.95, 1), (0.3, 0.4), (0, 0.1)  # in which a fifth of the rows are popular
SHAPES = {
    "sig(z-3), float32": lambda z: sigmoid(z - 3).astype(np.float32),
    "z-3": lambda z: z - 3,
    "sig(8z)": lambda z: sigmoid(8 * z),
    "sig(60(z-6))": lambda z: sigmoid(60 * (z - 6)),
    "1e9+z": lambda z: 1e9 + z,
    "0.5+1e-4z": lambda z: 0.5 + 1e-4 * z,
    "exp(5z)": lambda z: np.exp(5 * z),
    "sig(z-3), two decimals": lambda z: sigmoid(z - 3).round(2),
    "0.7+1e-7z where z>1, else sig(z-3)": lambda z: np.where(z > 1, 0.7 + 1e-7 * z, sigmoid(z - 3)),
}


def width_and_error(bounded, exact):
    low, high = bounded.average_precision_bounds
    if not low <= exact <= high:
        raise SystemExit(f"the bounds {low}, {high} miss {exact}")
    return high - low, abs((low + high) / 2 - exact)


def streams():
    """Each shape in random order, then popular scores, then other orders of the first shape."""
    labels, z = data.latent(3_000_000, 0.01)
    for name, shape in SHAPES.items():
        yield name, labels, shape(z)
    plain = SHAPES["sig(z-3), float32"](z)
    chance, progress = np.random.default_rng(1).random(len(z)), np.linspace(0, 1, len(z))
    leaves = sigmoid((5 * z).round().clip(-14, 25) / 5 - 3).astype(np.float32)
    fallback = np.where(chance < 0.1, np.float32(0.3), plain)
    yield "10% of rows at a fallback score of 0.3", labels, fallback
    yield "Half the rows on 40 repeated values", labels, np.where(chance < 0.5, leaves, plain)
    up = plain.argsort(kind="stable")
    orders = {"up": up, "down": up[::-1], "negatives first": labels.argsort(kind="stable")}
    for name, order in orders.items():
        yield f"sig(z-3), sorted {name}", labels[order], plain[order]
    for name, shift in {"up": 4 * progress - 2, "down": 2 - 4 * progress}.items():
        yield f"sig(z-3), drifting {name} by 4", labels, sigmoid(z - 3 + shift).astype(np.float32)
    for count, (start, stop) in itertools.product((1, 5, 40), SPELLS):
        popular = np.random.default_rng(count).random(count).astype(np.float32) * 0.9
        is_popular = (chance < 0.2) & (start <= progress) & (progress <= stop)
        scores = np.where(is_popular, popular[np.arange(len(z)) % count], plain)
        yield f"{count} popular, from {start:.0%} to {stop:.0%} of the stream", labels, scores


def binary(batches, adaptive=True):
    return fed(se.Binary(max_bytes=MIB, adaptive=adaptive), batches)


def window(shards):
    total = se.Window(se.Binary(max_bytes=MIB), span="1h", step="1m")
    for minute, shard in enumerate(shards):
        total.update(*shard, time=60 * minute)
    return total


def as_a_tree(shards):
    half = len(shards) // 2
    return as_a_tree(shards[:half]) + as_a_tree(shards[half:]) if half else shards[0]


def widths():
    rows = []
    for name, labels, scores in streams():
        batches = batched(65536, labels, scores)
        exact = fed(se.Binary(), batches).compute().average_precision
        shards = batched(len(labels) // 32, labels, scores)
        merged = as_a_tree([binary([shard]) for shard in shards])
        totals = binary(batches), merged, window(shards), binary(batches, adaptive=False)
        found = [width_and_error(total.compute(), exact)[0] for total in totals]
        rows.append([name, *(f"{value:.1e}" if value else "0" for value in found)])
    heads = ["One stream", "32 shards", "A window of 32 steps", "The grid"]
    table(["Scores (3M rows, 1% positive, 1 MiB)", *heads], rows)


def classes(budgets=(1, 4, 16, 64), rules=("grid", "adaptive")):
    rows = []
    for count in (10, 100, 1000):
        batches = batched(5000, *data.multiclass(50_000, count))
        exact = fed(se.Multiclass(count), batches).compute().macro.average_precision
        for rule in rules:
            make = partial(se.Multiclass, count, adaptive=rule == "adaptive")
            results = (fed(make(max_bytes=budget * MIB), batches).compute() for budget in budgets)
            found = [width_and_error(result.macro, exact)[0] for result in results]
            rows.append([f"{count}, {rule}", *(f"{w:.1e}" if w else "exact" for w in found)])
    table(["Classes (50,000 rows)", *(f"{budget} MiB" for budget in budgets)], rows)


def adaptive_speed():
    """In processor time, which other work on the machine disturbs less than it does the clock."""
    labels, scores = data.binary(3_000_000, 0.01)
    down = scores.argsort()[::-1]
    workloads = {
        "3M rows, batches of 4096": (se.Binary, batched(4096, labels, scores)),
        "10M rows, batches of 4096": (se.Binary, batched(4096, *data.binary(10_000_000, 0.01))),
        "3M rows, sorted down": (se.Binary, batched(4096, labels[down], scores[down])),
        "100 classes, 20,000 rows, batches of 256": (
            partial(se.Multiclass, 100),
            batched(256, *data.multiclass(20_000, 100)),
        ),
    }
    rows = []
    for name, (make, batches) in workloads.items():
        times = {False: [], True: []}
        for adaptive in ROUNDS * [False, True]:
            start = time.process_time()
            fed(make(max_bytes=MIB, adaptive=adaptive), batches).compute()
            times[adaptive].append(time.process_time() - start)
        rows.append([name, f"{np.median(times[False]) / np.median(times[True]):.2f}"])
    table(["Workload (1 MiB)", "Speed of adaptive ingest, over the grid's"], rows)


def speed():
    batches = batched(4096, *data.binary(10_000_000, 0.01))
    tensors = as_tensors(batches)
    times = race(
        {
            OURS: lambda: fed(se.Binary(max_bytes=MIB), batches).compute().average_precision,
            "torcheval": lambda: float(
                fed(torcheval.metrics.BinaryBinnedAUPRC(threshold=10_000), tensors).compute()
            ),
        },
        tolerance=1e-3,
    )
    ours, theirs = (times[name].seconds for name in (OURS, "torcheval"))
    row = [
        "10M rows, batches of 4096",
        duration(ours),
        duration(theirs),
        f"**{theirs / ours:.1f}x**",
    ]
    table(["Workload", "streameval, 1 MiB", "torcheval, 10,000 thresholds", "Ratio"], [row])


def billion():
    accumulator, rows = se.Binary(max_bytes=MIB), []
    tracemalloc.start()
    start = time.perf_counter()
    for million in range(1, 1001):
        fed(accumulator, batched(65536, *data.binary(1_000_000, 0.01, seed=million)))
        if million in (1, 10, 100, 1000):
            low, high = accumulator.compute().average_precision_bounds
            sizes = (
                accumulator.nbytes,
                len(accumulator.to_bytes()),
                tracemalloc.get_traced_memory()[1],
            )
            elapsed = duration(time.perf_counter() - start)
            rows.append(
                [
                    f"{million:,}M",
                    *(f"{size / MIB:.2f}" for size in sizes),
                    f"{high - low:.1e}",
                    elapsed,
                ]
            )
    tracemalloc.stop()
    heads = [
        "Rows",
        "`nbytes`, MiB",
        "Saved, MiB",
        "Peak with the generator, MiB",
        "AP width",
        "Elapsed",
    ]
    table(heads, rows)


def _binned_errors(make, tensors, exact):
    for bins in (20, 200, 2000):
        metric = fed(make(bins), tensors)
        size = sum(tensor.nbytes for tensor in _state_of(metric))
        yield size, abs(float(metric.compute()) - exact)


def _state_of(metric):
    if isinstance(metric, torchmetrics.Metric):
        return [metric.confmat]
    return metric.state_dict().values()


def plot():
    labels, z = data.latent(200_000, 0.01)
    peers = {
        "torcheval error": lambda bins: torcheval.metrics.BinaryBinnedAUPRC(threshold=bins),
        "torchmetrics error": lambda bins: torchmetrics.classification.BinaryAveragePrecision(
            thresholds=bins
        ),
    }
    figure = matplotlib.figure.Figure(figsize=(11, 3.8), layout="constrained")
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    for ax, name in zip(axes, ["sig(z-3), float32", "sig(8z)", "0.5+1e-4z"], strict=True):
        batches = batched(4096, labels, SHAPES[name](z))
        exact = fed(se.Binary(), batches).compute().average_precision
        budgets = [4**power for power in range(5, 11)]
        results = [fed(se.Binary(max_bytes=budget), batches).compute() for budget in budgets]
        width, error = zip(*(width_and_error(result, exact) for result in results), strict=True)
        ax.loglog(budgets, width, "o-", color="C0", label="streameval certain width")
        ax.loglog(
            budgets, error, "o:", color="C0", markerfacecolor="white", label="streameval error"
        )
        for (label, make), style in zip(peers.items(), ["C1s--", "C3x--"], strict=True):
            sizes, errors = zip(*_binned_errors(make, as_tensors(batches), exact), strict=True)
            ax.loglog(sizes, errors, style, label=label)
        ax.set(title=f"scores {name}", xlabel="bytes")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("error or width, in AP")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(PLOT, dpi=100)
    print(f"The plot is in docs/{PLOT.name}\n")


def run():
    widths()
    classes()
    speed()
    adaptive_speed()
    plot()
