"""Sorting, merging and sweeping, against plain NumPy."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from streameval import core
from streameval.state.exact.run import Run, merge_runs, sort_rows
from streameval.state.segments import Segments

pytestmark = pytest.mark.usefixtures("each_processor")

SHAPES = {
    "probabilities": lambda z: 1 / (1 + np.exp(-z)),
    "logits": lambda z: z,
    "offset": lambda z: 1e4 + z,
    "subnormal": lambda z: 1e-41 * (z + 9),
    "huge": lambda z: 1e37 * z,
    "zeros": lambda z: np.where(abs(z) < 0.5, z * 0, z),
    "infinite": lambda z: np.where(z < -2, -np.inf, np.where(abs(z) < 0.1, np.inf, z)),
    "few": lambda z: z.round(1),
    "crowded": lambda z: np.where(z > -1, 0.7 + 1e-12 * z, z),
    "ascending": np.sort,
    "descending": lambda z: np.sort(z)[::-1],
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def block(parts, values):
    """Its parts are in the order in which they come, and may repeat."""
    return Run(Segments.of_column(parts), values)


def entries(run):
    run = run.distinct()
    columns = run.segments.column(), run.values, run.weights.real
    return [
        ((part, value), weight)
        for part, value, weight in zip(*(c.tolist() for c in columns), strict=True)
    ]


@each_shape
@each_float
def test_a_sort_of_any_size(shape, dtype):
    random = np.random.default_rng(0)
    for size in (0, 1, 2, 3, 9, 64, 65, 300, 5000, 140_000):
        values = shape(random.normal(size=size)).astype(dtype)
        run = sort_rows(None, values, None)
        found = run.values if run.weights is None else run.values.repeat(run.weights)
        assert found.tobytes() == np.sort(values + 0).astype(found.dtype).tobytes()  # not -0.0


@pytest.mark.parametrize("spread", [5, 10**6, 2**63 - 1])
def test_the_order_of_integers_is_stable(spread):
    for size in (0, 1, 50, 40_000):
        integers = np.random.default_rng(size).integers(-spread, spread, size)
        integers[::3] = integers[:1]
        assert core.stable_order(integers).tolist() == integers.argsort(kind="stable").tolist()
        assert entries(sort_rows(None, integers, None)) == sorted(
            Counter((0, i) for i in integers.tolist()).items()
        )


@pytest.mark.parametrize("seed", range(12))
def test_a_merge_of_any_runs_and_blocks(seed):
    random, runs, blocks, expected = np.random.default_rng(seed), [], [], Counter()
    for _ in range(random.integers(1, 7)):
        size = random.choice([1, 20, 3000])
        parts = random.integers(random.choice([1, 3, 500]), size=size)
        values = random.normal(size=size).round(random.choice([1, 9]))
        values = values.astype(random.choice([np.float32, np.float64]))
        weights = [None, None, random.integers(1, 9, size), random.random(size)][
            random.integers(2 + seed % 3)
        ]
        for part, value, weight in zip(
            parts.tolist(),
            values.tolist(),
            [1] * size if weights is None else weights.tolist(),
            strict=True,
        ):
            expected[part, value] += Fraction(weight)
        if weights is None and random.random() < 0.5:
            blocks.append(block(parts, values))
        else:
            runs.append(sort_rows(parts, values, weights))
    assert entries(merge_runs(runs, blocks)) == [
        (key, float(expected[key])) for key in sorted(expected)
    ]


@pytest.mark.sampled(7)
@each_shape
@each_float
def test_the_weight_above_each_cut(shape, dtype):
    random = np.random.default_rng(0)
    for cut_count, size, width in (1, 40, 1), (30, 3000, 4), (3000, 3000, 1), (500, 9, 2):
        values, parts = (
            shape(random.normal(size=size)).astype(dtype),
            np.sort(random.integers(width, size=size)),
        )
        bars = np.append(shape(random.normal(size=cut_count)), values[::7])
        bars = bars.astype(random.choice([np.float32, np.float64]))
        cuts = sort_rows(random.integers(width + 1, size=len(bars)), bars, None).distinct()
        weights = random.integers(1, 9, size)
        for strict, reaches in (False, np.greater_equal), (True, np.greater):
            counts = reaches(values, cuts.values[:, None]) & (
                parts == cuts.segments.column()[:, None]
            )
            for runs, blocks, each in [
                ([], [block(parts, values)], np.ones(size)),
                ([sort_rows(parts, values, None)], [block(parts, values)], np.full(size, 2)),
                ([sort_rows(parts, values, weights / 4)], [], weights / 4),
            ]:
                assert (
                    core.weight_above(cuts, runs, blocks, strict).tolist()
                    == (counts @ each).tolist()
                )


def test_a_heavy_part_does_not_round_a_light_one_away():
    weights = np.array([*[0.1] * 1000, 1e18, 0.3])
    sums = core.sum_to_end(Segments(np.arange(3), np.array([0, 1000, 1001, 1002])), weights)
    assert sums[[0, 500, 1000, 1001]].tolist() == [math.fsum([0.1] * n) for n in (1000, 500)] + [
        1e18,
        0.3,
    ]
