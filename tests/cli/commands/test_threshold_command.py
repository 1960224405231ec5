"""`streameval threshold`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"


@pytest.mark.parametrize(
    ("goal", "threshold"),
    [
        (["--min-recall", 0.5], 0.58),
        (["--min-precision", 0.9], 0.99),
        (["--fbeta", 1], 0.33),
        (["--cost-fp", 1, "--cost-fn", 100], 0.01),
        (["--cost-fp", 1, "--cost-fn", 0], None),
    ],
)
def test_thresholds_of_a_table_and_of_its_state(cli, goal, threshold):
    cli("eval", RANKING, "--save", "s.sev")
    found = cli("threshold", RANKING, *goal, "--json")
    assert found["threshold"] == threshold and found == cli("threshold", "s.sev", *goal, "--json")
    assert ("Flagging no row" in cli("threshold", RANKING, *goal)) == (threshold is None)


def test_the_printed_threshold_gives_the_same_counts(cli):
    scores = np.nextafter(np.float32(0.3), np.float32([1, 0.3, 0]))
    pd.DataFrame({"label": [1, 1, 0], "score": scores}).to_parquet("t.parquet")
    printed = cli("threshold", "t.parquet", "--min-recall", 1).split()[1]
    found = cli("eval", "t.parquet", "--threshold", printed, "--json")
    assert (found["tp"], found["fp"]) == (2, 0)


def test_no_threshold_and_bad_goals(cli):
    Path("t.csv").write_text("label,score,other\n0,0.9,0.1\n1,0.1,0.9\n")
    assert cli("threshold", "t.csv", "--min-precision", 0.9, "--json", status=1)["met"] is False
    for goal in ([], ["--cost-fp", 1], ["--fbeta", 1, "--min-recall", 1], ["--min-recall", 90]):
        cli("threshold", "t.csv", *goal, status=2)
    two = "threshold", "t.csv", "--score", "score", "--score", "other", "--fbeta", 1
    assert "--class" in cli(*two, status=2)
    assert cli(*two, "--class", "other", "--json")["threshold"] == 0.9
    assert "each softmax probability of" in cli(*two, "--class", "other", "--from-logits")
    cli("eval", "t.csv", "--save", "s.sev")
    assert "--score is for tables" in cli("threshold", "s.sev", *two[4:], status=2)


def test_a_recall_that_missed_rows_put_out_of_reach(cli):
    Path("t.csv").write_text("label,score\n1,0.9\n1,\n0,0.1\n")
    command = "threshold", "t.csv", "--count-missed", "--min-recall"
    cli(*command, 0.9, status=1)
    assert "1 of the 2 positives have no score" in cli.err
    assert cli(*command, 0.5, "--json")["threshold"] == 0.9


@pytest.mark.parametrize("goal", ["--min-recall=0.7", "--min-precision=0.7", "--max-fpr=0.2"])
def test_the_threshold_that_holds_on_new_rows_is_beside_it(cli, goal):
    command = "threshold", MODELS, "--score", "new", goal
    sure, found = cli(*command, "--confidence", 0.95, "--json"), cli(*command, "--json")
    assert found["threshold"] != found["on_new_rows"]["threshold"] == sure["threshold"]
    assert f"95% confidence, flag each score of {sure['threshold']} or more" in cli(*command)
    assert "no guarantee" in cli(*command, "--weight", "old")
    assert "too few" in cli("threshold", RANKING, "--min-recall", 0.99)
