"""An oracle for each record of the catalogue, by its name. None stands for undefined.

Those of a part take a `Problem`. Those of all classes take rows of (truth, scores, weight), in
which the truth is a class's position or, for multilabel, a flag per label. A parameter comes last.
"""

import math
from fractions import Fraction

from oracle import Problem, mean, ratio


def _rate(name):
    return lambda problem: problem.decided().rates()[name]


def _counts(formula):
    return lambda problem, *parameter: formula(*problem.decided()[1:], *parameter)


def _fbeta(tp, fp, fn, tn, beta):
    square = Fraction(beta) ** 2
    return ratio((1 + square) * tp, (1 + square) * tp + square * fn + fp)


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


OF_WHOLE = {
    "count": lambda rows: sum(Fraction(weight) for *_, weight in rows),
    "accuracy": _accuracy,
    "balanced_accuracy": lambda rows: mean(
        [_accuracy([row for row in rows if row[0] == y]) for y in {row[0] for row in rows}]
    ),
    "mcc": _mcc,
    "top_{}_accuracy": _row_mean(lambda y, s, k: y in ranking(s)[:k]),
}
