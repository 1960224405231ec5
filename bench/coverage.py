"""How often a 95% interval holds the true value, on simulated scores and on real ones.

`python -m bench.coverage --trials 500 --positives 10 100` is a shorter run.
"""

import argparse
import math
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import streameval as se
from bench import data
from bench.harness import duration, table

TRIALS, POSITIVES = 1000, (10, 100, 1000)
SHARE, GROUPS = 0.02, 200  # of the simulated rows
KEYS = ("average_precision", "roc_auc", "f1", "precision", "recall")
HEADS = ("True AP", "Positives", "Rows", "AP", "ROC AUC", "F1", "Precision", "Recall")
DATA = Path(__file__).parents[2] / "shared" / "data"

_above = np.vectorize(lambda z: NormalDist().cdf(-z))


def true_values(shift):
    """Scores are normal, shifted for positives, and the threshold is the positives' median."""
    quantiles = np.array([NormalDist(shift).inv_cdf((n + 0.5) / 20_000) for n in range(20_000)])

    def precision(cut):
        found = SHARE * _above(cut - shift)
        return found / (found + (1 - SHARE) * _above(cut))

    p = float(precision(shift))
    values = precision(quantiles).mean(), NormalDist().cdf(shift / 2**0.5), p / (p + 0.5), p, 0.5
    return dict(zip(KEYS, values, strict=True))


def shift_for(average_precision):
    low, high = 0, 8
    while high - low > 0.005:
        middle = (low + high) / 2
        too_low = true_values(middle)["average_precision"] < average_precision
        low, high = (middle, high) if too_low else (low, middle)
    return low


def sample(random, positives, shift):
    labels = random.random(round(positives / SHARE)) < SHARE
    return labels, random.standard_normal(len(labels)) + shift * labels


def plain(random, positives, shift):
    total = se.Binary(threshold=shift)
    total.update(*sample(random, positives, shift))
    return total.compute()


def down_sampled(random, positives, shift):
    """A tenth of the negatives, at weight 10, grouped at random."""
    labels, scores = sample(random, positives, shift)
    total = se.Grouped(se.Binary(threshold=shift))
    total.update(
        labels,
        scores,
        sample_weight=np.where(labels, 1, 10),
        mask=labels | (random.random(len(labels)) < 0.1),
        group=random.integers(GROUPS, size=len(labels)),
    )
    return total.compute()


class Population(NamedTuple):
    """A public data set, whose own values are the true ones."""

    name: str
    credit: str
    labels: np.ndarray
    scores: np.ndarray
    threshold: float = 0.5

    def result(self, rows=slice(None)):
        return se.evaluate(self.labels[rows], self.scores[rows], threshold=self.threshold)

    def rows_for(self, positives):
        return round(positives / self.labels.mean())

    def sample(self, random, positives):
        """With replacement, so that the rows are independent, as the intervals assume.

        Without it, a sample would lie closer to the whole than new rows do, and flatter them.
        """
        return self.result(random.integers(len(self.labels), size=self.rows_for(positives)))


def populations():
    if not DATA.is_dir():
        print("Real data is not measured: the public data sets are not in ../shared/data.\n")
        return []

    def read(path, delimiter=","):
        return np.genfromtxt(DATA / path, None, names=True, delimiter=delimiter, encoding="utf-8")

    adult = read("saved/income_xgboost_predictions_validation.csv")
    genes = read("saved/metab_SVM_scores.txt", "\t")
    genes = genes[genes["Class"] != "unknown"]
    jobs = read("yardstick/hpc_cv.csv")
    machine = read("nab/numenta_machine_temperature_system_failure.csv")
    return [
        Population(
            "Income",
            "the Adult census set, scored in mljar/mljar-examples",
            adult["target"] == 1,
            adult["prediction"],
        ),
        Population(
            "Reviews",
            "the IMDB review set, scored in cleanlab/label-errors",
            np.load(DATA / "imdb/imdb_test_set_original_labels.npy") == 1,
            np.load(DATA / "imdb/imdb_test_set_pyx.npy")[:, 1],
        ),
        Population(
            "Genes",
            "TomatoCyc, scored in ShiuLab/ML-Pipeline",
            genes["Class"] == "special",
            genes["Mean"],
        ),
        Population(
            "Long jobs",
            "Kuhn and Johnson's hpc_cv, from tidymodels/yardstick",
            jobs["obs"] == "L",
            jobs["L"],
        ),
        Population(
            "ECG",
            "Ribeiro et al., Nat Commun 11, 1760, labelled by cardiologists; six labels pooled",
            np.loadtxt(DATA / "ecg/gold_standard.csv", delimiter=",", skiprows=1).ravel() == 1,
            np.load(DATA / "ecg/model_1.npy").ravel(),
        ),
        Population(
            "Machine",
            "Numenta's NAB; drawing rows at random removes their dependence in time",
            machine["label"] == 1,
            machine["anomaly_score"],
            threshold=0.1,
        ),
    ]


def covered(draw, positives, truth, trials):
    """For each key, the share of the trials with a defined value whose interval held the truth."""
    random, hits = np.random.default_rng(positives), {key: [] for key in KEYS}
    for trial in range(trials):
        result = draw(random, positives)
        for key in KEYS:
            low, high = result.interval(key, seed=trial)
            if not math.isnan(low):
                hits[key].append(low <= truth[key] <= high)
    return [f"{np.mean(hits[key]):.1%}" for key in KEYS]


def lines_of(name, draw, rows_for, truth, sizes, trials):
    for size in sizes:
        shares = covered(draw, size, truth, trials)
        yield [name, f"{truth[KEYS[0]]:.2f}", f"{size:,}", f"{rows_for(size):,}", *shares]


def simulated(trials, sizes):
    shifts, lines = [shift_for(target) for target in (0.1, 0.5, 0.9)], []
    for name, make, own_sizes in (
        ("Plain", plain, sizes),
        ("Down-sampled", down_sampled, [size for size in sizes if size >= 100]),
    ):
        for shift in shifts:
            draw, truth = partial(make, shift=shift), true_values(shift)
            lines += lines_of(name, draw, lambda n: round(n / SHARE), truth, own_sizes, trials)
    table(["Simulated", *HEADS], lines)


def real(trials, sizes):
    lines = []
    for one in populations():
        print(f"- {one.name}, {len(one.labels):,} rows: {one.credit}")
        truth = one.result().to_dict(KEYS)
        lines += lines_of(one.name, one.sample, one.rows_for, truth, sizes, trials)
    if lines:
        print()
        table(["Real", *HEADS], lines)


def run(trials=TRIALS, sizes=POSITIVES):
    error = 1.96 * math.sqrt(0.95 * 0.05 / trials)
    print(f"{trials:,} trials each, so a true 95% reads within {100 * error:.1f} points of that.\n")
    real(trials, sizes)
    simulated(trials, sizes)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return duration(time.perf_counter() - start)


def draw(thing):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from streameval.report import plot

    figure = Figure()
    plot(thing, figure.subplots())
    FigureCanvasAgg(figure).draw()


def speed():
    """Each on a new accumulator, so that the sorting is counted."""
    lines = []
    draw(plain(np.random.default_rng(0), 10, 1))  # the imports and the fonts
    for share in (0.01, 0.5):
        labels, z = data.latent(10_000_000, share)

        def result(labels=labels, z=z):
            total = se.Binary(threshold=1)
            total.update(labels, z)
            return total.compute()

        times = [seconds(result().interval, key) for key in KEYS[:2]]
        times += [seconds(draw, thing) for thing in (result().pr_curve(), result())]
        lines.append([f"{share:.0%}", *times])
    heads = ["AP interval", "AUC interval", "Plot of `pr_curve()`", "Plot of the result"]
    table(["10M distinct scores, positive", *heads], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--positives", type=int, nargs="+", default=POSITIVES)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    run(options.trials, options.positives)
