"""Adaptive cells, the default of `max_bytes`: certain bounds and true points, and narrow ones."""

import copy
import io
import json
import math
import pickle
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from checks import check_binary, check_counts
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Problem
from sizes import sized
from subjects import SCORES

import streameval as se
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.keys import Key
from streameval.state.saving import archive

pytestmark = pytest.mark.filterwarnings("ignore:.* is only known to lie")
GOLDEN = Path(__file__).parents[1] / "golden" / "format-2"
BUDGET = 1 << 16
TASKS = se.Binary, partial(se.Multiclass, 3), partial(se.Multilabel, 3)
WEIGHTS = st.sampled_from([[1], [1], [1, 2, 50], [1, 0.5, 0.001, 7.3], [1, 1e-9, 1e12]])
PROBABILITIES = st.floats(0, 1) | st.sampled_from([0.3, 0.3 + 1e-9, 1 - 2**-53, 5e-324])
BOUNDED_KEYS = [
    Key(metric, number)
    for metric in CATALOGUE.values()
    if metric.of_part and metric.of_part.bounds
    for number in (("2", "11") if metric.parameter else (None,))
]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def streamed(total, labels, scores, size=8192):
    for at in range(0, len(labels), size):
        total.update(labels[at : at + size], scores[at : at + size])
    return total


def width(result):
    low, high = result.average_precision_bounds
    return high - low


@pytest.fixture(scope="module")
def latent():
    random = np.random.default_rng(0)
    labels = random.random(187_500) < 0.01
    return labels, random.normal(size=len(labels)) + 2.5 * labels


@pytest.fixture(scope="module")
def fallback(latent):
    labels, z = latent
    return labels, np.where(np.arange(len(z)) % 10 == 0, 0.3, sigmoid(z - 3))


def drawn_rows(data, scores, weights):
    row = st.tuples(scores, st.booleans(), st.sampled_from(weights))
    rows = data.draw(st.lists(row, min_size=12, max_size=40))
    order = data.draw(st.sampled_from([None, lambda r: r[0], lambda r: -r[0], lambda r: r[1]]))
    return sorted(rows, key=order) if order else rows


def fed(total, rows):
    scores, labels, weights = zip(*rows, strict=True)
    total.update(labels, scores, sample_weight=weights)
    return total


def merged_in_any_tree(data, rows, budget=256):
    """From exact, grid and adaptive shards. Each sum passes through the reader's checks."""
    kinds = [{}, {"max_bytes": budget, "adaptive": False}, {"max_bytes": budget + 700}]
    kinds += 2 * [{"max_bytes": budget}]
    shards, size = [se.Binary(threshold=0, **kinds[-1])], data.draw(st.sampled_from([7, 13, 80]))
    for at in range(0, len(rows), size):
        shard = se.Binary(threshold=0, **data.draw(st.sampled_from(kinds)))
        shards.append(fed(shard, rows[at : at + size]))
    while len(shards) > 1:
        one, other = (shards.pop(data.draw(st.integers(0, len(shards) - 1))) for _ in range(2))
        shards.append(se.from_bytes((one + other).to_bytes()))
    assert (shards[0].adaptive, shards[0].max_bytes) == (True, budget)
    return shards[0]


@settings(max_examples=20)
@given(data=st.data(), weights=WEIGHTS, missed=st.integers(0, 2))
def test_bounds_hold_and_points_are_true_through_any_merge_tree(data, weights, missed):
    rows = drawn_rows(data, SCORES, weights[:2] if weights[-1] > 1e9 else weights)
    total = merged_in_any_tree(data, rows)
    total.add_missed(missed)
    check_binary(total.compute(), Problem([(y, s >= 0, s, w) for s, y, w in rows], missed))


@pytest.mark.filterwarnings("ignore:fractional weights give the rows no ranks")
@settings(max_examples=15)
@given(data=st.data(), weights=WEIGHTS)
def test_the_bounds_of_every_metric_hold(data, weights):
    rows = drawn_rows(data, PROBABILITIES, weights)
    result, exact = merged_in_any_tree(data, rows).compute(), fed(se.Binary(), rows).compute()
    for key in BOUNDED_KEYS:
        (value,) = exact.to_dict([str(key)]).values()
        low, high = result.to_dict([str(key.but(bounds=True))]).values()
        assert low <= value <= high or low == pytest.approx(value, nan_ok=True), key


@settings(max_examples=15)
@given(data=st.data(), weights=WEIGHTS, budget=st.sampled_from([1024, 1500]))
def test_every_edge_of_the_grid_at_a_quarter_of_the_budget_is_kept(data, weights, budget):
    rows = drawn_rows(data, SCORES, weights)
    rows += [(score / 3, label, weight) for score, label, weight in rows]
    coarse = fed(se.Binary(max_bytes=budget // 4, adaptive=False), rows).compute()
    result = merged_in_any_tree(data, rows, budget).compute()
    assert set(coarse.pr_curve().thresholds) <= set(result.pr_curve().thresholds)


@settings(max_examples=15)
@given(data=st.data(), threshold=PROBABILITIES)
def test_another_threshold_gives_the_true_counts_or_names_some_that_do(data, threshold):
    rows = drawn_rows(data, PROBABILITIES, [1, 3])
    total = merged_in_any_tree(data, rows)
    try:
        moved = [total.with_threshold(threshold)]
    except se.InputError as error:
        named = re.search(r"work are (\S+) and (\S+)", str(error)).groups()
        moved = [total.with_threshold(float(text)) for text in named]
    for one in moved:
        assert one.adaptive
        problem = Problem([(y, s >= one.threshold, s, w) for s, y, w in rows])
        check_counts(one.compute(), problem.decided())


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "shape",
    [
        lambda z, chance: sigmoid(z - 3).astype(np.float32),
        lambda z, chance: np.where(chance < 0.1, 0.3, sigmoid(z - 3)),
        lambda z, chance: np.where(chance < 0.5, sigmoid(z.clip(-2, 5.8).round(1) - 3), sigmoid(z)),
        lambda z, chance: np.where(z > 1, 0.7 + 1e-7 * z, sigmoid(z - 3)),
    ],
)
def test_width_and_size_in_any_order_and_from_shards(latent, shape):
    """A sixteenth of the manual's rows and budget, so sixteen times its widths."""
    labels, scores = latent[0], shape(latent[1], np.random.default_rng(1).random(len(latent[0])))
    exact = streamed(se.Binary(), labels, scores).compute().average_precision

    def total_of(rows):
        return streamed(se.Binary(max_bytes=BUDGET, adaptive=True), labels[rows], scores[rows])

    up = scores.argsort()
    totals = [total_of(rows) for rows in (slice(None), up, up[::-1], labels.argsort(kind="stable"))]
    totals.append(se.merge(total_of(slice(first, None, 8)) for first in range(8)))
    for total in totals:
        low, high = total.compute().average_precision_bounds
        assert low <= exact <= high <= low + 16 * 1.2e-4
        assert max(total.nbytes, len(total.to_bytes())) <= BUDGET + 4096


def test_many_classes_are_narrower_than_on_the_grid():
    random = np.random.default_rng(0)
    labels, logits = random.integers(100, size=5000), random.normal(size=(5000, 100))
    logits[np.arange(5000), labels] += 2.5
    exact, grid, adaptive = (
        streamed(se.Multiclass(100, from_logits=True, **budget), labels, logits, 500).compute()
        for budget in ({}, {"max_bytes": 102_400, "adaptive": False}, {"max_bytes": 102_400})
    )
    assert width(adaptive.macro) < width(grid.macro) / 3
    for average in "macro", "micro":
        low, high = getattr(adaptive, average).average_precision_bounds
        assert low <= getattr(exact, average).average_precision <= high


def test_wherever_there_is_a_budget_it_is_the_default():
    assert [make(max_bytes=4096).adaptive for make in TASKS] == [True] * 3
    assert [make().adaptive for make in TASKS] == [False] * 3
    for adaptive, text in (True, "max_bytes=4096"), (False, "max_bytes=4096, adaptive=False"):
        saved = se.Grouped(se.Binary(max_bytes=4096, adaptive=adaptive)).to_bytes()
        assert repr(se.from_bytes(saved)).startswith(f"<Grouped(Binary({text}))")
        assert json.loads(np.load(io.BytesIO(saved))["header.json"])["format"] == 2 + adaptive


@pytest.mark.parametrize("key", ["average_precision", "roc_auc", "log_loss", "recall_at_900"])
@pytest.mark.parametrize("adaptive", [True, False])
def test_a_value_with_wide_bounds_is_undefined_and_the_budget_it_names_does(
    fallback, key, adaptive
):
    result = streamed(se.Binary(max_bytes=256, adaptive=adaptive), *fallback).compute()
    low, high = result.to_dict([f"{key}_bounds"]).values()
    assert high - low > 0.02
    assert f"{key}_bounds" not in result.undefined
    with pytest.warns(se.StreamevalWarning, match="So some figures are undefined"):
        assert math.isnan(result.to_dict([key])[key])
    (budget,) = re.findall(r'max_bytes="(\w+)"', result.undefined[key])
    exact = streamed(se.Binary(), *fallback).compute().to_dict([key])
    again = streamed(se.Binary(max_bytes=budget), *fallback).compute()
    assert again.to_dict([key]) == pytest.approx(exact, abs=0.01)


def test_an_average_stands_if_its_own_bounds_are_narrow(fallback):
    total = se.Grouped(se.Binary(max_bytes=256))
    total.update(*fallback, group=-1)
    total.update(np.arange(200) % 2, np.arange(200) % 2, group=np.arange(200) // 2)
    result = total.compute()
    assert "max_bytes" in result[-1].undefined["average_precision"]
    assert np.isnan(result.to_columns(["average_precision"])["average_precision"]).sum() == 1
    assert 0.99 < result.macro.average_precision < 1


@pytest.mark.sampled(3)
@pytest.mark.parametrize(("count", "start", "stop"), [(1, 0.5, 1), (5, 0.3, 0.4), (40, 0.9, 1)])
def test_popular_scores_may_start_and_stop_anywhere(latent, count, start, stop):
    """A sixteenth of the manual's rows and budget, so sixteen times its widths."""
    labels, random = latent[0], np.random.default_rng(count)
    scores, progress = sigmoid(latent[1] - 3), np.linspace(0, 1, len(labels))
    chosen = (start <= progress) & (progress <= stop) & (random.random(len(labels)) < 0.3)
    scores[chosen] = random.choice(0.2 + 0.7 * random.random(count), chosen.sum())
    empty, steps = se.Binary(max_bytes=BUDGET), (progress * 31.99).astype(int)
    often_read, window = empty.copy(), se.Window(empty, span="1m", step="1s")
    for at in range(0, len(labels), 100):
        often_read.update(labels[at : at + 100], scores[at : at + 100])
        often_read.compute()
    window.update(labels, scores, time=steps)
    shards = (streamed(empty.copy(), labels[steps == i], scores[steps == i]) for i in range(32))
    exact = streamed(se.Binary(), labels, scores).compute()
    for total in streamed(empty.copy(), labels, scores), often_read, window, se.merge(shards):
        result = se.from_bytes(total.to_bytes()).compute()
        for key, widest in {"average_precision": 16e-4, "roc_auc": 16e-4}.items():
            low, high = getattr(result, f"{key}_bounds")
            assert low <= getattr(exact, key) <= high <= low + widest


@pytest.mark.filterwarnings("ignore:fractional weights give the rows no ranks")
@pytest.mark.parametrize("seed", range(sized(12, 60)))
def test_nested_cells_have_certain_bounds_and_true_points(seed):
    random = np.random.default_rng(seed)
    size, budget = random.choice([60, 400, 3000]), random.choice([512, 1024, 4096]).item()
    scores = random.random(size).astype(random.choice([np.float32, np.float64]))
    labels = random.random(size) < scores ** random.choice([1, 6])
    for popular in [scores.max(), *random.choice(scores, 3)]:  # so at the ends of cells too
        scores[(np.arange(size) > random.integers(size)) & (random.random(size) < 0.2)] = popular
    weights = random.choice([[1] * 4, [1] * 4, [1, 1, 2, 50], [1, 0.5, 1e-3, 7.3]][seed % 4], size)
    order = scores.argsort() if seed % 5 == 0 else np.arange(size)
    shards = []
    for rows in np.array_split(order, random.integers(1, 9)):
        shards.append(se.Binary(max_bytes=budget))
        for batch in np.array_split(rows, random.integers(1, 5)):
            shards[-1].update(labels[batch], scores[batch], sample_weight=weights[batch])
            shards[-1].compute()
    while len(shards) > 1:
        one, other = (shards.pop(random.integers(len(shards))) for _ in range(2))
        shards.append(se.from_bytes((one + other).to_bytes()))
    result, exact = shards[0].compute(), se.evaluate(labels, scores, sample_weight=weights)
    ranks = (1, 2, size // 10, size // 2)
    for key in {key.but(parameter=key.parameter and str(k)) for key in BOUNDED_KEYS for k in ranks}:
        (value,) = exact.to_dict([str(key)]).values()
        low, high = result.to_dict([str(key.but(bounds=True))]).values()
        assert low <= value <= high or low == pytest.approx(value, nan_ok=True), key
    curve, whole = result.roc_curve(), exact.roc_curve()
    true = np.isin(whole.thresholds, curve.thresholds)
    assert (curve.fpr, curve.tpr) == (
        pytest.approx(whole.fpr[true]),
        pytest.approx(whole.tpr[true]),
    )
    for point in result.best_fbeta(), result.at_threshold(popular), result.recall_at_fpr(0.3):
        if point and point.threshold is not None:
            assert point.counts == pytest.approx(exact.at_threshold(point.threshold).counts)


def test_the_same_calls_give_the_same_bytes_and_copies_carry_on_alike(fallback):
    labels, scores = (column[:60_000] for column in fallback)
    one, other = (streamed(se.Binary(max_bytes=8192, adaptive=True), labels, scores) for _ in "ab")
    assert one.to_bytes() == other.to_bytes()
    twins = [one, copy.deepcopy(one), pickle.loads(pickle.dumps(one))]
    assert len({streamed(twin, labels, 1 - scores).to_bytes() for twin in twins}) == 1


def test_a_window_reads_as_its_saved_copy_does(fallback):
    window = se.Window(se.Binary(max_bytes=1024, adaptive=True), span="40s", step="10s")
    for i, second in enumerate([30, 0, 10, 30, 20, 30]):
        window.update(*(column[2000 * i :][:2000] for column in fallback), time=second)
        assert width(window.compute()) == width(se.from_bytes(window.to_bytes()).compute())


def test_exact_while_the_scores_fit():
    total = se.Binary(max_bytes=32 * 100, adaptive=True)
    total.update(np.arange(100) % 2, 0.25 + np.arange(100) * 2.0**-54)  # neighbouring floats
    assert total.compute().exact
    total.update(1, 0.995)
    assert not total.compute().exact


@pytest.mark.parametrize(
    "wrap", [lambda t: t, se.Grouped, lambda t: se.Window(t, span="1m", step="1s")]
)
@pytest.mark.parametrize("other", [{}, *({"max_bytes": n, "adaptive": False} for n in (256, 512))])
def test_a_sum_is_adaptive_if_either_side_is(wrap, other):
    sides = wrap(se.Binary(max_bytes=512, adaptive=True)), wrap(se.Binary(**other))
    keys = {se.Grouped: {"group": "a"}, se.Window: {"time": 0}}.get(type(sides[0]), {})
    sides[1].update(np.arange(40) % 2, np.arange(40) / 40, **keys)
    expected = wrap(se.Binary(max_bytes=other.get("max_bytes", 512), adaptive=True))
    for total in sides[0] + sides[1], sides[1] + sides[0]:
        assert archive.unpack(total.to_bytes())[1].keys().isdisjoint({"cells.levels"})
        assert se.from_bytes(total.to_bytes()) == total
        assert "40 rows" in repr(total)
        total.reset()
        assert total == expected


def test_a_checkpoint_does_not_make_an_accumulator_adaptive():
    adaptive = se.Binary(max_bytes=256, adaptive=True)
    with pytest.raises(se.MergeError, match=r"create Binary\(max_bytes=256\)"):
        se.Binary(max_bytes=256, adaptive=False).load_state_dict(adaptive.state_dict())
    adaptive.load_state_dict(se.Binary(max_bytes=256, adaptive=False).state_dict())
    assert adaptive.adaptive


def test_it_needs_a_budget():
    with pytest.raises(se.InputError, match="set max_bytes"):
        se.Multilabel(2, adaptive=True)


def saved_cells(low, high, **arrays):
    header, saved = archive.unpack(
        fed(se.Binary(max_bytes=256, adaptive=True), [(0, 1, 1)]).to_bytes()
    )
    ones = np.ones(len(low), np.uint8)
    cells = {"low": low, "high": high, "positives": ones, "negatives": ones, "sizes": [len(low)]}
    saved |= {f"cells.{name}": np.array(array) for name, array in (cells | arrays).items()}
    return archive.pack(header, saved)


@pytest.mark.parametrize(
    ("low", "high", "arrays"),
    [
        ([0.25, 0.41], [0.4, 0.45], {}),  # apart, but the second lies in the node of the first
        ([0.25, 0.25], [0.25, 0.4], {}),  # a nested cell before its host
        ([0.25, 0.3, 0.3], [0.4, 0.3, 0.3], {}),
        ([0.3, 0.25], [0.3, 0.25], {}),
        ([0.3], [0.25], {}),
        ([-0.25], [0.25], {}),
        ([0.25], [np.nan], {}),
        ([0.25], [0.3], {"positives": [0], "negatives": [0]}),
        ([0.25], [0.3], {"negatives": [-1]}),
        ([0.25], [0.3], {"levels": [0]}),
        (np.arange(33.0), np.arange(33.0), {}),  # far more than the budget holds
    ],
)
def test_impossible_cells_under_a_good_checksum(low, high, arrays):
    assert se.from_bytes(saved_cells([0.25, 0.45], [0.3, 0.45])).adaptive
    assert se.from_bytes(saved_cells([0.25, 0.25, 0.3], [0.4, 0.25, 0.3])).adaptive
    with pytest.raises(se.StateError, match="damaged"):
        se.from_bytes(saved_cells(low, high, **arrays))


def test_on_the_command_line(cli, fallback):
    labels, scores = (column[:20_000].tolist() for column in fallback)
    table = "label,score\n" + "".join(f"{y:d},{s}\n" for y, s in zip(labels, scores, strict=True))
    cli("--max-bytes", "4KiB", "--save", "s.sev", table=table)
    assert repr(se.load("s.sev")) == "<Binary(max_bytes=4096): 20,000 rows>"
    cli("--max-bytes", "4KiB", "--no-adaptive", "--save", "s.sev", table=table)
    assert not se.load("s.sev").adaptive
    assert "--max-bytes" in cli("--adaptive", table=table, status=2)
    assert "--adaptive" in cli("--pred", "score", "--adaptive", table=table, status=2)


def golden_states(**budget):
    """The rows of the golden files. Which cells they get is no part of the format."""
    rows = np.arange(90)
    labels, scores = rows * 7 % 5 < 2, np.where(rows % 4 == 0, 0.3, rows * 37 % 53 / 64)
    matrix = np.stack([scores, scores[::-1], rows % 7 / 10], axis=1)
    binary, multiclass = se.Binary(threshold=0, **budget), se.Grouped(se.Multiclass(3, **budget))
    window = se.Window(se.Multilabel(3, **budget), span="3m", step="1m")
    binary.update(labels, 4 * scores - 1, sample_weight=rows / 8)
    multiclass.update(rows % 3, matrix, group=rows % 2)
    window.update(matrix[::-1] > 0.3, matrix, time=rows * 11 % 60 * 3)
    return {"binary": binary, "grouped": multiclass, "window": window}


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("binary", "average_precision", (0.5532182470896, 0.5717255554013)),
        ("grouped", "pooled_macro_average_precision", (0.2645818159349, 0.5306529099000)),
        ("window", "macro_roc_auc", (0.3461790364403, 0.4746011369898)),
    ],
)
def test_golden_files(name, key, expected):
    path = GOLDEN / f"adaptive-{name}.sev"
    loaded = se.load(path)
    low, high = loaded.compute().to_dict([f"{key}_bounds"]).values()
    assert (low, high) == pytest.approx(expected, abs=1e-12)
    assert low < golden_states()[name].compute().to_dict([key])[key] < high
    (header, arrays), (old_header, old_arrays) = map(
        archive.unpack, (loaded.to_bytes(), path.read_bytes())
    )
    assert archive.fingerprint(header, arrays) == archive.fingerprint(old_header, old_arrays)


def nested_rows():
    rows = np.arange(600)
    scores = np.where((rows > 300) & (rows % 3 == 0), 0.4, rows * 37 % 601 / 1024)
    return np.stack([rows * 7 % 5 < 2] * 2, 1), np.stack([scores, 1 - scores], 1, dtype=np.float32)


def test_the_golden_file_of_small_and_nested_cells():
    path = GOLDEN.parent / "format-3" / "nested-cells.sev"
    loaded, exact = se.load(path), se.Multilabel(2)
    exact.update(*nested_rows())
    cells = np.load(path)
    assert len(cells["cells.low"]) > loaded.max_bytes / 32
    low, high = (cells[f"cells.{end}"][: cells["cells.sizes"][0]] for end in ("low", "high"))
    assert (low[1:] < high[:-1]).any()
    low, high = loaded.compute().macro.average_precision_bounds
    assert low < exact.compute().macro.average_precision < high < low + 0.06
    assert loaded.to_bytes() == path.read_bytes()
