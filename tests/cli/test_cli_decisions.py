"""threshold, compare, gates, pictures and reports."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se

EXAMPLES = Path(__file__).parents[2] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"
BOTH = "--score", "old", "--score", "new"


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
    assert ("Never firing" in cli("threshold", RANKING, *goal)) == (threshold is None)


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


def test_two_columns_are_paired_and_two_files_only_by_their_groups(cli):
    paired = cli("compare", MODELS, *BOTH, "--json")
    rows = pd.read_csv(MODELS).assign(user=np.arange(600) // 6)
    for name in ("old", "new"):
        rows.assign(score=rows[name]).to_csv(f"{name}.csv")
        cli("eval", f"{name}.csv", "--by", "user", "--save", f"{name}.sev")
    files = cli("compare", "old.csv", "new.csv", "--json")
    states = cli("compare", "old.sev", "new.sev", "--json")
    assert [found["paired"] for found in (paired, files, states)] == [True, False, True]
    assert paired["delta_f1"] == files["delta_f1"] == states["delta_f1"] > 0
    assert files["delta_f1_low"] < min(paired["delta_f1_low"], states["delta_f1_low"]) - 0.01
    by_user = cli("compare", "old.csv", *BOTH, "--by", "user", "--json")
    assert by_user["delta_f1_low"] == states["delta_f1_low"]
    assert "--threshold" in cli("compare", "old.sev", "new.csv", "--threshold", 0.2, status=2)
    assert "two classes" in cli("compare", "old.csv", "new.csv", *BOTH, status=2)
    assert "two --score" in cli("compare", "old.csv", status=2)
    cli("compare", RANKING, "new.csv")
    assert "not judged on the same rows" in cli.err


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("recall>=0.7", 0),
        ("recall > 0.7", 1),
        ("fp<=2", 0),
        ("fp<2", 1),
        ("count==20", 0),
        ("recall_low>=0.39", 0),
        ("recall_low>=0.4", 1),
        ("recal>=0.1", 2),
        ("recall", 2),
        ("recall>=90%", 2),
    ],
)
def test_gates(cli, gate, status):
    cli("eval", RANKING, "--save", "s.sev", "--require", gate, status=status)
    assert ("NOT MET" in cli.err) == (status == 1)
    for command in ("show", "merge") if status < 2 else ():
        assert cli(command, "s.sev", "--require", gate, "--json", status=status)["count"] == 20


def test_what_is_undefined_or_uncertain_fails_a_gate(cli):
    cli("--require", "recall<=1", table="label,score\n0,0.9\n", status=1)
    assert "there are no positives" in cli.err
    new = "eval", MODELS, "--score", "new"
    cli(*new, "--weight", "old", "--require", "recall_low>=0", status=1)
    low, high = cli(*new, "--max-bytes", 256, "--json")["roc_auc_bounds"]
    for limit, status in [(low, 0), ((2 * low + high) / 3, 1)]:
        cli(*new, "--max-bytes", 256, "--require", f"roc_auc>={limit}", status=status)
    gate = "--require", "delta_average_precision_low>=-0.005"
    cli("compare", MODELS, *BOTH, *gate, "--max-bytes", "1MiB")
    for other, status in [
        ("delta_average_precision>0.1", 0),
        ("b_roc_auc<0.5", 1),
        ("a_roc_auc_bounds>0", 2),
    ]:
        cli("compare", MODELS, *BOTH, "--require", other, status=status)
    cli("compare", MODELS, *BOTH[2:], *BOTH[:2], *gate, status=1)


@pytest.mark.parametrize(("task", "key"), [([], "recall"), (["--pred", "p"], "accuracy")])
def test_gates_on_slices(cli, task, key):
    table = "label,score,p,g\n" + "1,0.9,1,big\n" * 9 + "1,0.1,0,small\n"
    flags = *task, "--by", "g", "--require"
    cli(*flags, f"{key}>=0.9", table=table, status=1)
    assert "in 1 of 2 slices. small: it is 0" in cli.err
    cli(*flags, f"pooled_{key}>=0.9", table=table)
    cli(*flags, f"{key}>=0.9", "--min-count", 9, table=table)
    cli(*flags, f"{key}>=0.9", "--min-count", 10, table=table, status=1)
    assert "needs --by" in cli("--min-count", 1, table=table, status=2)


def test_the_report_has_the_figures_and_the_worst_slice_first(cli):
    rows = "1,0.9,good\n" * 50 + "1,0.9,<bad>\n1,0.1,<bad>\n0,0.9,<bad>\n" * 30 + "1,0.1,tiny\n,,\n"
    cli("--by", "g", "--html", "r.html", "--plot", "p.png", table="label,score,g\n" + rows)
    page = Path("r.html").read_text()
    assert page.index("<td>&lt;bad&gt;") < page.index("<td>tiny") < page.index("<td>good")
    total = se.Binary()
    total.update([1] * 111, [1] * 80 + [0] * 31)
    assert "{:.3f} to {:.3f}".format(*total.compute().interval("recall")) in page
    assert "skipped 1 row" in page and "<bad>" not in page
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments",
    [
        ["eval", MODELS, *BOTH, "--weight", "old"],
        ["eval", MODELS, "--label", "site", "--pred", "label", "--by", "site"],
        ["eval", EXAMPLES / "pump.csv", "--time", "time", "--step", "1d"],
        ["alarms", EXAMPLES / "pump.csv", "--incidents", EXAMPLES / "pump_incidents.csv"],
        ["compare", MODELS, *BOTH],
        ["eval", "empty.csv", "--by", "score"],
    ],
    ids=["weighted classes", "confusion", "series", "alarms", "compare", "empty"],
)
def test_each_kind_of_result_has_a_report(cli, arguments):
    Path("empty.csv").write_text("label,score\n")
    cli(*arguments, "--html", "r.html")
    assert "<img" in Path("r.html").read_text()


def test_outputs_are_checked_first(cli):
    assert ".png" in cli("eval", RANKING, "--plot", "p.gif", status=2)
    assert "overwrite" in cli("--html", "t[1].csv", table="label,score\n", status=2)
    assert "same file" in cli("eval", RANKING, "--html", "x", "--save", "x", status=2)
