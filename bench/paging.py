"""How soon `recall_dropped` pages, and how seldom it does so for nothing.

`python -m bench.paging N` simulates N streams for each case. Each has 200 positives a day at random
times, and the monitor's default settings. The test reads whole steps and never revises a verdict,
so one pass gives what a poll in each minute would have seen.
"""

import sys

import numpy as np

from bench.harness import table
from streameval.inputs.times import DAY
from streameval.monitor.queries.figures import Z
from streameval.monitor.settings import Settings
from streameval.uncertainty import drops
from streameval.uncertainty.plan import wilson

PER_DAY, HISTORY, MONTH = 200, 60 * DAY, 30 * DAY
STEP, HOUR, MINUTE = Settings().step, DAY // 24, DAY // 1440


def independent(chance, times, recalls):
    return times, chance.random(len(times)) >= recalls


def in_runs(lengths):
    """Runs of misses, 10 long on average, between runs of hits of a random length."""

    def errors(chance, times, recalls):
        count, recall = len(times) // 10, recalls[0]
        hits = chance.geometric(1 / (1 + 10 * recall / (1 - recall)), count) - 1
        runs = np.column_stack([hits, lengths(chance, count)]).ravel()
        return times, np.tile([False, True], count).repeat(runs)[: len(times)]

    return errors


def ten_at_once(chance, times, recalls):
    missed = chance.random(len(times)) >= recalls
    copies = np.where(missed, 10 * (chance.random(len(times)) < 0.1), 1)
    return times.repeat(copies), missed.repeat(copies)


def simulate(seed, before, after, errors, history=HISTORY, over=1):
    """The time of each positive, whether it was missed, and when the month to watch begins."""
    chance = np.random.default_rng(seed)
    change = history + int(chance.integers(DAY))
    end = change + MONTH
    times = np.sort(chance.integers(end, size=chance.poisson(PER_DAY * end / DAY)))
    recalls = before + (after - before) * ((times - change) / over).clip(0, 1)
    return *errors(chance, times, recalls), change


def sequential(times, missed):
    """The start and the end of each page. A step counts from the first row after it."""
    numbers, places = np.unique(times // STEP, return_inverse=True)
    steps = drops.Steps(numbers * STEP, np.bincount(places, ~missed), np.bincount(places, missed))

    def seen(step):
        return np.inf if step is None else times[times.searchsorted(step + STEP)]

    return [(seen(d.found), seen(d.ended)) for d in drops.find(steps.only(np.s_[:-1])).drops]


def fixed_floor(times, missed):
    """The same for `LowRecall`: the upper end of a week's interval is under 0.8 for 30 minutes."""
    first, misses = times.searchsorted(times - 7 * DAY, "right"), np.append(0, missed.cumsum())
    failures = misses[1:] - misses[first]
    is_low = wilson(np.arange(1, len(times) + 1) - first - failures, failures, Z)[1] < 0.8
    edges = np.append(times, np.inf)[np.flatnonzero(np.diff(is_low, prepend=False, append=False))]
    return [(a + 30 * MINUTE, b) for a, b in edges.reshape(-1, 2) if b > a + 30 * MINUTE]


def pages(rule, runs, *case):
    """For each stream, the hours from the change to the start and the end of each later page."""
    for seed in range(runs):
        times, missed, change = simulate(seed, *case)
        found = (np.array(rule(times, missed)).reshape(-1, 2) - change) / HOUR
        yield found[found[:, 0] >= 0]


def delays(rule, runs, *case):
    each = list(pages(rule, runs, *case))
    hours = [found[0, 0] if len(found) else np.inf for found in each]
    ends = np.quantile(hours, [0.5, 0.9], method="higher")
    flapped = np.mean([np.isfinite(found[:, 1]).any() for found in each])
    return [*(f"{end:.1f} h" if np.isfinite(end) else "never" for end in ends), f"{flapped:.1%}"]


def false_pages(rule, runs, *case):
    return f"{np.mean([len(found) > 0 for found in pages(rule, runs, *case)]):.1%}"


def run(runs=1000):
    rules = {"`LowRecall`": fixed_floor, "`RecallDropped`": sequential}
    falls = {
        "0.9 to 0.7": (0.9, 0.7, independent),
        "0.9 to 0.01": (0.9, 0.01, independent),
        "0.95 to 0.82": (0.95, 0.82, independent),
        "0.9 to 0.7, in a stream a week old": (0.9, 0.7, independent, 7 * DAY),
        "0.9 to 0.8, slowly over the month": (0.9, 0.8, independent, HISTORY, MONTH),
        "0.9 to 0.01, with errors 10 at once": (0.9, 0.01, ten_at_once),
    }
    table(
        ["Recall falls from", "Rule", "Median delay", "90% within", "Page ends too soon"],
        [
            [name, title, *delays(rule, runs, *case)]
            for name, case in falls.items()
            for title, rule in rules.items()
        ],
    )
    steady = {
        "independent": (independent,),
        "10 in a row": (in_runs(lambda chance, count: np.full(count, 10)),),
        "10 in a row on average": (in_runs(lambda chance, count: chance.geometric(0.1, count)),),
        "10 at once": (ten_at_once,),
        "10 at once, in the stream's first month": (ten_at_once, 0),
    }
    table(
        ["Months with a false page, at a recall of 0.85 with errors", *rules],
        [
            [name, *(false_pages(rule, runs, 0.85, 0.85, *case) for rule in rules.values())]
            for name, case in steady.items()
        ],
    )


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
