"""Every record of the catalogue, against its oracle and in each place where a key is used."""

import math
import random
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from catalogue_oracles import OF_PART, OF_WHOLE, ranking
from oracle import Problem, close, mean
from prometheus_client import CollectorRegistry

import streameval as se
from streameval.integrations.prometheus import Collector
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.keys import Key
from streameval.uncertainty.plan import Declined

pytestmark = pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")

NAMES = ["a", "b", "c"]
SCORES = [0, 0.125, 0.2, 0.5, 0.5, 0.6, 0.75, 1]
OF_CLASSIFIERS = [metric for metric in CATALOGUE.values() if not metric.task]
PARTS = [metric for metric in CATALOGUE.values() if metric.of_part]
WHOLES = [metric for metric in CATALOGUE.values() if metric.of_whole]


def each(metrics):
    return pytest.mark.parametrize("metric", metrics, ids=lambda metric: metric.name)


def keys(metric):
    """With a few values of its parameter."""
    if not metric.parameter:
        return [Key(metric)]
    numbers = (2, 1, 3) if metric.parameter.whole else (0.25, 0.6, 1)
    return [Key(metric, str(number)) for number in numbers]


@cache
def groups(kind, weights=(1, 1, 2, 0)):
    """Lists of rows (truth, scores, weight), some too small to define much."""
    chance = random.Random(kind)

    def row():
        flags = [chance.randrange(2) for _ in NAMES]
        truth = flags if kind == "multilabel" else chance.randrange(3)
        return truth, chance.choices(SCORES, k=3), chance.choice(weights)

    found = [[row() for _ in range(size)] for size in (1, 1, 2, 3, 4, 5, 6, 7, 7)]
    return [[row for row in rows if row[2]] for rows in found if any(row[2] for row in rows)]


def template(kind, **settings):
    return {
        "binary": lambda: se.Binary(**settings),
        "confusion": lambda: se.Confusion(NAMES),
        "multiclass": lambda: se.Multiclass(NAMES, top_k=2, **settings),
        "multilabel": lambda: se.Multilabel(NAMES, per_row=True, **settings),
    }[kind]()


@cache
def fed(kind, weights=(1, 1, 2, 0)):
    total = se.Grouped(template(kind))
    for group, rows in enumerate(groups(kind, weights)):
        truth, scores, row_weights = map(list, zip(*rows, strict=True))
        if kind == "binary":
            truth, scores = [y == 0 for y in truth], [s[0] for s in scores]
        elif kind != "multilabel":
            truth = [NAMES[y] for y in truth]
        output = [NAMES[ranking(s)[0]] for s in scores] if kind == "confusion" else scores
        total.update(truth, output, sample_weight=row_weights, group=group)
    return total


def problem(kind, rows, index=0):
    def flags(y, s):
        fired = ranking(s)[0] == index if kind in ("confusion", "multiclass") else s[index] >= 0.5
        return y[index] == 1 if kind == "multilabel" else y == index, fired

    return Problem([(*flags(y, s), s[index], w) for y, s, w in rows])


def check(kind, key, oracle):
    """In each group alone, in the columns of all groups, and pooled."""
    result, text = fed(kind).compute(), str(key)
    for rows, name, value in zip(
        groups(kind), result, result.to_columns([text])[text], strict=True
    ):
        expected = oracle(rows)
        assert close(result[name].to_dict([text])[text], expected), (text, rows)
        assert close(value, expected), (text, rows)
        assert (text in result[name].undefined) == (expected is None), (text, rows)
    every = [row for rows in groups(kind) for row in rows]
    assert close(result.to_dict([f"pooled_{text}"])[f"pooled_{text}"], oracle(every)), text


def test_each_record_has_an_oracle():
    assert {metric.name for metric in PARTS} == set(OF_PART)
    assert {metric.name for metric in WHOLES} == set(OF_WHOLE)


@pytest.mark.sampled(2)
@each(PARTS)
def test_of_one_part(metric):
    for key in keys(metric):

        def oracle(problem, key=key):
            return OF_PART[metric.name](problem, *key.arguments)

        check("binary", key, lambda rows: oracle(problem("binary", rows)))
        for kind in ("multiclass", "multilabel", "confusion")[: 3 - metric.of_part.reads_scores]:
            check(kind, key.but(part="b"), lambda rows, kind=kind: oracle(problem(kind, rows, 1)))


@each([metric for metric in PARTS if metric.in_averages in ("left out", "zero")])
def test_averages(metric):
    key = keys(metric)[0]

    def average(problems, weights, of_classes):
        values = [OF_PART[metric.name](one, *key.arguments) for one in problems]
        for one, value, weight in zip(problems, values, weights, strict=True):
            if (
                value is None
                and weight
                and metric.of_part.spoils
                and one.positives
                and one.negatives
            ):
                return None
        fill = 0 if of_classes and metric.in_averages == "zero" else None
        return mean([fill if value is None else value for value in values], weights)

    def over_classes(rows, weighted):
        problems = [problem("multiclass", rows, index) for index in range(3)]
        occurs = [int(p.positives + p.decided().fp > 0) for p in problems]
        return average(problems, [p.positives for p in problems] if weighted else occurs, True)

    if not (metric.of_part.spoils or metric.of_top_ranks):
        check("multiclass", key.but(average="macro"), lambda rows: over_classes(rows, False))
        check("multiclass", key.but(average="weighted"), lambda rows: over_classes(rows, True))
    problems, text = [problem("binary", rows) for rows in groups("binary")], f"macro_{key}"
    found = fed("binary").compute().to_dict([text])[text]
    assert close(found, average(problems, [1] * len(problems), False))


def whole_kinds(metric):
    """The tasks that its record names, which are those that have the facts it needs."""
    named = metric.whole_tasks.names.lower().split(" or ")
    for kind in "binary", "confusion", "multiclass", "multilabel":
        assert metric.whole_tasks.include(template(kind).compute().data.setup) == (kind in named)
    return named


@each(WHOLES)
def test_of_all_classes(metric):
    for key in keys(metric):
        for kind in whole_kinds(metric):
            check(kind, key, lambda rows, key=key: OF_WHOLE[metric.name](rows, *key.arguments))


def forms(metric):
    """Pairs of a task and a key that it answers."""
    key = keys(metric)[0]
    found = [("binary", key), ("multiclass", key.but(part="b"))] if metric.of_part else []
    if metric.of_part and metric.in_averages and not metric.of_top_ranks:
        found.append(("multilabel", key.but(average="macro")))
    return found + ([(whole_kinds(metric)[-1], key)] if metric.of_whole else [])


@each(OF_CLASSIFIERS)
def test_an_interval_holds_the_value_or_declines_with_a_reason(metric):
    for kind, key in forms(metric):
        grouped = fed(kind, (1,)).compute()
        value = grouped.pooled.to_dict([str(key)])[str(key)]
        for result, text in (grouped.pooled, str(key)), (grouped, f"pooled_{key}"):
            try:
                low, high = result.interval(text)
            except Declined as declined:
                assert len(declined.reason) > 20
            else:
                assert metric.range[0] <= low <= value <= high <= metric.range[1] or (
                    math.isnan(value) and math.isnan(low)
                ), text
                assert low != high, text


@each(OF_CLASSIFIERS)
def test_it_serves_comparisons_gates_and_prometheus(metric, cli):
    kind, key = forms(metric)[0]
    total, text = fed(kind, (1,)), f"pooled_{key}"
    value = total.compute().to_dict([text])[text]
    registry = CollectorRegistry()
    registry.register(Collector({"s": total}, [text]))
    (sample,) = next(registry.collect()).samples
    assert re.fullmatch(r"streameval_\w+", sample.name) and sample.value == value
    assert se.compare(total, total).to_dict([f"b_{key}", f"delta_{key}"]) == {
        f"b_{key}": value,
        f"delta_{key}": 0,
    }
    total.save("s.sev")
    cli("show", "s.sev", "--json", "--require", f"{text}=={float(value)!r}")


@each([metric for metric in PARTS if metric.of_part.bounds])
def test_bounds_on_cells_hold_the_exact_value(metric):
    generator = np.random.default_rng(0)
    for size, budget, weights in [
        (40, 256, None),
        (300, 256, 3),
        (300, 1024, None),
        (9, 512, None),
    ]:
        scores = generator.random((size, 3)).round(generator.integers(2, 5))
        truth = (scores + generator.random((size, 3))).argmax(axis=1)
        for kind, key in forms(metric):
            exact, bounded = (
                template(kind),
                template(kind, max_bytes=budget * (1 + 2 * (kind != "binary"))),
            )
            rows = {
                "binary": (truth == 0, scores[:, 0]),
                "multiclass": (np.array(NAMES)[truth], scores),
                "multilabel": (np.eye(3)[truth], scores),
            }[kind]
            for total in exact, bounded:
                total.update(*rows, sample_weight=weights)
            for one in (Key.parse(str(key).replace("_2", f"_{k}")) for k in (2, 17)):
                (value,) = exact.compute().to_dict([str(one)]).values()
                low, high = bounded.compute().to_dict([str(one.but(bounds=True))]).values()
                assert low <= value <= high or low == high == pytest.approx(value), (one, size)
                assert low == high or size > 9


@each([metric for metric in OF_CLASSIFIERS if not metric.parameter])
def test_a_key_without_a_parameter_is_an_attribute(metric):
    for kind, key in forms(metric):
        result = fed(kind).compute().pooled
        owner = result[key.part] if key.part else result.macro if key.average else result
        found = getattr(owner, metric.name)
        with suppress(TypeError):
            found = found()
        assert repr(found) == repr(result.to_dict([str(key)])[str(key)])


def test_the_manual_has_the_catalogue():
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    lines = re.findall(r"^\| `([^`]+)` \| (.+) \| (higher|lower|) ?\|$", page, re.M)
    assert lines == [
        (
            metric.name.format(f"<{metric.parameter.symbol}>" if metric.parameter else ""),
            metric.meaning,
            metric.better or "",
        )
        for metric in CATALOGUE.values()
    ]
