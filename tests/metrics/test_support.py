"""Right, undefined or refused: input that would give a wrong figure under default settings."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import streameval as se

RANDOM = np.random.default_rng(0)
TRUTH = (RANDOM.random(600) < 0.4).astype(int)
LOGITS = RANDOM.normal(size=600) + 1.2 * TRUTH - 0.6
CLASSES = RANDOM.integers(3, size=600)
MATRIX = RANDOM.normal(size=(600, 3)) + np.eye(3)[CLASSES] + 5 * RANDOM.normal(size=(600, 1))


def fed(total, *columns, **keywords):
    total.update(*columns, **keywords)
    return total


def assert_undefined(result, keys, *ways_on):
    for key in keys:
        assert all(way in result.undefined[key] for way in ways_on), key
        with pytest.warns(se.StreamevalWarning, match=ways_on[0]) as caught:
            assert math.isnan(result.to_dict([key])[key])
        assert caught[0].filename == __file__


@pytest.mark.parametrize("scores", [LOGITS, 100 * expit(LOGITS)], ids=["logits", "percent"])
def test_scores_of_another_scale_have_no_counts_at_the_default_threshold(scores):
    result = se.evaluate(TRUTH, scores)
    keys = ["tp", "tn", "recall", "f1", "mcc", "recall_low"]
    assert_undefined(result, keys, "from_logits", "threshold")
    assert result.count == 600 and "tp=nan" in repr(result)
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(TRUTH, scores))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(TRUTH, scores))
    assert result.at_threshold(0.5).recall == metrics.recall_score(TRUTH, scores >= 0.5)


def test_rounding_is_no_other_scale_and_a_plain_0_over_0_is_silent():
    assert se.evaluate([0, 1], [-0.0005, 1.0005]).f1 == 1
    assert math.isnan(se.evaluate([0, 1], [0.1, 0.2]).precision)


def test_one_part_shows_the_scale_of_all():
    grouped = se.evaluate([1, 0, 1], [0.3, 0.1, -4.0], group=list("aab"))
    assert_undefined(grouped, ["recall/a", "macro_recall", "pooled_recall"], "from_logits")
    assert grouped["a"].roc_auc == 1 and not grouped.macro.left_out.get("precision")
    with pytest.warns(se.StreamevalWarning):
        assert np.isnan(grouped.to_columns(["tp"])["tp"]).all()
    labels = se.evaluate([[1, 1], [0, 0]], [[0.3, 4.0], [0.1, -4.0]])
    assert_undefined(labels, ["recall/0", "macro_f1", "micro_f1", "log_loss/0"], "from_logits")
    assert labels.macro.average_precision == 1


@pytest.mark.parametrize(
    ("wrap", "rows", "key"),
    [
        (lambda task: task, {}, "recall"),
        (se.Grouped, {"group": 0}, "pooled_recall"),
        (lambda task: se.Window(task, span="1h", step="1m"), {"time": 0}, "recall"),
        (lambda task: se.Recent(task, rows=600), {}, "recall"),
    ],
)
def test_a_threshold_that_was_given_is_obeyed_wherever_the_state_goes(wrap, rows, key):
    template = pickle.loads(pickle.dumps(se.Binary(threshold=0.5)))
    given = fed(wrap(template), TRUTH, LOGITS, **rows)
    unsaid = fed(wrap(se.Binary()), TRUTH, LOGITS, **rows)
    (resumed := wrap(template)).load_state_dict(unsaid.state_dict())
    states = [given, given.copy(), pickle.loads(pickle.dumps(given)), resumed]
    if not isinstance(given, se.Recent):
        first, retry = (one.to_bytes(shard="a") for one in (unsaid, given))
        states += [unsaid + given, given + unsaid, unsaid.with_threshold(0.5)]
        states += [se.merge([first, retry], expect=1), se.merge([retry, first], expect=1)]
    for state in states:
        assert state.compute().to_dict([key])[key] == metrics.recall_score(TRUTH, LOGITS >= 0.5)
    assert given == unsaid
    assert_undefined(se.from_bytes(unsaid.to_bytes()).compute(), [key], "threshold")


def test_undeclared_logits_of_classes_have_an_argmax_and_no_ranking():
    result = se.evaluate(CLASSES, MATRIX, top_k=2, confidence=True)
    keys = ["macro_average_precision", "micro_roc_auc", "best_f1/0", "log_loss", "confidence_f1"]
    assert_undefined(result, keys, "from_logits")
    assert result.accuracy == metrics.accuracy_score(CLASSES, MATRIX.argmax(1))
    assert result.top_k_accuracy(2) == metrics.top_k_accuracy_score(CLASSES, MATRIX, k=2)
    with pytest.warns(se.StreamevalWarning, match="from_logits"):
        found = result.macro.interpolated_average_precision(11), result[0].at_rank(5).precision
    assert np.isnan(found).all()
    with pytest.raises(se.InputError, match="from_logits"):
        result[0].pr_curve()
    for from_logits, scores in (True, softmax(MATRIX, axis=1)), (False, MATRIX):
        declared = se.evaluate(CLASSES, MATRIX, from_logits=from_logits).macro.average_precision
        assert declared == pytest.approx(
            metrics.average_precision_score(np.eye(3)[CLASSES], scores)
        )


@pytest.mark.parametrize("size", [1, 3, 600])
def test_probabilities_of_classes_that_are_declared_as_logits_are_refused(size):
    total, scores = se.Multiclass(3, from_logits=True), softmax(MATRIX, axis=1).astype(np.float16)
    with pytest.raises(se.InputError, match=r"from_logits.*sums to 1"):
        for at in range(0, 600, size):
            total.update(CLASSES[at : at + size], scores[at : at + size])
    assert total.compute().count == (0 if size == 600 else 3)


def test_logits_that_happen_to_look_like_probabilities_are_taken():
    logits = np.vstack([[0.2, 0.3, 0.5], np.eye(3), [0.1, 0.1, 0.1], softmax(MATRIX[5:], axis=1)])
    one_by_one, whole = se.Multiclass(3, from_logits=True), se.Multiclass(3, from_logits=True)
    for row in range(600):
        one_by_one.update(CLASSES[row : row + 1], logits[row : row + 1])
    assert one_by_one == fed(whole, CLASSES, logits)


@pytest.mark.parametrize("scores", [expit(LOGITS), expit(LOGITS - 6)], ids=["spread", "rare"])
def test_binary_probabilities_that_are_declared_as_logits_are_undefined(scores):
    result = se.evaluate(TRUTH, scores, from_logits=True)
    assert_undefined(result, ["log_loss", "iou"], "leave from_logits out", "threshold=0")
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(TRUTH, scores))
    assert se.evaluate(TRUTH, scores, from_logits=True, threshold=0).recall == 1
    assert se.evaluate(TRUTH, 0.2 + LOGITS / 100, from_logits=True).recall == 1


@pytest.mark.parametrize("other", [2, 255, -100])
def test_1_is_assumed_to_be_positive_only_beside_0_or_minus_1(other):
    labels, scores = np.where(TRUTH, other, 1), expit(LOGITS)
    with pytest.raises(se.InputError, match=f"positive=1 or positive={other}"):
        se.evaluate(labels, scores)
    auc = metrics.roc_auc_score(TRUTH, scores)
    assert se.evaluate(labels, scores, positive=other).roc_auc == pytest.approx(auc)
    given = fed(pickle.loads(pickle.dumps(se.Binary(positive=1))), labels, scores)
    assert (se.Binary() + given).compute().roc_auc == pytest.approx(1 - auc)
    assert se.evaluate(2 * TRUTH - 1, scores).roc_auc == pytest.approx(auc)


@pytest.mark.parametrize("mark", [-100, 255])
def test_padding_that_was_not_declared_is_no_class(mark):
    truth, predicted = np.where(TRUTH, mark, CLASSES), MATRIX.argmax(1)
    result = se.evaluate(truth, y_pred=predicted)
    assert_undefined(result, ["macro_iou", "accuracy", "precision/0"], "ignore", "classes")
    kept = CLASSES[TRUTH == 0], predicted[TRUTH == 0]
    iou = metrics.jaccard_score(*kept, average="macro")
    assert se.evaluate(truth, y_pred=predicted, ignore=mark).macro.iou == pytest.approx(iou)
    assert se.evaluate(truth, y_pred=predicted, classes=[0, 1, 2, mark])[mark].recall == 0
    # It is a class once it is predicted, if only in another group.
    grouped = se.evaluate([mark, 0, mark], y_pred=[0, 0, mark], group=list("aab"))
    assert grouped["a"].accuracy == 0.5


def test_255_among_many_classes_is_one_of_them():
    assert se.evaluate([255, 700, 3, 3], y_pred=[3, 700, 3, 3]).accuracy == 0.75


def test_a_difference_that_the_share_of_positives_explains_has_no_verdict():
    kept = (TRUTH == 1) | (np.arange(600) % 5 == 0)
    a, b = se.evaluate(TRUTH, expit(LOGITS)), se.evaluate(TRUTH[kept], expit(LOGITS[kept]))
    compared = se.compare(a, b)
    keys = ["delta_average_precision", "delta_f1_low", "delta_precision", "delta_log_loss"]
    assert_undefined(compared, keys, "share of positives", "same rows")
    assert (compared.b_f1, compared.delta_recall) == (b.f1, 0)
    assert compared.delta_roc_auc_low < 0 < compared.delta_roc_auc_high
    assert (compared.dominant, compared.wins) == (None, ())
    with pytest.warns(se.StreamevalWarning):
        assert "better" not in str(compared)
    halves = (
        se.evaluate(TRUTH[rows], expit(LOGITS[rows])) for rows in (slice(250), slice(250, None))
    )
    assert not se.compare(*halves).undefined


def test_classes_of_other_shares_compare_by_their_recall():
    kept = (CLASSES > 0) | (np.arange(600) % 9 == 0)
    a, b = (se.evaluate(CLASSES[rows], y_pred=MATRIX[rows].argmax(1)) for rows in (..., kept))
    compared = se.compare(a, b)
    assert_undefined(compared, ["delta_accuracy", "delta_f1", "delta_micro_recall"], "class 0")
    assert compared.delta_macro_recall == b.macro.recall - a.macro.recall


def test_searches_of_other_depths_compare():
    deep, shallow = se.Binary(threshold=0), se.Binary(threshold=0)
    deep.update(TRUTH, LOGITS)
    shallow.update(TRUTH, LOGITS, mask=LOGITS > 0)
    shallow.add_missed(int(TRUTH[LOGITS <= 0].sum()))
    assert se.compare(deep, shallow).delta_average_precision_high < 0


def test_with_classes_a_key_of_groups_has_one_rule():
    result = se.evaluate(CLASSES, y_pred=MATRIX.argmax(1), group=np.arange(600) % 20)
    for read in result.to_dict, result.interval:
        with pytest.raises(se.InputError, match="pooled_macro_f1"):
            read("macro_f1")
    low, high = result.interval("pooled_macro_f1")
    assert low < result.pooled.macro.f1 < high


def test_an_attribute_of_other_results_names_the_key_to_use():
    classes = se.evaluate(CLASSES, MATRIX, from_logits=True)
    grouped = se.evaluate(CLASSES, y_pred=CLASSES, group=TRUTH)
    for result, name, key in [
        (classes, "average_precision", "macro_average_precision"),
        (classes, "macro_f1", r'to_dict\(\["macro_f1"\]\)'),
        (classes[0], "macro", "f1 in place of macro_f1"),
        (grouped, "macro", r"pooled\.macro.*pooled_macro_f1"),
        (grouped, "accuracy", "pooled_accuracy"),
        (classes, "nonsense", "no attribute 'nonsense'$"),
    ]:
        with pytest.raises(AttributeError, match=key):
            getattr(result, name)


def test_a_budget_may_be_a_size():
    assert se.Binary(max_bytes="1MiB") == se.Binary(max_bytes=2**20)
    assert se.Multiclass(3, max_bytes="1.5 kB").max_bytes == 1500
    with pytest.raises(se.InputError, match="size such as 1MiB"):
        se.Multilabel(3, max_bytes="large")


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)])


SITES = np.arange(600) % 12
LOGIT_TABLE = table(label=TRUTH, score=LOGITS, other=-LOGITS, site=SITES, time=60 * SITES)
CLASS_TABLE = table(label=CLASSES, site=SITES, **{f"p{at}": MATRIX[:, at] for at in range(3)})
PADDED_TABLE = table(label=np.where(TRUTH, -100, CLASSES), pred=CLASSES, site=SITES)
THREE = "--score p0 --score p1 --score p2"


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("rows", "flags", "key", "way_on"),
    [
        (LOGIT_TABLE, "", "precision", "--threshold 0.5"),
        (LOGIT_TABLE, "--by site", "precision", "--from-logits"),
        (LOGIT_TABLE, "--time time --step 5m", "fp", "--from-logits"),
        (CLASS_TABLE, THREE, "macro_average_precision", "--from-logits"),
        (CLASS_TABLE, f"{THREE} --by site", "macro_roc_auc", "--no-from-logits"),
        (PADDED_TABLE, "--pred pred", "accuracy", "--ignore -100"),
        (PADDED_TABLE, "--pred pred --by site", "accuracy", "--ignore -100"),
    ],
    ids=range(7),
)
def test_a_gate_is_unmet_and_the_report_says_why(cli, rows, flags, key, way_on):
    flags = [*flags.split(), "--require", f"{key}>=0"]
    text = cli(*flags, "--html", "r.html", "--plot", "p.png", table=rows, status=1)
    flag = way_on.split()[0]
    assert "NOT MET" in cli.err and flag in cli.err and flag in text and "nan" not in text
    page = Path("r.html").read_text()
    assert flag in page and "It finds" not in page and ">nan" not in page
    cli(*flags, *way_on.split(), table=rows)
    assert "undefined" not in cli.err


def test_a_saved_state_gets_its_threshold_later(cli):
    assert cli("--save", "a.sev", "--json", table=LOGIT_TABLE)["tp"] is None
    for flags, threshold in (["--threshold", "0.5"], 0.5), (["--from-logits"], 0):
        expected = metrics.recall_score(TRUTH, threshold <= LOGITS)
        assert cli("show", "a.sev", *flags, "--json")["recall"] == expected


def test_the_command_line_needs_the_positive_of_1_and_2(cli):
    rows = table(label=TRUTH + 1, score=expit(LOGITS))
    for flags in [], ["--drop-missing"]:
        assert "--positive" in cli(*flags, table=rows, status=2)
    aucs = [cli("--positive", label, "--json", table=rows)["roc_auc"] for label in "12"]
    assert aucs[1] > 0.7 and sum(aucs) == pytest.approx(1)


def test_the_command_line_gives_no_verdict_on_other_shares(cli):
    for name, rows in ("a", ...), ("b", (TRUTH == 1) | (np.arange(600) % 5 == 0)):
        Path(name).write_text(table(label=TRUTH[rows], score=expit(LOGITS[rows]), site=SITES[rows]))
    flags = [
        "--by",
        "site",
        "--html",
        "r.html",
        "--json",
        "--require",
        "delta_average_precision>=0",
    ]
    assert set(cli("compare", "a", "b", *flags, status=1)["verdicts"].values()) == {""}
    assert "cannot be compared" in Path("r.html").read_text()
    Path("logits").write_text(LOGIT_TABLE)
    flags = ["--score", "other", "--score", "score", "--by", "site", "--html", "r.html", "--json"]
    cli("compare", "logits", *flags)
    assert (
        json.loads(cli.out)["verdicts"]["f1"] == ""
        and "score is better" in Path("r.html").read_text()
    )
