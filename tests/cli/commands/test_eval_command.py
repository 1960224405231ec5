"""`streameval eval`: its tasks, groups and times."""

import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.formatting import spell

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
FRAME = pd.read_csv(RANKING)


def test_the_default_output(cli):
    printed = cli("eval", RANKING)
    assert "20 rows, 10 positive (50%), threshold 0.5" in printed
    assert "true \\ predicted  1  0\n1                 7  3\n0                 2  8" in printed
    assert "average precision   0.7555  chance level 0.5000" in printed
    assert "   0.7  0.7778" in printed
    assert cli.err == ""


def test_json_has_the_keys_of_to_dict_and_the_state_is_the_librarys(cli):
    total = se.Binary()
    total.update(FRAME.label, FRAME.score)
    assert (
        cli("eval", RANKING, "--json", "--save", "s.sev").items()
        >= total.compute().to_dict().items()
    )
    assert Path("s.sev").read_bytes() == total.to_bytes()
    empty = cli("--json", "--save", "s.sev", table="label,score\n")
    assert (empty["count"], empty["f1"], empty["undefined"]["f1"]) == (0, None, "there are no rows")


def test_the_tasks(cli):
    table = "label,cat,dog,guess,w,a,b\ncat,2,1,cat,1,1,0\ndog,3,-1,cat,3,0,1\n1,0,4,dog,1,1,1\n"
    scores = ["--score", "cat", "--score", "dog"]
    multiclass = cli(
        *scores, "--classes", "cat,dog", "--from-logits", "--weight", "w", "--json", table=table
    )
    assert (multiclass["classes"], multiclass["matrix"]) == (["cat", "dog"], [[1, 0], [3, 1]])
    assert cli(*scores, "--label", "a", "--classes", "1,0", "--json", table=table)["matrix"] == [
        [1, 1],
        [1, 0],
    ]
    assert cli.err.count("--from-logits") == 1
    multilabel = cli(
        *scores, "--label", "a", "--label", "b", "--from-logits", "--json", table=table
    )
    assert [(p["class"], p["tp"], p["fp"]) for p in multilabel["parts"]] == [
        ("a", 2, 1),
        ("b", 1, 1),
    ]
    confusion = cli("--pred", "guess", "--json", table=table)
    assert (confusion["classes"], confusion["accuracy"]) == (["1", "cat", "dog"], 1 / 3)


def test_groups_and_budgets(cli):
    table = FRAME.assign(
        n=[10, 2] * 10, m=["1", "1.0"] * 10, zip=["007"] * 10 + ["7"] * 10
    ).to_csv()
    for flags, names in [
        (["--by", "n"], [2, 10]),
        (["--by", "m"], [1]),
        (["--by", "zip"], ["007", "7"]),
        (
            ["--by", "zip", "--by", "n"],
            ["zip=007, n=10", "zip=007, n=2", "zip=7, n=10", "zip=7, n=2"],
        ),
    ]:
        document = cli(*flags, "--json", table=table)
        assert [part["group"] for part in document["parts"]] == names
        assert round(document["pooled_average_precision"], 4) == 0.7555
    document = cli("--max-bytes", "0.25KiB", "--json", table=table)
    assert (
        document["average_precision_bounds"][0] < 0.7555 < document["average_precision_bounds"][1]
    )
    assert not document["exact"]
    assert document["average_precision"] is None and "--max-bytes" in cli.err


def timed(stamps):
    return FRAME.assign(when=stamps, site=[1, 2] * 10).to_csv(index=False)


DAYS = pd.to_datetime([f"2024-03-0{day} 12:00" for day in (4, 1, 1, 2, 2)] * 4)
PER_DAY = "--time", "when", "--step", "1d", "--json"


def test_a_row_per_step_or_per_trailing_window(cli):
    document = cli(*PER_DAY, "--save", "w.sev", table=timed(DAYS))
    assert [(step["start"][:10], step["count"]) for step in document["series"]] == [
        ("2024-03-01", 8),
        ("2024-03-02", 8),
        ("2024-03-04", 4),
    ]
    assert round(document["average_precision"], 4) == 0.7555
    assert cli("show", "w.sev", "--json") == document
    trailing = cli(*PER_DAY, "--span", "3d", "--by", "site", table=timed(DAYS))
    assert [step["count"] for step in trailing["series"]] == [8, 16, 12]
    assert [part["group"] for part in trailing["series"][0]["parts"]] == [1, 2]
    assert re.search(
        r"2024-03-02 00:00 +2 +4 ", cli(*PER_DAY[:-1], "--by", "site", table=timed(DAYS))
    )


def test_compress(cli):
    table = "label,score\n" + "".join(f"{row % 2},{row / 1024}\n" for row in range(1000))
    cli("--save", "plain.sev", table=table)
    cli("--save", "small.sev", "--compress", table=table)
    assert Path("small.sev").read_bytes() == se.load("plain.sev").to_bytes(compress=True)
    assert cli("show", "small.sev") == cli("show", "plain.sev")
    assert "needs --save" in cli("--compress", table=table, status=2)


@pytest.mark.parametrize("declared", [(), ("--classes", "air,liver,void,blur")])
def test_a_background_is_counted_and_ignored_labels_are_not(cli, declared):
    table = "label,p\nair,air\nair,liver\nliver,liver\nvoid,liver\nblur,liver\n"
    flags = "--pred", "p", "--ignore", "void", "--ignore", "blur", *declared
    found = cli(*flags, "--background", "Air", "--save", "s.sev", "--json", table=table)
    assert (found["count"], found["macro_precision"], found["micro_precision"]) == (3, 0.5, 0.5)
    assert se.load("s.sev").background == "air"
    assert "none of the classes" in cli(*flags, "--background", "sky", table=table, status=2)
    assert "--background" in cli("--background", "0", table="label,score\n1,0.5\n", status=2)


def test_no_rows_is_an_error_unless_they_are_a_shard(cli):
    none, gate = ["--where", "score > 1"], ["--require", "fp<=5"]
    assert "--where left out 20 rows" in cli("eval", RANKING, *none, *gate, status=2)
    assert "--ignore left out 1 row" in cli("--ignore", 0, table="label,score\n0,1\n", status=2)
    assert "has none" in cli(table="label,score\n", status=2)
    assert "--where" in cli("threshold", RANKING, *none, "--fbeta", 1, status=2)
    assert "--where" in cli("compare", RANKING, RANKING, *none, status=2)
    Path("i.csv").write_text("start,end\n0,1\n")
    alarms = "alarms", RANKING, "--time", "label", "--incidents", "i.csv"
    assert "--where" in cli(*alarms, *none, status=2)
    assert cli("eval", RANKING, *none, "--save", "s.sev", "--json")["count"] == 0
    for command in "show", "merge":
        assert "no rows" in cli(command, "s.sev", *gate, status=2)


def test_scores_on_an_unknown_scale_have_no_rates(cli):
    logits = "label,score\n1,0.1\n1,1.5\n1,0.4\n0,-2\n"
    found = cli("--require", "precision>=0.8", "--json", table=logits, status=1)
    assert (found["average_precision"], found["recall"]) == (1, None)
    stars = "label,score\n1,5\n0,4\n1,2\n0,1\n1,3\n"
    assert "--threshold" in cli("--json", table=stars)["undefined"]["f1"]
    assert cli("--threshold", 3, "--json", table=stars)["f1"] == 2 / 3


def test_lower_is_positive(cli):
    table, flag = "label,score\n1,0.01\n0,0.2\n1,0.3\n0,7\n", "--lower-is-positive"
    found = cli(flag, "--json", table=table)
    assert (round(found["average_precision"], 4), found["roc_auc"], found["f1"]) == (
        0.8333,
        0.75,
        None,
    )
    assert "of 0.3 or less" in cli("threshold", "t[1].csv", flag, "--min-recall", 1)
    assert cli("threshold", "t[1].csv", flag, "--min-recall", 1, "--json")["threshold"] == 0.3
    found = cli(flag, "--threshold", 0.3, "--json", table=table)
    assert (found["tp"], found["fp"]) == (2, 1)


def test_predicted_labels_for_each_of_several(cli):
    table = "a,b,got_a,got_b\n1,0,1,TRUE\n1,1,0,1\n0,1,0,1\n0,0,0,0\n"
    flags = "--label", "a", "--label", "b", "--pred", "got_b", "--pred", "got_a"
    found = cli(*flags, "--json", table=table)
    assert [part["f1"] for part in found["parts"]] == [2 / 3, 0.8]
    assert "row 5 (line 6), column 'got_a'" in cli(*flags, table=table + "0,0,0.7,1\n", status=2)
    assert "one --pred" in cli(*flags[:-2], table=table, status=2)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_running_out_of_memory(cli, monkeypatch, error):
    monkeypatch.setattr(se.Binary, "compute", Mock(side_effect=error))
    assert "out of memory" in cli("eval", RANKING, status=2)


def test_a_groupwise_key_is_printed_and_gated(cli):
    table = "label,p,image\n1,1,a\n1,1,a\n1,0,b\n0,0,c\n"
    flags = "--pred", "p", "--by", "image", "--background", "0", "--metric", "groupwise_macro_f1"
    printed = cli(*flags, "--require", "groupwise_f1/1>=0.5", table=table)
    assert re.search(r"groupwise macro F1 +0\.5000", printed)


@pytest.mark.parametrize("span", [1, 2, 7, 100])
def test_each_trailing_window_has_the_figures_of_its_rows(cli, span):
    random = np.random.default_rng(0)
    steps = random.choice([*range(12), 15, 16, 30, *range(32, 40)], 200)
    rows = pd.DataFrame({"label": random.random(200) < 0.5, "score": random.random(200)})
    flags = "--time", "t", "--step", "1s", "--span", f"{span}s", "--json"
    series = cli(*flags, table=rows.assign(t=steps).to_csv())["series"]
    for step, found in zip(np.unique(steps), series, strict=True):
        own = rows[(step - span < steps) & (steps <= step)]
        expected = se.evaluate(own.label, own.score)
        assert (found["count"], found["tp"]) == (len(own), expected.tp)
        assert found["average_precision"] == expected.average_precision


def test_each_figure_keeps_its_own_bounds_under_a_shared_reason(cli):
    rows = "".join(f"{int(n * 0.755 % 1 < n / 999)},{n / 999}\n" for n in range(999))
    Path("t.csv").write_text(f"label,score\n{rows}")
    low, high = cli("eval", "t.csv", "--max-bytes", "256", "--json")["roc_auc_bounds"]
    cli("eval", "t.csv", "--max-bytes", "256")
    (line,) = (line for line in cli.out.splitlines() if line.startswith("ROC AUC"))
    assert "[{}, {}]; as above".format(*spell.outward(low, high)) in line
