"""Interleaved timing, with the values checked, and tables in Markdown."""

import gc
import statistics
import time
from typing import NamedTuple

ROUNDS = 3
# Short jobs suffer most from a noisy machine, so they get more rounds, for up to this long.
MOST_ROUNDS, SECONDS = 15, 20
# A contender that takes this many seconds, and 1.5 times the best peer's, is run only once.
SLOW = 2
OURS = "streameval"


class Timing(NamedTuple):
    seconds: float
    value: object


def race(contenders, tolerance=1e-5, limits=()):
    """The median time of each function, run in turn. All but `limits` must give the same value.

    The tolerance allows for the torch peers, which sum in float32.
    """
    times, values = {name: [] for name in contenders}, {}
    for done in range(MOST_ROUNDS):
        if done >= ROUNDS and sum(map(sum, times.values())) > SECONDS:
            break
        peers = [min(t) for name, t in times.items() if t and name not in (OURS, *limits)]
        for name, run in contenders.items():
            if (
                times[name]
                and name != OURS
                and min(times[name]) > max(SLOW, 1.5 * min(peers, default=SLOW))
            ):
                continue
            gc.collect()
            start = time.perf_counter()
            values[name] = run()
            times[name].append(time.perf_counter() - start)
    expected = next(iter(values.values()))
    for name, value in values.items():
        if name not in limits and not abs(value - expected) <= tolerance:
            raise SystemExit(f"{name} gave {value}, but {next(iter(values))} gave {expected}")
    return {name: Timing(statistics.median(times[name]), values[name]) for name in contenders}


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def table(heads, rows):
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
