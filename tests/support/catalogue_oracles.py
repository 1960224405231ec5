"""An oracle for each record of the catalogue, by its name. None stands for undefined.

Those of a part take a `Problem`. Those of all classes take rows of (truth, scores, weight), in
which the truth is a class's position or, for multilabel, a flag per label. A parameter comes last.
"""

import math
import sys
from fractions import Fraction
from itertools import combinations, pairwise, product

from oracle import Problem, mean, ratio


def _rate(name):
    return lambda problem: problem.decided().rates()[name]


def _counts(formula):
    return lambda problem, *parameter: formula(*problem.decided()[1:], *parameter)


def _fbeta(tp, fp, fn, tn, beta):
    square = Fraction(beta) ** 2
    return ratio((1 + square) * tp, (1 + square) * tp + square * fn + fp)


def _kappa(pairs, cost):
    """Pairs are (true class, predicted class, weight)."""
    observed = mean([cost(y, p) for y, p, _ in pairs], [w for *_, w in pairs])
    drawn = [(cost(y, p), v * w) for y, _, v in pairs for _, p, w in pairs]
    by_chance = mean([one for one, _ in drawn], [w for _, w in drawn])
    return 1 - observed / by_chance if by_chance else None


_KAPPAS = {
    "kappa": lambda y, p: int(y != p),
    "linear_kappa": lambda y, p: abs(y - p),
    "quadratic_kappa": lambda y, p: (y - p) ** 2,
}


def _surprise(probability):
    epsilon = sys.float_info.epsilon
    return Fraction(-math.log(min(max(probability, epsilon), 1 - epsilon)))


def _mean_loss(loss):
    def oracle(problem):
        return mean([loss(y, s) for y, _, s, _ in problem.rows], [w for *_, w in problem.rows])

    return oracle


def _calibration_error(problem):
    gaps = [0] * 15
    for y, _, s, w in problem.rows:
        gaps[sum(s >= edge / 15 for edge in range(1, 15))] += w * (y - Fraction(s))
    return ratio(sum(map(abs, gaps)), sum(w for *_, w in problem.rows))


def _over_orders(value):
    """The mean over all orders of tied rows. `value` takes the ranks of the positives, from 1."""

    def oracle(problem, k=None):
        if not problem.positives:
            return None
        k, choices = k or math.inf, []
        for before, point in pairwise([problem.at(None), *problem.curve()]):
            first, last = int(before.tp + before.fp) + 1, int(point.tp + point.fp)
            choices.append(combinations(range(first, last + 1), int(point.tp - before.tp)))
            if last >= k or (k == math.inf and point.tp):  # no later row can matter
                break
        orders = ([r for tie in ties for r in tie if r <= k] for ties in product(*choices))
        return mean([value(ranks, problem.positives, k) for ranks in orders])

    return oracle


def _ndcg(ranks, positives, k):
    def gain(ranks):
        return sum(1 / math.log2(rank + 1) for rank in ranks)

    return Fraction(gain(ranks) / gain(range(1, int(min(positives, k)) + 1)))


_reciprocal_rank = _over_orders(lambda ranks, *_: Fraction(1, ranks[0]) if ranks else 0)


def _average_precision_at(problem, k):
    """A tie is one step, and across the cut its positives count pro rata."""
    gained, found = 0, 0
    for point in problem.curve():
        found, before = problem.found_in_top(min(k, point.tp + point.fp)), found
        gained += (found - before) * point.precision
    return ratio(gained, problem.positives)


def _point_oracles(name, choose, rate):
    def value(problem, number):
        point = choose(problem, Fraction(str(number)))
        return point and rate(point, number)

    def threshold(problem, number):
        point = choose(problem, Fraction(str(number)))
        return point and point.threshold

    return {name: value, f"{name}_threshold": threshold}


def _most_precise(problem, floor):
    met = [p for p in problem.curve() if problem.positives and p.recall >= floor]
    return max(met, key=lambda p: (p.precision, p.tp, p.threshold), default=None)


def _most_recall(problem, floor):
    met = [p for p in problem.curve() if problem.positives and p.precision >= floor]
    return max(met, key=lambda p: (p.tp, p.threshold), default=None)


def _within_fpr(problem, limit):
    points = [problem.at(None), *problem.curve()] if problem.positives * problem.negatives else []
    met = [p for p in points if p.fp <= limit * problem.negatives]
    return max(met, key=lambda p: p.tp, default=None)


def _best_fbeta(problem, beta):
    return max(problem.curve(), key=lambda p: _fbeta(*p[1:], beta), default=None)


OF_PART = {
    **{name: _rate(name) for name in Problem([]).decided().rates()},
    "exact": lambda problem: True,
    "f{}": _counts(_fbeta),
    "iou": _counts(lambda tp, fp, fn, tn: ratio(tp, tp + fp + fn)),
    "average_precision": Problem.average_precision,
    "roc_auc": Problem.roc_auc,
    "interpolated_average_precision": Problem.interpolated_average_precision,
    "precision_at_{}": lambda p, k: Fraction(p.found_in_top(k)) / k if p.rows or p.missed else None,
    "recall_at_{}": lambda p, k: ratio(p.found_in_top(k), p.positives),
    "fpr": _counts(lambda tp, fp, fn, tn: ratio(fp, fp + tn)),
    "npv": _counts(lambda tp, fp, fn, tn: ratio(tn, tn + fn)),
    "selection_rate": _counts(lambda tp, fp, fn, tn: ratio(tp + fp, tp + fp + fn + tn)),
    "lift": _counts(lambda tp, fp, fn, tn: ratio(tp * (tp + fp + fn + tn), (tp + fp) * (tp + fn))),
    **{
        name: lambda p, cost=cost: _kappa([(int(y), int(f), w) for y, f, _, w in p.rows], cost)
        for name, cost in _KAPPAS.items()
    },
    "log_loss": _mean_loss(lambda y, s: _surprise(s if y else 1 - s)),
    "brier": _mean_loss(lambda y, s: (Fraction(s) - y) ** 2),
    "calibration_error": _calibration_error,
    "reciprocal_rank": _reciprocal_rank,
    "reciprocal_rank_at_{}": _reciprocal_rank,
    "r_precision": lambda p: p.found_in_top(p.positives) / p.positives if p.positives else None,
    "hit_rate_at_{}": _over_orders(lambda ranks, *_: int(bool(ranks))),
    "ndcg_at_{}": _over_orders(_ndcg),
    "average_precision_at_{}": _average_precision_at,
    **_point_oracles("precision_at_recall_{}", _most_precise, lambda p, _: p.precision),
    **_point_oracles("recall_at_precision_{}", _most_recall, lambda p, _: p.recall),
    **_point_oracles("recall_at_fpr_{}", _within_fpr, lambda p, _: p.recall),
    **_point_oracles("best_f{}", _best_fbeta, lambda p, beta: _fbeta(*p[1:], beta)),
}


def ranking(scores):
    """Positions from the highest score down. Ties go to the first."""
    return sorted(range(len(scores)), key=lambda position: -scores[position])


def _row_mean(value):
    def oracle(rows, *parameter):
        values = [value(truth, scores, *parameter) for truth, scores, _ in rows]
        return mean(values, [Fraction(weight) for *_, weight in rows])

    return oracle


def _pair_mean(value, rows):
    """Over a true class and a predicted class that are drawn independently."""
    pairs = [(y, ranking(s)[0], Fraction(v) * Fraction(w)) for y, _, v in rows for _, s, w in rows]
    return mean([value(y, p) for y, p, _ in pairs], [weight for *_, weight in pairs])


_accuracy = _row_mean(lambda y, s: ranking(s)[0] == y)


def _mcc(rows):
    if not rows:
        return None
    as_true = [(y, [c == y for c in range(len(s))], w) for y, s, w in rows]
    as_predicted = [(ranking(s)[0], s, w) for _, s, w in rows]
    both, true, predicted = (_pair_mean(int.__eq__, r) for r in (rows, as_true, as_predicted))
    return ratio(_accuracy(rows) - both, Fraction(math.sqrt((1 - true) * (1 - predicted))))


def _of_labels(formula):
    """The mean over rows of a formula of a row's true and predicted labels, in which 0/0 is 0."""

    def of_row(truth, scores):
        true, predicted = ({i for i, v in enumerate(side) if v >= 0.5} for side in (truth, scores))
        return formula(true, predicted) or 0

    return _row_mean(of_row)


OF_WHOLE = {
    "count": lambda rows: sum(Fraction(weight) for *_, weight in rows),
    "accuracy": _accuracy,
    "balanced_accuracy": lambda rows: mean(
        [_accuracy([row for row in rows if row[0] == y]) for y in {row[0] for row in rows}]
    ),
    "mcc": _mcc,
    "top_{}_accuracy": _row_mean(lambda y, s, k: y in ranking(s)[:k]),
    **{
        name: lambda rows, cost=cost: _kappa([(y, ranking(s)[0], w) for y, s, w in rows], cost)
        for name, cost in _KAPPAS.items()
    },
    "log_loss": _row_mean(lambda y, s: _surprise(s[y])),
    "brier": _row_mean(lambda y, s: sum((Fraction(p) - (c == y)) ** 2 for c, p in enumerate(s))),
    "subset_accuracy": _of_labels(lambda true, predicted: true == predicted),
    "samples_precision": _of_labels(lambda t, p: ratio(len(t & p), len(p))),
    "samples_recall": _of_labels(lambda t, p: ratio(len(t & p), len(t))),
    "samples_f1": _of_labels(lambda t, p: ratio(2 * len(t & p), len(t) + len(p))),
}
