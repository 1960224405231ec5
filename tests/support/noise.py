"""How often noise alone gets a slice, a class or a change named, and how often a real one is.

python tests/support/noise.py [TRIALS]
"""

import sys
from functools import partial

import numpy as np

import streameval as se
from streameval.cli.feeding.pairing import FOLDS, folds_of
from streameval.results.comparison import Comparison
from streameval.results.course import course_of
from streameval.uncertainty import shortfalls
from streameval.uncertainty.plan import Plan

SLICE = np.arange(100).repeat(np.geomspace(1500, 10, 100).astype(int))
SPOILED = 3  # the slice or class that is really worse, if one is
HOUR = 3600


def binary(random, shares, signal):
    truth = random.random(len(shares)) < shares
    return truth, random.normal(size=len(truth)) + signal * truth - 1


def guesses(random, truth, right):
    return np.where(random.random(len(truth)) < right, truth, random.integers(10, size=len(truth)))


def verdict(worse, spoiled):
    return worse[SPOILED] if spoiled else worse.any()


def slices(random, spoiled, kind):
    """Slices differ in their share of positives, or in their mix of easy and hard classes."""
    is_bad = spoiled & (SLICE == SPOILED)
    if kind == "classes":
        truth = random.binomial(9, random.random(100)[SLICE])
        said = guesses(random, truth, 0.5 + truth / 20 - 0.1 * is_bad)
        result = se.evaluate(truth, y_pred=said, group=SLICE)
    else:
        shares = np.resize([0.4, 0.02, 0.1, 0.2], 100)[SLICE]
        weights = random.lognormal(0, 0.5, len(SLICE)) if kind == "weights" else None
        rows = binary(random, shares, 2 - 0.6 * is_bad)
        result = se.evaluate(*rows, group=SLICE, sample_weight=weights, threshold=0)
    found = shortfalls.of_slices(result.each, np.ones(100, bool))
    return verdict(found.worse.any(axis=1), spoiled)


def compared_slices(random, spoiled, likeness, paired):
    """Two equally good models, whose errors have the correlation `likeness`."""
    truth, noise = random.random(len(SLICE)) < 0.2, random.normal(size=(2, len(SLICE)))
    noise[1] = likeness * noise[0] + np.sqrt(1 - likeness**2) * noise[1]
    signals = 2, 2 - 0.4 * (spoiled & (SLICE == SPOILED))
    fold, sides = random.integers(FOLDS, size=len(SLICE)), []
    for own, signal in zip(noise, signals, strict=True):
        sides.append(se.Window(se.Grouped(se.Binary(threshold=1)), span=f"{FOLDS}s", step="1s"))
        sides[-1].update(truth, own + signal * truth, group=SLICE, time=fold)
    folds = folds_of(*sides) if paired else None
    compared = Comparison(*(side.compute() for side in sides), plan=Plan(0.95, 0), folds=folds)
    return verdict(compared.changes[0].found.worse, spoiled)


def compared_classes(random, spoiled):
    truth = random.integers(10, size=5000)
    rights = 0.8, 0.8 - 0.15 * (spoiled & (truth == SPOILED))
    sides = (se.evaluate(truth, y_pred=guesses(random, truth, right)) for right in rights)
    return verdict(se.compare(*sides).changes[0].found.worse, spoiled)


def compared_boxes(random, spoiled):
    """Each of 100 images has one box, of one of 5 classes. Each detector finds it a little off."""
    labels, sides = random.integers(5, size=100), []
    truth = [{"boxes": [[0, 0, 10, 10]], "labels": [label]} for label in labels]
    for side in 0, 1:
        shifts = random.exponential(1 + 2 * (side & spoiled & (labels == SPOILED)))
        found = [
            {"boxes": [[shift, 0, 10 + shift, 10]], "labels": [label], "scores": [random.random()]}
            for shift, label in zip(shifts, labels, strict=True)
        ]
        sides.append(se.Detection())
        sides[-1].update([one | {"image_id": at} for at, one in enumerate(truth)], found)
    return verdict(se.compare(*sides).changes[0].found.worse, spoiled)


def over_time(random, spoiled, steps, unrest):
    """Each step's signal is off by a normal amount of spread `unrest`. A fall is at two thirds."""
    step = np.arange(steps).repeat(20_000 // steps)
    signal = 2 + random.normal(0, unrest, steps)[step] - 0.5 * (spoiled & (step >= steps * 2 // 3))
    total = se.Window(se.Binary(threshold=0), span=f"{steps}h", step="1h")
    total.update(*binary(random, np.full(len(step), 0.2), signal), time=step * HOUR)
    return len(course_of(total.series(), total.compute(), HOUR * 10**6, 1).periods) > 1


CASES = {
    "100 slices of unlike shares": partial(slices, kind="binary"),
    "The same with weights": partial(slices, kind="weights"),
    "100 slices of unlike classes": partial(slices, kind="classes"),
    "Two like models in 100 slices": partial(compared_slices, likeness=0.9, paired=True),
    "The same as saved states": partial(compared_slices, likeness=0.9, paired=False),
    "Two unlike models in 100 slices": partial(compared_slices, likeness=0, paired=True),
    "Two models in 10 classes": compared_classes,
    "Two detectors in 5 classes": compared_boxes,
    "5 steps": partial(over_time, steps=5, unrest=0),
    "60 steps": partial(over_time, steps=60, unrest=0),
    "60 steps that differ at random": partial(over_time, steps=60, unrest=0.25),
    "500 steps": partial(over_time, steps=500, unrest=0),
}


def run(trials=1000):
    random = np.random.default_rng(0)
    print("| Case | Noise is named | A real fall is named |\n| --- | --- | --- |")
    for name, case in CASES.items():
        false = np.mean([case(random, False) for _ in range(trials)])
        true = np.mean([case(random, True) for _ in range(trials // 5)])
        print(f"| {name} | {false:.1%} | {true:.0%} |", flush=True)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
