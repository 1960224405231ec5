"""--metric, and the threshold and scale of a saved state."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=600)
LOGITS = (RANDOM.normal(size=(600, 3)) + 3 * np.eye(3)[TRUTH] - 1.5).round(3)
ROWS = pd.DataFrame(LOGITS, columns=list("abc")).assign(
    kind=np.array(list("abc"))[TRUTH],
    label=(TRUTH == 0).astype(int),
    other=(TRUTH == 1).astype(int),
    score=1 / (1 + np.exp(-LOGITS[:, 0])),
    site=RANDOM.choice(["north", "south"], 600),
    at=pd.date_range("2024-01-01", periods=600, freq="10min"),
)
BINARY = se.evaluate(ROWS.label, ROWS.score)


@pytest.fixture(autouse=True)
def table(cli):
    ROWS.to_csv("t.csv", index=False)


def test_a_key_reaches_the_text_the_json_and_the_report_of_each_command(cli):
    cli("eval", "t.csv", "--save", "s.sev")
    asked = "--metric", "log_loss", "--metric", "recall_at_fpr_0.01"
    for command in ("eval", "t.csv"), ("show", "s.sev"), ("merge", "s.sev"):
        assert "log_loss" not in cli(*command, "--json")
        found = cli(*command, *asked, "--json")
        assert found["log_loss"] == pytest.approx(BINARY.log_loss)
        assert found["recall_at_fpr_0.01"] == BINARY.recall_at_fpr(0.01).recall
    for text in cli("show", "s.sev", *asked, "--html", "r.html"), Path("r.html").read_text():
        assert "log loss" in text and f"{BINARY.log_loss:.4f}" in text
    assert 'alt="Calibration"' in Path("r.html").read_text()


def test_a_key_is_a_column_of_slices_and_of_steps(cli):
    north = se.evaluate(*(ROWS[name][ROWS.site == "north"] for name in ("label", "score")))
    text = cli("eval", "t.csv", "--by", "site", "--metric", "brier")
    assert f"{north.brier:.4f}" in next(line for line in text.splitlines() if "north" in line)
    first_day = se.evaluate(ROWS.label[:144], ROWS.score[:144])
    text = cli("eval", "t.csv", "--time", "at", "--step", "1d", "--metric", "brier")
    assert f"{first_day.brier:.4f}" in text.splitlines()[1]


def test_a_column_that_is_undefined_says_why(cli):
    text = cli("eval", "t.csv", "--score", "a", "--by", "site", "--metric", "brier")
    assert "n/a, since" in text and "--from-logits" in text


def test_a_gate_on_an_interval_of_slices_says_what_was_resampled(cli):
    cli("eval", "t.csv", "--by", "site", "--require", "pooled_recall_low>=0")
    assert "resampling the 2 slices" in cli.err


def test_compare_knows_that_a_lower_loss_is_better(cli):
    ROWS.assign(worse=ROWS.score**0.2).to_csv("t.csv")
    flags = "--score", "worse", "--score", "score", "--metric", "log_loss"
    found = cli("compare", "t.csv", *flags, "--json")
    assert found["delta_log_loss"] < 0 and "b is better" in found["verdicts"]["log_loss"]


def test_keys_and_gates_turn_on_the_settings_that_they_need(cli):
    scores = [word for name in "abc" for word in ("--score", name)]
    keys = ["confidence_calibration_error", "top_2_accuracy"]
    total = se.Multiclass(3, confidence=True, top_k=2, from_logits=True)
    total.update(TRUTH, LOGITS)
    flags = "--metric", keys[0], "--metric", keys[1], "--json"
    found = cli("eval", "t.csv", "--label", "kind", *scores, "--from-logits", *flags)
    assert {key: found[key] for key in keys} == pytest.approx(total.compute().to_dict(keys))
    labels = "--label", "label", "--label", "other", *scores[:4], "--from-logits"
    cli("eval", "t.csv", *labels, "--require", "subset_accuracy>0.5")
    cli("eval", "t.csv", *labels, "--save", "s.sev")
    assert "per_row=True" in cli("show", "s.sev", "--metric", "subset_accuracy", status=2)


def test_an_unknown_key_is_refused_before_any_row_is_read(cli):
    Path("t.csv").write_text("no,such\ncolumns,here\n")
    assert "did you mean 'log_loss'" in cli("eval", "t.csv", "--metric", "logloss", status=2)


def test_logits_are_declared_when_they_are_saved_or_when_they_are_read(cli):
    logits, loss = ("--score", "a"), ("--metric", "log_loss", "--json")
    expected = cli("eval", "t.csv", *logits, "--from-logits", "--save", "s.sev", *loss)
    assert expected["log_loss"] == pytest.approx(BINARY.log_loss)
    assert cli("show", "s.sev", *loss) == expected
    cli("eval", "t.csv", *logits, "--save", "forgot.sev")
    assert "--from-logits" in cli("show", "forgot.sev", *loss[:2])
    for state in "s.sev", "forgot.sev":
        assert cli("show", state, "--from-logits", *loss) == expected
        assert cli("merge", state, "--from-logits", *loss) == expected
    found = cli("compare", "s.sev", "forgot.sev", "--from-logits", *loss)
    assert found["a_log_loss"] == found["b_log_loss"] == expected["log_loss"]
    assert (
        cli("threshold", "t.csv", *logits, "--from-logits", "--fbeta", 1, "--json")["scale"]
        == "score"
    )


def test_each_slice_is_seen_at_another_threshold_without_the_rows(cli):
    cli("eval", "t.csv", "--by", "site", "--save", "s.sev")
    expected = cli("eval", "t.csv", "--by", "site", "--threshold", 0.8, "--json")
    assert cli("show", "s.sev", "--threshold", 0.8, "--json") == expected
    assert cli("merge", "s.sev", "--threshold", 0.8, "-o", "m.sev", "--json") == expected
    assert cli("show", "m.sev", "--json") == expected


@pytest.mark.parametrize(
    ("flags", "point"),
    [
        ("--max-fpr 0.05", BINARY.recall_at_fpr(0.05)),
        ("--max-fpr 0.05 --confidence 0.9", BINARY.recall_at_fpr(0.05, confidence=0.9)),
        ("--min-recall 0.9 --confidence 0.9", BINARY.precision_at_recall(0.9, confidence=0.9)),
        ("--min-precision 0.8 --confidence 0.9", BINARY.recall_at_precision(0.8, confidence=0.9)),
        ("--top 30", BINARY.at_top(30)),
        ("--top 5%", BINARY.at_top(30)),
    ],
)
def test_the_goals_are_the_library_s(cli, flags, point):
    found = cli("threshold", "t.csv", *flags.split(), "--json")
    assert (found["threshold"], found["tp"]) == (pytest.approx(point.threshold), point.tp)


def test_goals_that_cannot_be_met_or_read(cli):
    cli("threshold", "t.csv", "--min-recall", 0.999, "--confidence", 0.95, status=1)
    assert "too few" in cli.err
    assert "goes with" in cli("threshold", "t.csv", "--top", 5, "--confidence", 0.9, status=2)
    assert "such as 0.5%" in cli("threshold", "t.csv", "--top", 0.05, status=2)
    assert "--confidence" in cli(
        "threshold", "t.csv", "--max-fpr", 0.1, "--confidence", 95, status=2
    )
