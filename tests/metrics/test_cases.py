"""Small inputs with known answers: a reference ranking, and faults met in other libraries."""

import math
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import streameval as se

Y, S = np.loadtxt(Path(__file__).parents[2] / "examples/ranking.csv", delimiter=",", skiprows=1).T
inf = math.inf


def binary(y, s, w=None, **settings):
    accumulator = se.Binary(**settings)
    accumulator.update(y, s, sample_weight=w)
    return accumulator


def test_reference_ranking():
    result = binary(Y, S).compute()
    at_k = [1, 0.5, 0.67, 0.75, 0.8, 0.83, 0.86, 0.75, 0.78, 0.7, 0.73]
    assert [round(result.at_rank(k).precision, 2) for k in range(1, 12)] == at_k
    assert result.at_rank(7).recall == approx(0.6)
    assert result.at_rank(19).precision == approx(9.5 / 19)
    found = [1, 2 / 3, 3 / 4, 4 / 5, 5 / 6, 6 / 7, 7 / 9, 8 / 11, 9 / 14, 1 / 2]
    assert result.average_precision == approx(np.mean(found), abs=1e-15)
    curve = [1, 1, *[6 / 7] * 5, 7 / 9, 8 / 11, 9 / 14, 1 / 2]
    assert result.interpolated_precision().tolist() == curve
    assert result.interpolated_precision(np.linspace(1, 0, 11)).tolist() == curve[::-1]
    point = result.precision_at_recall(0.5)
    assert (point.precision, point.threshold) == (6 / 7, 0.58)
    point = result.recall_at_precision(0.9)
    assert (point.recall, point.threshold) == (0.1, 0.99)


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [(range(1, 11), 1), ([*range(1, 10), 11], 0.9909), ([1, *range(3, 12)], 0.8480)],
)
def test_a_confident_mistake_costs_more(ranks, expected):
    assert (
        round(binary(np.isin(np.arange(1, 21), ranks), S).compute().average_precision, 4)
        == expected
    )


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        pytest.param([([1, 0, 0], [inf, inf, -inf])], 1 / 2, id="tied infinities"),
        pytest.param([([0], [0.9]), ([1], [2])], 1, id="logits are not guessed per batch"),
        pytest.param([([0, 1, 1], [20, 30, 40])], 1, id="no hidden sigmoid"),
        pytest.param([([0], np.float32([0.1])), ([1, 0], [0.5 + 1e-9, 0.5])], 1, id="not narrowed"),
        pytest.param([([1, 0], [0.5, 0.5])], 1 / 2, id="tie"),
        pytest.param([([0, 1], [0.5, 0.5])], 1 / 2, id="tie, other way round"),
        pytest.param([([0, 1], [-0.0, 0.0])], 1 / 2, id="signed zeros tie"),
        pytest.param([([1, 0, 0, 0], [0.3] * 4)], 1 / 4, id="no invented point"),
        pytest.param([([1, 0, 1], [0.9, 0.8, 0.7], [1, 3, 1])], 7 / 10, id="weights"),
        pytest.param([([0, 1, 0], [0.9, 0.8, 0.1], [0, 1, 1])], 1, id="zero weight on top"),
        pytest.param(
            [([1, 0], [0.9, 0.8]), ([1, 0], [0.2, 0.1])], 5 / 6, id="batches are not averaged"
        ),
    ],
)
def test_average_precision(batches, expected):
    assert sum(binary(*batch) for batch in batches).compute().average_precision == approx(
        expected, abs=1e-15
    )


def test_variants_of_average_precision():
    result = binary([1, 0, 1, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5]).compute()
    variants = [result.interpolated_average_precision(levels) for levels in (11, 101, None)]
    assert [result.average_precision, *variants] == approx(
        [29 / 36, 37 / 44, 337 / 404, 5 / 6], abs=1e-15
    )


def test_three_of_ten_meets_a_level_of_point_three():
    result = binary([1] * 3 + [0] * 90 + [1] * 7, np.linspace(1, 0, 100)).compute()
    for levels in (11, np.linspace(0, 1, 11)):
        assert result.interpolated_average_precision(levels) == approx(47 / 110, abs=1e-15)


def test_counts_neither_stall_nor_wrap():
    assert binary(np.ones(3000), np.full(3000, 0.75, np.float16)).compute().tp == 3000
    rows = 2**24 + 1
    total = binary(np.ones(rows, bool), np.ones(rows, np.float32))
    for _ in range(30):
        total += total
    total.update([1, 0], [1.0, 1.0])
    result = se.from_bytes(total.to_bytes()).compute()
    assert (result.tp, result.at_threshold(0.9).tp) == (rows * 2**30 + 1,) * 2
    assert binary([1, 1], [0.9, 0.8], np.float32([2**24, 1])).compute().count == 16_777_217


def test_counts_above_32_bits_survive_between_reads():
    total = binary([1, 0], [0.2, 0.9], [2**40, 2**40])
    assert total.compute().average_precision == 1 / 2
    total.update([1], [0.1], sample_weight=[2**40])
    assert total.compute().average_precision == approx((1 / 2 + 2 / 3) / 2)


def test_overflow_is_refused():
    total = binary([1, 0], [0.9, 0.1], [2**62, 2**62 - 2])
    total.update(1, 0.9)
    before = total.to_bytes()
    for overflow in (lambda: total.update(1, 0.9), lambda: total.add_missed(1)):
        with pytest.raises(se.InputError, match="overflow"):
            overflow()
    with pytest.raises(se.MergeError, match="overflow"):
        total += binary([1], [0.9])
    assert total.to_bytes() == before
    assert total.compute().count == 2**63 - 1


def test_micro_counts_past_int64_become_floats():
    total = se.Multiclass(4)
    total.update([0, 1], np.eye(4)[[0, 2]], sample_weight=[2**62, 2**61])
    micro = total.compute().micro
    assert (micro.count, micro.precision) == (6 * 2.0**62, approx(2 / 3))
    assert micro.average_precision == approx(2 / 3 * 2 / 3 + 1 / 3 * 1 / 4)


def test_small_weights_do_not_drift():
    total, step = binary([1], [0.9], [2.0**53]), binary([1], [0.9], [0.75])
    for _ in range(400):
        total += step
    result = total.compute()
    assert result.tp == result.at_threshold(0.8).tp == 2.0**53 + 300
    many = binary(np.ones(10**6), np.linspace(0, 1, 10**6), np.full(10**6, 0.1)).compute()
    # A running sum would be off by 1e-11. The pairwise sum of older NumPy is off by 2e-15.
    assert (many.count, many.at_threshold(0).tp) == approx((1e5, 1e5), rel=1e-14)


def test_a_light_class_is_not_drowned_by_a_heavy_one():
    total = se.Multiclass(3)
    total.update(
        [0, 1, 2],
        [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.6, 0.1, 0.3]],
        sample_weight=[1e12 + 0.1, 1e-9, 3e-9],
    )
    result = total.compute()
    assert result[0].specificity == approx(1 / 4, rel=1e-12)
    assert result[1].average_precision == 1


@pytest.mark.parametrize(("classes", "predicted", "f1"), [(None, [0, 0], 1 / 3), (3, [0, 1], 1)])
def test_macro_f1_is_over_the_classes_that_occur(classes, predicted, f1):
    total = se.Confusion(classes)
    total.update([0, 1], predicted)
    assert total.compute().macro.f1 == approx(f1)


def test_a_label_never_seen():
    total = se.Multilabel(["cat", "dog", "yak"])
    total.update([[1, 0, 0], [0, 1, 0]], [[0.9, 0.1, 0.1], [0.1, 0.9, 0.1]])
    result = total.compute()
    assert (result.macro.f1, result.macro.average_precision) == (approx(2 / 3), 1)
    assert result.macro.left_out["average_precision"] == ["yak"]
    assert "left out of the averages of AP: 'yak'" in str(result)


def test_all_rows_ignored():
    nothing, some = binary([-1, -1], [0.1, 0.9], ignore=-1), binary([0, 1], [0.1, 0.9], ignore=-1)
    assert nothing.compute().count == 0
    assert math.isnan(nothing.compute().average_precision)
    assert nothing + some == some


def test_one_class_only():
    negatives, positives = (binary([y, y], [0.1, 0.9]).compute() for y in (0, 1))
    for name in ("average_precision", "recall"):
        assert math.isnan(getattr(negatives, name))
        assert negatives.undefined[name] == "there are no positives"
    assert positives.average_precision == 1
    assert math.isnan(positives.roc_auc)
    assert positives.undefined["roc_auc"] == "there are no negatives"


def test_a_merge_leaves_no_stale_read_and_no_alias():
    first = binary([1, 0], [0.9, 0.8])
    earlier = first.compute()
    assert earlier.average_precision == 1
    total = se.Binary() + first
    total.update([1, 0], [0.2, 0.1])
    assert first.compute().count == 2
    first += binary([1, 0], [0.2, 0.1])
    assert first.compute().average_precision == approx(5 / 6)
    assert (earlier.count, earlier.average_precision) == (2, 1)


def test_missed_positives_rank_below_every_row():
    total = binary([1, 0, 1], [0.9, 0.8, -inf], threshold=0.85)
    total.add_missed(2)
    result = se.from_bytes(total.to_bytes()).compute()
    assert (result.count, result.fn, result.at_threshold(-inf).recall) == (5, 3, 1 / 2)
    assert (result.average_precision, result.roc_auc) == approx(((1 + 2 / 3) / 4, 1 / 4))
    assert result.interpolated_precision([0.5, 0.51]).tolist() == [2 / 3, 0]
    assert result.precision_at_recall(0.75) is None


def test_only_missed_positives():
    total = se.Binary()
    total.add_missed(3)
    result = total.compute()
    assert (result.recall, result.average_precision, result.best_fbeta()) == (0, 0, None)
    assert result.lowest_cost(fp=1, fn=1).fn == 3


def test_logits_rank_by_softmax_and_infinite_ones_share():
    total = se.Multiclass(3, from_logits=True, top_k=2)
    total.update([0, 1, 2], [[1, 0, -inf], [9, 10, 0], [inf, 0, inf]])
    result = total.compute()
    assert result[0].pr_curve().thresholds == approx(
        [1 / (1 + math.exp(-1)), 0.5, 0.2689], abs=1e-4
    )
    assert (result.accuracy, result.top_k_accuracy(2)) == (approx(2 / 3), 1)
    with pytest.raises(se.InputError, match=r"top_k=\[2\]"):
        se.Multiclass(3).compute().top_k_accuracy(2)


def test_parts_go_by_name_and_never_by_position():
    total = se.Confusion([7, 3])
    total.update([7, 3, 3], [7, 7, 3])
    result = total.compute()
    assert (result[3].recall, result[3.0].recall, list(result)) == (1 / 2, 1 / 2, [7, 3])
    with pytest.raises(KeyError, match="7, 3"):
        result[0]


def test_to_dict_computes_only_what_is_asked(monkeypatch):
    result = binary(Y, S).compute()
    monkeypatch.setattr("streameval.core.merge", None)
    assert result.to_dict(["f1", "tp"], prefix="val/") == {"val/f1": 14 / 19, "val/tp": 7}
    with pytest.raises(TypeError):
        result.to_dict(["average_precision"])
    with pytest.raises(se.InputError, match="unknown key 'f_1'; did you mean 'f1'"):
        result.to_dict(["f_1"])


def test_a_light_count_is_not_lost_beside_a_heavy_one():
    result = binary([1, 1, 0, 0], [0.9, 0.1, 0.2, 0.95], [1e9, 0.1, 0.3, 1e9]).compute()
    for point in (result.at_threshold(0.4), result.precision_at_recall(0.5)):
        assert (point.fn, point.tn) == (0.1, 0.3)
