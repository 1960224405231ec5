import itertools
import math
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import seqeval.metrics
import seqeval.scheme
from sizes import sized
from span_oracle import PREFIXES, outcomes
from unit_laws import check_merge_laws

import streameval as se
from streameval.state.saving import archive

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
CONLL = Path(__file__).parents[4] / "shared" / "data" / "conll" / "tags.txt"


def tags_of(scheme, types=("PER", "WORK-OF-ART")):
    return ["O", *(f"{prefix}-{kind}" for kind in types for prefix in PREFIXES[scheme])]


def sentences(tags, count, seed=0, wrong=0.2):
    draw = random.Random(seed)
    truth = [draw.choices(tags, k=draw.randrange(1, 9)) for _ in range(count)]
    guess = [[draw.choice(tags) if draw.random() < wrong else t for t in one] for one in truth]
    return truth, guess


def fed(total, *arguments, **keywords):
    total.update(*arguments, **keywords)
    return total


def counts_of(result):
    names = "tp", "fp", "fn"
    return +Counter({(k, name): getattr(result[k], name) for k in result for name in names})


@pytest.mark.parametrize("scheme", PREFIXES)
def test_every_short_sentence_has_the_spans_of_the_oracle(scheme):
    tags = tags_of(scheme)
    length = sized(3, 5) + (len(tags) < 9)
    truth = list(itertools.product(tags, repeat=length))
    for predicted in truth, truth[1:] + truth[:1]:
        result = fed(se.Spans(scheme=scheme), truth, predicted).compute()
        assert counts_of(result) == outcomes(truth, predicted, scheme)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("scheme", PREFIXES)
def test_random_tags_give_the_report_of_seqeval(scheme):
    strict = {"mode": "strict", "scheme": getattr(seqeval.scheme, scheme)} if scheme else {}
    bare = [*PREFIXES[scheme]]
    truth, predicted = sentences(tags_of(scheme) + bare, sized(150, 20_000))
    result = fed(se.Spans(scheme=strict.get("scheme")), truth, predicted).compute()
    report = seqeval.metrics.classification_report(truth, predicted, output_dict=True, **strict)
    own = {kind: result[kind] for kind in result}
    own |= {"micro avg": result, "macro avg": result.macro, "weighted avg": result.weighted}
    assert own.keys() == report.keys()
    for name, line in report.items():
        expected = line["precision"], line["recall"], line["f1-score"]
        assert (own[name].precision, own[name].recall, own[name].f1) == pytest.approx(expected)
    assert result.accuracy == seqeval.metrics.accuracy_score(truth, predicted)


@pytest.mark.skipif(not CONLL.exists(), reason="needs ../shared/data")
def test_the_figures_of_conlleval(cli):
    found = cli("eval", CONLL, "--spans", "--json")
    figures = [round(found[key], 4) for key in ("accuracy", "precision", "recall", "f1")]
    assert figures == [0.8408, 0.6883, 0.8083, 0.7435]
    totals = [sum(part[name] for part in found["parts"]) for name in ("tp", "fp", "fn")]
    assert (totals, found["tokens"]) == ([371, 539 - 371, 459 - 371], 961)
    by_type = {part["class"]: round(part["f1"], 4) for part in found["parts"]}
    expected = {"ADVP": 0.5263, "NP": 0.7116, "PP": 0.9036, "SBAR": 0.4444, "VP": 0.738}
    assert by_type == {"ADJP": 0, **expected}


@pytest.mark.parametrize("declared", [False, True])
def test_the_laws_of_merging(declared):
    kinds = ["PER"], ["LOC", "ORG"], ["MISC", "PER"], ["ORG"], ["LOC"]
    batches = [(sentences(tags_of(None, own), 6, seed), {}) for seed, own in enumerate(kinds)]
    tags = tags_of(None, ["PER", "LOC", "ORG", "MISC"]) if declared else None
    check_merge_laws(lambda: se.Spans(tags), [*batches, batches[0]])


def test_every_form_of_the_same_sentences_gives_one_state():
    truth, predicted = sentences(TAGS, 30)
    expected = fed(se.Spans(TAGS), truth, predicted)
    true, guess = ([[TAGS.index(t) for t in one] for one in side] for side in (truth, predicted))
    # The ignored tokens stand within spans too, as the later pieces of a word do.
    padded, outputs = np.full((31, 17), -100), np.full((31, 17), 99)
    for at, (one, other) in enumerate(zip(true, guess, strict=True)):
        padded[at, 1::2][: len(one)], outputs[at, 1::2][: len(one)] = one, other
    logits = np.eye(100)[outputs][..., :5]
    texts = np.array([*TAGS, "junk"])[np.minimum([padded % 99, outputs], 5) + 0]
    texts[0][padded < 0] = "junk"
    for arguments, keywords in (
        ((true, guess), {}),
        ((padded, outputs), {}),
        ((padded.astype(np.float32), outputs.astype(np.uint8)), {}),
        ((padded.tolist(), map(tuple, outputs)), {}),
        ((padded,), {"y_score": logits}),
        ((padded,), {"y_score": logits.transpose(0, 2, 1), "class_axis": 1}),
        ((padded, logits.tolist()), {}),
        ((true,), {"y_score": [np.eye(5)[one] for one in guess]}),
        ((*texts,), {"mask": padded >= 0}),
        ((np.ma.array(padded + 1000 * (padded < 0), mask=padded < 0), outputs), {}),
        ((pd.Series(map(np.array, truth)), pa.array(predicted)), {}),
        (([*truth, ["?"]], [*predicted, ["?"]]), {"mask": np.arange(31) < 30}),
    ):
        assert fed(se.Spans(dict(enumerate(TAGS))), *arguments, **keywords) == expected
    grouped = fed(se.Grouped(se.Spans(TAGS)), padded, logits, group=np.arange(31) % 2)
    assert grouped.compute().pooled.to_dict() == expected.compute().to_dict()


def test_tags_may_have_any_numbers_and_an_ignored_one_needs_no_prefix():
    total = se.Spans({"1": "[PAD]", "5": "O", "7": "B-X"}, ignore="[PAD]")
    total.update([[7, 1, 7, 5]], y_score=[np.eye(3)[[2, 2, 0, 1]]])
    result = se.from_bytes(total.to_bytes()).compute()
    assert (result.tokens, result.tp, result.fp, result.fn) == (3, 1, 0, 1)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, ([["O"], ["O", "O"]], [["O"], ["O"]]), r"y_true\[1\] has 2 tokens, but y_pred\[1\]"),
        ({}, ([["O"], ["O"]], [["O"]]), "2 sentences, but y_pred has 1"),
        ({}, (["B-X", "O"], ["B-X", "O"]), "a list of tags for each sentence"),
        ({}, (np.zeros(3), np.zeros(3)), "a list of tags for each sentence"),
        ({}, ([["B-X"], ["O", "PER"]], [["B-X"], ["O", "O"]]), r"\(1, 1\): 'PER' is no tag"),
        ({}, ([["B-X"]], [[None]]), "y_pred at .*missing"),
        ({}, ([["U-X"]], [["O"]]), 'scheme="BILOU"'),
        ({}, ([[0]], [[0]]), "tags=id2label"),
        ({}, ([["O"]], np.zeros((1, 1, 2))), "scores need tags"),
        ({"scheme": "IOB2"}, ([["B-X"]], [["S-X"]]), "no tag of IOB2"),
        ({"tags": TAGS}, ([[1, 5]], [[1, 0]]), "5 is not one of the tags"),
        ({"tags": TAGS}, ([[1]], [[-100]]), "-100 is not one of the tags"),
        ({"tags": TAGS}, ([["B-ORG"]], [["O"]]), "'B-ORG' is not one of the tags"),
        ({"tags": TAGS}, ([[1]], np.zeros((1, 1, 4))), "each of 5 tags"),
        ({"tags": TAGS}, ([[1]], np.full((1, 1, 5), np.nan)), "NaN"),
        ({"tags": TAGS}, ([[[1]]], [[1]]), "one tag for each token"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(settings, arguments, message):
    total = fed(se.Spans(**settings), [["B-PER"]], [["O"]])
    before = total.to_bytes()
    with pytest.raises(se.InputError, match=message):
        total.update(*arguments)
    assert total.to_bytes() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tags": ["LABEL_0", "LABEL_1"]}, "'LABEL_0' is no tag"),
        ({"tags": {"O": 0, "B-X": 1}}, "tags has the key 'O'"),
        ({"tags": ["O", "O"]}, "tags: 'O' is there twice"),
        ({"tags": 9}, "a list or an id2label"),
        ({"scheme": "BIO"}, "one of IOB1, IOB2"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(se.InputError, match=message):
        se.Spans(**settings)


def test_a_state_with_impossible_counts_is_damaged():
    header, arrays = archive.unpack(fed(se.Spans(), [["B-X"]], [["B-X"]]).to_bytes())
    for name in "units.right_tokens", "units.spans.tp":
        with pytest.raises(se.StateError, match="damaged"):
            se.from_bytes(archive.pack(header, arrays | {name: np.array([-1], np.int8)}))


def test_figures_with_no_ground_are_undefined_or_refused():
    nothing = fed(se.Spans(TAGS), [["O"], []], [["O"], []]).compute()
    assert (nothing.count, nothing.accuracy) == (1, 1)
    assert nothing.undefined["f1"] == "there are no spans, true or predicted"
    assert "n/a" in str(nothing) and math.isnan(se.Spans().compute().macro.f1)
    result = fed(se.Spans(TAGS), [["B-PER"]], [["B-PER"]]).compute()
    assert (result.macro.f1, "specificity" in result["PER"].to_dict()) == (1, False)
    for key in "specificity/PER", "macro_accuracy", "tn/PER", "micro_mcc":
        with pytest.warns(se.StreamevalWarning, match="no true negatives"):
            assert math.isnan(result.to_dict(key)[key])
    for key in "mcc", "roc_auc", "average_precision", "macro_average_precision":
        with pytest.raises(se.InputError, match=r"no true negatives|no such figure"):
            result.to_dict(key)


def test_intervals_resample_sentences():
    # Each sentence is wholly right or wholly wrong, so its 20 spans tell no more than one does.
    predicted = [["B-X" if at % 5 else "B-Y"] * 20 for at in range(200)]
    result = fed(se.Spans(), [["B-X"] * 20] * 200, predicted).compute()
    width = 2 * 1.96 * math.sqrt(0.8 * 0.2 / 200)
    for low, high in (
        *map(result.interval, ["f1", "accuracy", "recall/X", "weighted_recall"]),
        result["X"].interval("recall"),
        result.micro.interval("f1"),
    ):
        assert low < 0.8 < high
        assert high - low == pytest.approx(width, rel=0.2)
    assert result.macro.interval("f1")[0] < result.macro.f1
    low, _ = fed(se.Spans(), [["B-X"]] * 12, [["B-X"]] * 12).compute().interval("f1")
    assert 0.5 < low < 0.9


def test_two_models_are_paired_by_their_truth():
    truth, old = sentences(TAGS, 400)
    new = truth[:60] + old[60:]
    a, b = fed(se.Spans(), truth, old), fed(se.Spans(TAGS), truth[::-1], new[::-1])
    compared = se.compare(a, b)
    assert compared.paired and compared.delta_f1 == b.compute().f1 - a.compute().f1
    assert 0 < compared.delta_f1_low < compared.delta_f1_high < 0.08
    assert "is better" in str(compared)
    assert compared.to_dict("delta_f1/PER")["delta_f1/PER"] > 0
    assert not se.compare(a, fed(se.Spans(), truth[1:], new[1:])).paired
    with pytest.raises(se.InputError, match="scheme"):
        se.compare(a, fed(se.Spans(scheme="IOB2"), truth, new))


def test_long_tags_and_tags_of_any_letters_are_told_apart():
    kinds = ["x" * size for size in range(12, 18)] + ["y" + "x" * 13, "\0x", "x", "é", "人"]
    tags = [[f"B-{kind}" for kind in kinds] * 2]
    result = fed(se.Spans(), tags, tags).compute()
    assert counts_of(result) == {(kind, "tp"): 2 for kind in kinds}
    assert str(result["x"]).startswith("2 true, 2 predicted")
