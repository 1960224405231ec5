"""`Mean` against exact fractions."""

import math
import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from unit_laws import check_merge_laws

import streameval as se


def mean_of(values, **keywords):
    total = se.Mean()
    total.update(values, **keywords)
    return total


def grouped(values, groups, **keywords):
    total = se.Grouped(se.Mean())
    total.update(values, group=groups, **keywords)
    return total.compute()


def wild(random, size, span):
    return random.normal(size=size) * 2.0 ** random.integers(-span, span + 1, size)


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize("span", [0, 40, 480])
def test_each_figure_is_the_exact_one_rounded(span, weights):
    random = np.random.default_rng(span)
    values = np.append(wild(random, 200, span), [5e-324, 0, -0.0])
    weight = {
        None: np.ones(203, int),
        "whole": random.integers(1, 2**55, 203),
        "fractional": np.abs(wild(random, 203, min(span, 30))),
    }[weights]
    result = mean_of(values, sample_weight=weights and weight).compute()
    pairs = list(zip(map(Fraction, weight.tolist()), map(Fraction, values), strict=True))
    count, total, squares = (sum(w * x**power for w, x in pairs) for power in range(3))
    assert (result.sum, result.mean) == (float(total), float(total / count))
    assert result.count == (float(count) if weights == "fractional" else count)
    assert result.std == math.sqrt(squares / count - (total / count) ** 2)
    assert (result.min, result.max) == (values.min(), values.max())
    assert weights or result.sum == math.fsum(values)


def test_extreme_values_lose_nothing():
    assert mean_of([1e9 + 1, 1e9 + 3]).compute().std == 1
    assert mean_of([0.1] * 7).compute().std == 0
    huge = mean_of([1.7e308, 1.7e308, -1e308]).compute()
    assert (huge.sum, huge.mean, huge.perplexity) == (math.inf, pytest.approx(8e307), math.inf)
    assert huge.std == pytest.approx(np.std([1.7, 1.7, -1]) * 1e308)
    many = np.full(2**21 + 5, -(1 - 2**-53))
    assert mean_of(many).compute().sum == float(Fraction(many[0]) * len(many))


def test_the_merge_laws():
    random = np.random.default_rng(0)
    batches = [
        ((wild(random, 9, 60).astype(dtype),), {"sample_weight": weights})
        for dtype in (np.float32, np.float64)
        for weights in (None, 3, random.random(9), np.arange(9))
    ]
    check_merge_laws(se.Mean, batches)


def test_the_dtype_and_the_shape_do_not_matter():
    total = se.Mean()
    for value in True, 2, np.float16(3), np.array([[4.0]]):
        total.update(value)
    assert (
        total
        == mean_of([[1, 2], [3, 4]])
        == mean_of(np.float32([4, 3, 9, 2, 1]), mask=[1, 1, 0, 1, 1])
    )
    assert mean_of([[1, 2], [3, 4]], sample_weight=[3, 1]).compute().mean == 2
    assert mean_of(np.ma.array([1, np.nan], mask=[0, 1])) == mean_of(1)
    assert mean_of([1, 2]).compute().perplexity == pytest.approx(math.exp(1.5))


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_diverged_loss_is_undefined_and_stops_nothing(bad):
    total = mean_of([1.0, 2.0])
    total.update(bad)
    result = se.from_bytes(total.to_bytes()).compute()
    with pytest.warns(se.StreamevalWarning, match="NaN or infinite"):
        assert math.isnan(result.mean) and math.isnan(result.max)
    assert result.count == 3 and "mask=" in result.undefined["perplexity"]
    assert (
        mean_of([1, bad], mask=[True, False])
        == mean_of([1, bad], sample_weight=[1, 0])
        == mean_of(1)
    )
    groups = grouped([1, bad], ["a", "b"])
    assert groups["a"].mean == 1 and "NaN or infinite" in groups.undefined["macro_mean"]


def test_no_values():
    result = se.Mean().compute()
    assert (result.count, result.sum, result.undefined["mean"]) == (0, 0, "there are no values")
    assert math.isnan(result.interval("mean")[0]) and "0 values" in str(result)
    assert math.isnan(grouped([], []).macro.mean)


@pytest.mark.parametrize(
    ("values", "keywords", "message"),
    [
        ([1, "2"], {}, "values at position 1: '2' is a string"),
        ([1, None], {}, "values at position 1: None is missing"),
        ([[1], [2, 3]], {}, "values cannot be read as an array"),
        ([1, 2], {"sample_weight": [1, -1]}, "sample_weight at position 1: -1 is negative"),
        ([1, 2], {"mask": [True]}, "mask has shape"),
    ],
)
def test_bad_input_changes_nothing(values, keywords, message):
    total = mean_of([1])
    with pytest.raises(se.InputError, match=message):
        total.update(values, **keywords)
    assert total == mean_of([1])


def test_what_it_does_not_take_is_refused():
    with pytest.raises(TypeError, match="y_score"):
        se.Grouped(se.Mean()).update([1], [2], group="a")
    with pytest.raises(se.InputError, match="for Mean, use Window"):
        se.Recent(se.Mean(), rows=3)
    with pytest.raises(se.InputError, match="add_missed is for classifiers"):
        se.Mean().add_missed(y_true=[1])
    with pytest.raises(se.InputError, match="it is a figure of Mean"):
        se.Binary().compute().to_dict(["mean"])
    with pytest.raises(se.InputError, match="read macro_pass_at_2 from Grouped"):
        mean_of([0, 1]).compute().to_dict(["pass_at_2"])


def test_groups_have_no_weighted_mean_but_the_pooled_one():
    with pytest.raises(se.InputError, match="read macro_mean or pooled_mean"):
        grouped([1], [0]).to_dict(["weighted_mean"])


def test_means_over_groups_and_pass_at_k():
    sizes, right = [5, 5, 8, 200, 300], [0, 5, 2, 1, 140]
    values = np.concatenate([np.arange(n) < c for n, c in zip(sizes, right, strict=True)])
    result = grouped(values, np.arange(5).repeat(sizes))
    assert result.macro.mean == pytest.approx(np.mean(np.divide(right, sizes)))
    assert result.pooled.mean == sum(right) / sum(sizes)
    for k in 1, 2, 5:
        each = [
            1 - math.comb(n - c, k) / math.comb(n, k) for n, c in zip(sizes, right, strict=True)
        ]
        assert result.figure(f"macro_pass_at_{k}").value == pytest.approx(np.mean(each), abs=1e-14)
    assert result.figure("pass_at_100/3").value == pytest.approx(0.5, abs=1e-13)
    assert "fewer than k values" in result.undefined["macro_pass_at_6"]
    assert "all 0 or 1" in grouped([1, 0.5], [0, 1]).undefined["macro_pass_at_1"]


def test_the_interval_of_independent_values_is_students_or_wilsons():
    values = np.random.default_rng(0).normal(-5, 2, 30)
    reach = 2.04523 * values.std(ddof=1) / math.sqrt(30)
    low, high = mean_of(values).compute().interval("mean")
    assert (low, high) == pytest.approx((values.mean() - reach, values.mean() + reach), abs=0.01)
    assert mean_of(values).compute().interval("perplexity") == pytest.approx(
        np.exp([low, high]), rel=1e-3
    )
    flags = values > -5
    assert mean_of(flags).compute().interval("mean") == se.evaluate(
        flags * 1, np.ones(30)
    ).interval("precision")
    with pytest.raises(se.InputError, match="Grouped"):
        mean_of(values, sample_weight=2).compute().interval("mean")


def test_intervals_resample_groups_and_a_comparison_pairs_them():
    random = np.random.default_rng(1)
    questions = np.arange(400).repeat(10)
    level = random.normal(size=400)[questions]
    old, new = level + random.normal(0, 0.1, 4000), level + random.normal(0.02, 0.1, 4000)
    a, b = grouped(old, questions), grouped(new, questions)
    for key in "mean", "macro_mean":
        low, high = a.interval(key)
        assert high - low == pytest.approx(2 * 1.96 / math.sqrt(400), rel=0.15)
    compared = se.compare(a, b)
    assert (
        compared.paired and 0.01 < compared.delta_macro_mean_low < compared.delta_mean_high < 0.03
    )
    unpaired = se.compare(mean_of(old), mean_of(new))
    assert not unpaired.paired and unpaired.delta_mean_low < 0 < unpaired.delta_mean_high
    assert "Paired, by resampling 400 groups" in str(compared)


def test_the_example_of_a_sharded_benchmark(capsys):
    runpy.run_path(
        Path(__file__).parents[3] / "examples" / "sharded_benchmark.py", run_name="__main__"
    )
    printed = capsys.readouterr().out
    assert "'macro_pass_at_5': 0.8" in printed and "Paired, by resampling 400 groups" in printed


def test_bare_pass_at_k_is_the_mean_over_questions_in_intervals_and_comparisons():
    rng, old, new = np.random.default_rng(0), se.Grouped(se.Mean()), se.Grouped(se.Mean())
    for total, share in (old, 0.2), (new, 0.4):
        total.update(rng.random((40, 4)) < share, group=range(40))
    result, compared = old.compute(), se.compare(old, new)
    assert result.interval("pass_at_2") == result.interval("macro_pass_at_2")
    bare, macro = compared.to_dict(["delta_pass_at_2_low", "delta_macro_pass_at_2_low"]).values()
    assert bare == macro > 0
    with pytest.raises(se.InputError, match="as in macro_pass_at_2,"):
        result.to_dict(["pass_at_2"])
