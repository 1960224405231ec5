"""Known answers of results: ignored classes, chance levels, comparisons, advice and limits."""

import inspect
import re
import tracemalloc

import numpy as np
import pytest

import streameval as se
from streameval.formatting.results import description_of
from streameval.report import plot

approx = pytest.approx


def fed(total, *rows, **keywords):
    total.update(*rows, **keywords)
    return total.compute()


@pytest.mark.parametrize(
    ("template", "output"),
    [
        (se.Confusion(ignore=0), [0, 1, 0]),
        (se.Confusion(2, ignore=0), [0, 1, 0]),
        (se.Multiclass(2, ignore=0), [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]),
    ],
)
def test_an_ignored_class_stays_out_of_averages_even_if_it_is_predicted(template, output):
    result = fed(template.copy(), [0, 1, 1], output)
    for average in result.macro, result.weighted:
        assert (average.recall, average.precision, average.f1) == (0.5, 1, approx(2 / 3))
        assert not any(0 in names for names in average.left_out.values())
    assert result.accuracy == 0.5
    groups = fed(se.Grouped(template), [0, 1, 1] * 40, output * 40, group=np.arange(120) // 3)
    assert groups.to_columns(["macro_recall"])["macro_recall"].tolist() == [0.5] * 40
    for low, high in groups.interval("pooled_macro_recall"), groups.pooled.interval("macro_recall"):
        assert 0.35 < low <= 0.5 <= high < 0.65


def test_the_chance_level_allows_for_missed_positives():
    total, queries = se.Binary(), se.Grouped(se.Binary())
    total.update([1, 0], [0.9, 0.1])
    total.add_missed(9)
    assert "average precision   0.1000  chance level 0.0500" in str(total.compute())
    chance = plot(total).lines[-1]
    assert chance.get_xydata().tolist() == [[0, 0.5], [0.1, 0.5]]
    queries.update([1, 0, 1, 0, 0, 0, 0], [0.9, 0.1] + [0.5] * 5, group=list("aabbbbc"))
    queries.add_missed(9, group="a")
    queries.add_missed(1, group="d")
    assert f"chance level {(0.05 + 0.25 + 0) / 3:.4f}" in str(queries.compute())


def test_a_comparison_of_groups_names_pooled_ap_and_shows_map():
    labels, queries = np.tile([1, 0], 20), np.arange(40) // 2
    a, b = (
        fed(se.Grouped(se.Binary(threshold=0)), labels, labels + shift * queries, group=queries)
        for shift in (2, 0)
    )
    lines = str(se.compare(a, b)).splitlines()
    (pooled,) = (line for line in lines if line.startswith("pooled average precision"))
    (mean,) = (line for line in lines if line.startswith("macro average precision (MAP)"))
    assert "b is better" in pooled and re.search(r"1.0000 +1.0000 +0.0000 .* unsure", mean)


def test_a_comparison_knows_which_way_is_better():
    labels = np.arange(400) % 2
    a, b = (fed(se.Binary(), labels, scores) for scores in (np.arange(400) % 4 / 4, labels))
    assert description_of(se.compare(a, b), ["fp"]).blocks[0].lines[-1][:4] == [
        "fp",
        "100",
        "0",
        "-100",
    ]


ROWS = np.arange(2000)
LABELS, CLASSES, WEIGHTS = ROWS % 5 == 0, ROWS % 3, 1 + ROWS % 7
SCORES = ROWS * 0.618 % 1 * 0.7 + LABELS / 4
MATRIX = np.eye(3)[CLASSES] / 4 + (ROWS[:, None] * [0.618, 0.414, 0.732]) % 1 * 0.7


@pytest.mark.parametrize(
    ("template", "rows", "weights", "part"),
    [
        (se.Binary(), (LABELS, SCORES), WEIGHTS, lambda r: r),
        (se.Binary(), (LABELS, SCORES), WEIGHTS, lambda r: r.precision_at_recall(0.9)),
        (se.Multiclass(3), (CLASSES, MATRIX), WEIGHTS, lambda r: r[1]),
        (se.Multiclass(3), (CLASSES, MATRIX), WEIGHTS, lambda r: r.macro),
        (se.Multilabel(3), (np.eye(3)[CLASSES], MATRIX), None, lambda r: r.micro),
    ],
)
def test_the_advice_for_a_declined_interval_works(template, rows, weights, part):
    result = part(fed(template.copy(), *rows, sample_weight=weights))
    with pytest.raises(se.InputError) as declined:
        result.interval("precision")
    advice = re.search(r"(Grouped\(.*\)), with a hash.* (interval\(.*\))", str(declined.value))
    total = eval(advice[1], vars(se) | {"template": template})
    grouped = fed(total, *rows, sample_weight=weights, group=ROWS * 7919 % 1009 % 200)
    low, high = eval(f"grouped.{advice[2]}", {"grouped": grouped})
    assert low < result.precision < high < low + 0.2


@pytest.mark.parametrize("classes", [20_000_000, 2**31 - 1])
@pytest.mark.parametrize("task", [se.Confusion, se.Multiclass, se.Multilabel])
def test_readouts_refuse_too_many_classes_before_they_allocate(cli, task, classes):
    task(classes).save("s.sev")
    tracemalloc.start()
    result = se.load("s.sev").compute()
    readouts = [result.to_columns, lambda: result.classes]
    readouts += [lambda: result.matrix] if task is not se.Multilabel else []
    for readout in readouts + ([] if task is se.Confusion else [result.to_dict, result.__str__]):
        with pytest.raises(se.InputError, match="limit"):
            readout()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.count == 0 and f"{classes:,} classes" in repr(result) and peak < 10**7
    assert "limit" in cli("show", "s.sev", "--json", status=2)


def test_a_million_classes_are_within_the_limit():
    result = fed(se.Confusion(1_100_000), [5, 7], [5, 5])
    assert result.to_columns(["tn"])["tn"][[0, 5, 7]].tolist() == [2, 0, 1]


def test_every_public_member_has_a_docstring():
    binary, classes = se.Binary().compute(), se.Multiclass(2).compute()
    alarms = se.Alarms().compute()
    things = [binary, binary.at_threshold(0), binary.at_rank(1), binary.pr_curve(), classes]
    things += [classes.macro, se.Multilabel(2).compute(), se.Grouped(se.Binary()).compute()]
    things += [se.compare(binary, binary), alarms, alarms.at_threshold(0), alarms.curve()]
    members = [(type(t), name) for t in things for name in dir(type(t)) if name[0] != "_"]
    assert [(kind, name) for kind, name in members if not inspect.getdoc(getattr(kind, name))] == []
