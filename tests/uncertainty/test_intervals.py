"""Intervals and comparisons, against formulas and against bootstraps of the raw rows."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se

RANDOM = np.random.default_rng(0)
Y = RANDOM.random(3000) < 0.15
Z = RANDOM.normal(size=3000) + 1.5 * Y
CLASS = RANDOM.integers(4, size=3000)
LOGITS = RANDOM.normal(size=(3000, 4)) + 1.3 * np.eye(4)[CLASS]
BUCKET = RANDOM.integers(150, size=3000)


def fed(template, *rows, **keywords):
    total = se.Grouped(template) if "group" in keywords else template.copy()
    total.update(*rows, **keywords)
    return total.compute()


def binary(y=Y, z=Z, **keywords):
    return fed(se.Binary(threshold=1), y, z, **keywords)


def width(interval):
    return interval[1] - interval[0]


def raw_width(template, rows, key, units=None):
    """That of a bootstrap of the rows, or of the units that they belong to."""
    random, units = np.random.default_rng(1), np.arange(3000) if units is None else units
    values = []
    for _ in range(120):
        weights = random.poisson(1, units.max() + 1)[units]
        values.extend(fed(template, *rows, sample_weight=weights).to_dict([key]).values())
    return 2 * 1.96 * np.std(values)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_shares_have_wilsons_interval(level):
    result = binary()
    tp, fp, fn, tn = result.tp, result.fp, result.fn, result.tn
    classes = fed(se.Multiclass(4, from_logits=True, top_k=2), CLASS, LOGITS)
    for found, k, n in [
        (result.interval("precision", level), tp, tp + fp),
        (result.interval("recall", level), tp, tp + fn),
        (result.interval("accuracy", level), tp + tn, 3000),
        (result.at_threshold(-99).interval("recall", level), tp + fn, tp + fn),
        (classes.interval("accuracy", level), np.trace(classes.matrix), 3000),
        (classes.interval("top_2_accuracy", level), round(3000 * classes.top_k_accuracy(2)), 3000),
    ]:
        assert found == pytest.approx(stats.binomtest(k, n).proportion_ci(level, "wilson"))


BINARY, MULTICLASS = se.Binary(threshold=1), se.Multiclass(4, from_logits=True)
TAGS = se.Multilabel(4, threshold=1), (np.eye(4)[CLASS], LOGITS)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("template", "rows", "key"),
    [
        *((BINARY, (Y, Z), key) for key in ("f1", "mcc", "average_precision", "roc_auc")),
        *((BINARY, (Y, Z.round()), key) for key in ("average_precision", "roc_auc")),
        (se.Confusion(9), (2 * CLASS, 2 * LOGITS.argmax(1)), "macro_f1"),
        *((MULTICLASS, (CLASS, LOGITS), key) for key in ("mcc", "weighted_precision")),
        (se.Multiclass(2, from_logits=True), (Y, np.stack([0 * Z, Z], 1)), "macro_roc_auc"),
    ],
)
def test_it_is_as_wide_as_a_bootstrap_of_the_rows(template, rows, key):
    expected = raw_width(template, rows, key)
    for result in (fed(template, *rows), fed(template, *rows, group=BUCKET)):
        low, high = result.interval(f"pooled_{key}" if hasattr(result, "pooled") else key)
        assert low < getattr(result, "pooled", result).to_dict()[key] < high
        assert high - low == pytest.approx(expected, rel=0.25)


def test_areas_of_many_classes_err_a_little_on_the_wide_side():
    rows, key = (CLASS, LOGITS), "weighted_average_precision"
    expected = raw_width(MULTICLASS, rows, key)
    assert 1 < width(fed(MULTICLASS, *rows).interval(key)) / expected < 1.5
    assert width(fed(MULTICLASS, *rows, group=BUCKET).interval(f"pooled_{key}")) == pytest.approx(
        expected, rel=0.25
    )


@pytest.mark.sampled(3)
@pytest.mark.parametrize("key", ["macro_f1", "micro_f1", "micro_average_precision"])
def test_labels_that_share_rows(key):
    expected = raw_width(*TAGS, key)
    assert width(fed(TAGS[0], *TAGS[1], group=BUCKET).interval(f"pooled_{key}")) == pytest.approx(
        expected, rel=0.25
    )
    if key == "macro_f1":
        assert width(fed(TAGS[0], *TAGS[1]).interval(key)) > expected
    else:
        with pytest.raises(se.InputError, match="Grouped"):
            fed(TAGS[0], *TAGS[1]).interval(key)


@pytest.mark.parametrize("key", ["recall", "average_precision"])
def test_groups_allow_for_rows_that_go_together(key):
    copies = np.arange(3000) // 10
    rows = Y[copies], Z[copies]
    found = width(binary(*rows, group=copies).interval(key))
    assert found == pytest.approx(raw_width(BINARY, rows, key, copies), rel=0.25)
    assert found > 2.5 * width(binary(*rows).interval(key))


def test_map_and_missed_positives():
    total = se.Grouped(BINARY)
    total.update(Y, Z, group=BUCKET)
    for group in range(150):
        total.add_missed(group % 7, group=group)
    result = total.compute()
    each = result.to_columns()["average_precision"]
    found = result.interval("macro_average_precision")
    assert width(found) == pytest.approx(2 * 1.96 * stats.sem(each, nan_policy="omit"), rel=0.1)
    assert result.macro.interval("average_precision") == found
    for source in (result, result.pooled):
        low, high = source.interval("average_precision")
        assert low < result.pooled.average_precision < high < 0.7 * binary().average_precision


def test_weights_decline_everywhere_but_over_groups():
    weights = np.where(Y, 1, 20)
    result, classes = (
        binary(sample_weight=weights),
        fed(MULTICLASS, CLASS, LOGITS, sample_weight=weights),
    )
    counted = fed(se.Confusion(5), CLASS, LOGITS.argmax(1), sample_weight=weights)
    for part in (
        result,
        result.best_fbeta(),
        classes,
        classes[0],
        classes.macro,
        counted[1],
        counted[4],
    ):
        with pytest.raises(se.InputError, match="Grouped"):
            part.interval("accuracy")
    assert binary(sample_weight=np.ones(3000)).interval("f1") == binary().interval("f1")
    scaled = binary(sample_weight=0.01, group=BUCKET).interval("average_precision")
    assert scaled == pytest.approx(binary(group=BUCKET).interval("average_precision"), abs=2e-3)


def test_it_depends_on_the_rows_and_the_seed_alone():
    for keywords in ({}, {"group": BUCKET}):
        flipped = {name: column[::-1] for name, column in keywords.items()}
        result = binary(**keywords)
        found = result.interval("average_precision")
        assert found == binary(Y[::-1], Z[::-1], **flipped).interval("average_precision")
        assert found != result.interval("average_precision", seed=1)
        assert width(result.interval("average_precision", 0.8)) < width(found)


def test_cells_widen_it_by_their_bounds():
    for keywords in ({}, {"group": BUCKET}):
        result = fed(se.Binary(threshold=1, max_bytes=256), Y, Z, **keywords)
        low, high = result.interval("roc_auc")
        least, most = getattr(result, "pooled", result).roc_auc_bounds
        assert low < least - 0.005 and most + 0.005 < high and most - least > 0.05


@pytest.mark.parametrize("max_bytes", [2048, 1 << 20])
def test_bounded_groups_hold_the_exact_interval(max_bytes):
    for seed in range(3):
        exact = binary(group=BUCKET % 20).interval("average_precision", seed=seed)
        result = fed(se.Binary(max_bytes=max_bytes), Y, Z, group=BUCKET % 20)
        low, high = result.interval("average_precision", seed=seed)
        assert low < exact[0] + 0.005 and exact[1] - 0.005 < high < low + 0.35


@pytest.mark.parametrize("weight", [1, 30])
def test_few_positives_among_many_groups_claim_little(weight):
    labels, scores = np.arange(400) < 12, np.where(np.arange(400) < 11, 2, 0)
    for kept in (slice(0, None), slice(9, None)):
        rows = binary(labels[kept], scores[kept], group=np.arange(400)[kept], sample_weight=weight)
        assert rows.interval("recall")[0] < 0.77
    few = se.compare(binary([1, 0], [0, 2]), binary([1, 0], [2, 0]))
    assert few.delta_f1_low < 0 and few.interval("delta_average_precision")[1] == 1


def test_draws_that_lack_every_positive_do_not_cost_an_average_its_interval():
    labels = np.arange(80).reshape(40, 2) < 4
    result = fed(se.Multilabel(2), labels, 0.1 + 0.8 * labels, group=np.arange(40))
    with pytest.warns(se.StreamevalWarning, match="few positives"):
        low, high = result.interval("pooled_macro_average_precision")
    assert 0 < low < 0.6 and high == 1


def test_an_average_over_small_classes_warns():
    with pytest.warns(se.StreamevalWarning, match="few positives"):
        fed(MULTICLASS, CLASS[:20], LOGITS[:20]).interval("macro_average_precision")
    many = se.evaluate(np.arange(400) % 100, y_pred=np.arange(400) % 100 // 2 * 2)
    assert "under 10 positives" in many.undefined["macro_f1_low"]
    assert many.interval("macro_recall")[0] <= 0.5


def test_small_samples_claim_little():
    perfect = binary([1] * 5 + [0] * 5, [2] * 5 + [0] * 5)
    for key in ("f1", "average_precision", "roc_auc"):
        low, high = perfect.interval(key)
        assert low < 0.8 and high == 1
    assert binary([1] * 5, [0] * 5).interval("f1")[1] > 0.3
    assert all(map(math.isnan, binary([0], [0]).interval("average_precision")))
    with pytest.warns(se.StreamevalWarning, match="3 groups"):
        binary(group=BUCKET % 3).interval("f1")
    for arguments in [("tp",), ("nonsense",), ("f1", 95), ("f1", 0.95, -1)]:
        with pytest.raises(se.InputError):
            perfect.interval(*arguments)


@pytest.mark.parametrize(
    "counts",
    [(0, 1, 2, 0), (0, 3, 0, 0), (0, 0, 1, 2), (3, 0, 0, 0), (0, 20, 20, 0), (0, 0, 20, 20)],
)
def test_rows_that_agree_in_every_draw_still_leave_doubt(counts):
    labels, scores = np.repeat([1, 0, 1, 0], counts), np.repeat([0.9, 0.8, 0.2, 0.1], counts)
    keys = ["f1", "mcc", "kappa", "balanced_accuracy", "roc_auc", "lift", "log_loss", "brier"]
    results = dict.fromkeys(keys, se.evaluate(labels, scores))
    results["macro_recall"] = se.evaluate(labels, y_pred=(scores > 0.5) * 1)
    for key, result in results.items():
        if not math.isnan(value := result.to_dict([key])[key]):
            low, high = result.interval(key)
            assert low <= value <= high and high - low > (0.3 if sum(counts) == 3 else 0.05), key


def test_pairing_is_sharper_and_is_labelled():
    better = Z + 0.1 * Y + 0.1 * np.random.default_rng(2).normal(size=3000)
    paired = se.compare(binary(group=BUCKET), binary(Y, better, group=BUCKET))
    gain = metrics.average_precision_score(Y, better) - metrics.average_precision_score(Y, Z)
    assert paired.paired and paired.delta_average_precision == pytest.approx(gain)
    ends = ["delta_average_precision_low", "delta_average_precision_high"]
    low, high = paired.to_dict(ends).values()
    assert 0 < low < gain < high and "b is better" in str(paired)
    alone = width(binary().interval("average_precision"))
    for a, b in [({}, {}), ({"group": BUCKET}, {}), ({"group": BUCKET}, {"group": BUCKET + 1})]:
        unpaired = se.compare(binary(**a), binary(Y, better, **b))
        found = width(list(unpaired.to_dict(ends).values()))
        assert not unpaired.paired and "Unpaired" in str(unpaired) and found > 5 * (high - low)
        assert found == pytest.approx(2**0.5 * alone, rel=0.2)
    same = se.compare(binary(group=BUCKET), binary(group=BUCKET))
    assert (same.delta_f1_low, same.delta_average_precision_high, same.wins) == (0, 0, ())


def test_where_each_curve_wins():
    def ranked(labels):
        return binary([int(label) for label in labels], np.arange(8, 0, -1))

    compared = se.compare(ranked("11000011"), ranked("01111000"))
    assert compared.wins == ((0, 0.5, "a"), (0.5, 1, "b")) and compared.dominant is None
    assert se.compare(ranked("11011000"), ranked("11000011")).dominant == "a"
    assert se.compare(ranked("11000011"), ranked("11001001")).wins == ((0.5, 0.75, "b"),)


def test_what_cannot_be_compared_says_why():
    compared = se.compare(binary(), binary([0], [2]))
    assert compared.undefined["delta_average_precision_low"] == "in b, there are no positives"
    weighted = se.compare(binary(sample_weight=2), binary(Y, -Z, sample_weight=2))
    assert weighted.delta_f1 < 0 and "weights" in weighted.undefined["delta_f1_low"]
    classes = fed(MULTICLASS, CLASS, LOGITS)
    for other in (classes, se.Alarms(), 3):
        with pytest.raises(se.InputError):
            se.compare(binary(), other)
    worse = fed(MULTICLASS, CLASS, LOGITS - np.eye(4)[CLASS])
    compared = se.compare(classes, worse)
    assert compared.delta_f1 == worse.macro.f1 - classes.macro.f1 and compared.dominant == "a"
    assert compared.delta_accuracy_high < 0 and not hasattr(compared, "delta_nonsense")


def test_over_many_classes_a_few_draws_give_the_spread_of_new_samples():
    def sample(seed):
        random = np.random.default_rng(seed)
        truth, other = random.integers(400, size=(2, 8000))
        return se.evaluate(truth, y_pred=np.where(random.random(8000) < 0.7, truth, other))

    results = [sample(seed) for seed in range(100)]
    values = [result.macro.f1 for result in results]
    low, high = np.transpose([result.interval("macro_f1") for result in results[:10]])
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * np.std(values), rel=0.2)
