"""Every readout of a result, against the oracle."""

import math
from fractions import Fraction

from oracle import Problem, close, mean, ratio

LEVELS = [Fraction(i, 10) for i in range(11)]
ZERO_IF_UNDEFINED = ("precision", "recall", "f1")


def check_counts(result, point):
    undefined = result.undefined
    for name, expected in point.rates().items():
        assert close(getattr(result, name), expected), name
        assert (name in undefined) == (expected is None), name


def check_point(actual, expected):
    assert (actual is None) == (expected is None)
    if expected is not None:
        assert actual.threshold == expected.threshold
        check_counts(actual, expected)


def check_area(result, name, expected):
    low, high = getattr(result, f"{name}_bounds")
    if expected is None:
        assert math.isnan(getattr(result, name))
        assert name in result.undefined
    elif result.exact:
        assert low == high == getattr(result, name)
        assert close(low, expected)
    else:
        assert 0 <= low <= high <= 1
        assert (name in result.undefined) == (high > low + 0.02)
        value = getattr(result, name)
        assert math.isnan(value) if name in result.undefined else low <= value <= high
        assert low <= expected <= high or (low == high and close(low, expected))


def check_binary(result, problem):
    check_counts(result, problem.decided())
    check_area(result, "average_precision", problem.average_precision())
    check_area(result, "roc_auc", problem.roc_auc())

    pr, roc = result.pr_curve(), result.roc_curve()
    points = [problem.at(t) for t in pr.thresholds.tolist()]
    for i, point in enumerate(points):
        assert close(pr.precision[i], point.precision)
        assert close(pr.recall[i], point.recall)
        assert close(roc.tpr[i], point.recall)
        assert close(roc.fpr[i], ratio(point.fp, problem.negatives))
    for threshold in (-math.inf, 0.1, 0.3, 0.5, 0.5 + 1e-9, math.inf):
        point = result.at_threshold(threshold)
        assert point.exact == (point.threshold == threshold)
        check_point(point, problem.at(point.threshold))
    check_best_points(result, problem, points)
    for k in (1, 3):
        if problem.rows and (top := result.at_rank(k)).exact:
            assert close(top.precision, Fraction(problem.found_in_top(k)) / k)
            assert close(top.recall, ratio(problem.found_in_top(k), problem.positives))

    if result.exact:
        assert points == problem.curve()
        assert all(map(close, result.interpolated_precision(), problem.interpolated(LEVELS)))
        assert close(
            result.interpolated_average_precision(), problem.interpolated_average_precision()
        )
        if problem.positives:
            best = problem.interpolated([point.recall for point in points])
            assert all(map(close, pr.interpolated_precision, best))


def _best(points, *goals):
    """The first point that is best at each goal in turn, to within rounding."""
    for goal in goals:
        top = max(map(goal, points), default=0)
        points = [point for point in points if goal(point) >= top - abs(top) * 1e-12]
    return points[0] if points else None


def check_best_points(result, problem, points):
    rated = points if problem.positives else []
    for floor in (0, 0.3, 0.5, 1):
        enough = [p for p in rated if p.recall >= floor - 1e-12]
        check_point(
            result.precision_at_recall(floor),
            _best(enough, lambda p: p.precision, lambda p: p.recall),
        )
        enough = [p for p in rated if p.precision >= floor - 1e-12]
        check_point(result.recall_at_precision(floor), _best(enough, lambda p: p.recall))
    check_point(
        result.best_fbeta(2), _best(points, lambda p: ratio(5 * p.tp, 5 * p.tp + 4 * p.fn + p.fp))
    )
    cheapest = _best([problem.at(None), *points], lambda p: -(p.fp + 2 * p.fn))
    check_point(result.lowest_cost(fp=1, fn=2), cheapest)


def check_averages(result, problems, in_macro, *, of_classes, ranked):
    rates = [problem.decided().rates() for problem in problems]
    for average, weights in (
        (result.macro, [int(flag) for flag in in_macro]),
        (result.weighted, [problem.positives for problem in problems]),
    ):
        for name in (*ZERO_IF_UNDEFINED, "specificity", "mcc"):
            fill = 0 if of_classes and name in ZERO_IF_UNDEFINED else None
            values = [fill if part[name] is None else part[name] for part in rates]
            assert close(getattr(average, name), mean(values, weights)), name
        if ranked:
            for name in ("average_precision", "roc_auc"):
                check_area(average, name, mean([getattr(p, name)() for p in problems], weights))
        if ranked and average.exact:
            curves = [problem.interpolated(LEVELS) for problem in problems]
            for i, value in enumerate(average.interpolated_precision(11)):
                assert close(value, mean([curve[i] for curve in curves], weights))


def check_classes(result, problems, in_macro, *, ranked):
    """`problems` maps each name to that class against the rest."""
    assert list(result.classes) == list(problems)
    check = check_binary if ranked else lambda part, problem: check_counts(part, problem.decided())
    for name, problem in problems.items():
        check(result[name], problem)
    check(result.micro, Problem([row for problem in problems.values() for row in problem.rows]))
    check_averages(result, list(problems.values()), in_macro, of_classes=True, ranked=ranked)
    check_columns(result, "class", problems)


def check_columns(result, kind, names):
    columns = result.to_columns()
    assert columns[kind].tolist() == list(names)
    for index, name in enumerate(names):
        for key, value in result[name].to_dict().items():
            assert close(columns[key][index], None if math.isnan(value) else value), key
