"""Rows that cannot be used, lists of scores, and classes that are found in the file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli import files

CLEAN = "label,score,site\n" + "".join(f"{n % 2},0.{n},a\n" for n in range(1, 10))
WORDS = CLEAN.replace("\n1,", "\nsick,").replace("\n0,", "\nwell,")


@pytest.mark.parametrize(
    "row",
    [
        "1,,a",
        "1,NA,a",
        "1,nan,a",
        "1,oops,a",
        ",0.5,a",
        "NA,0.5,a",
        "Total,4.5,a",
        "5,4.5,a",
        "1,0.5,",
    ],
)
@pytest.mark.parametrize(("table", "flags"), [(CLEAN, []), (WORDS, ["--positive", "sick"])])
def test_an_unusable_row_is_named_or_dropped_and_counted(cli, row, table, flags):
    flags = [*flags, "--by", "site", "--json"]
    expected = cli(*flags, table=table)
    assert "t[1].csv: row 10 (line 11), column" in cli(*flags, table=f"{table}{row}\n", status=2)
    dirty = table.replace("site\n", f"site\n{row}\n") + row
    assert cli(*flags, "--drop-missing", table=dirty) == expected
    assert "skipped 2 rows" in cli.err and "row 1 (line 2)" in cli.err


def test_dropping_hides_no_misreading(cli, monkeypatch):
    assert "every row" in cli("--drop-missing", table=WORDS, status=2)
    assert "--decimal" in cli("--drop-missing", table="label;score\n1;1\n0;0,5\n", status=2)
    monkeypatch.setattr(files, "PIECE_CHARACTERS", 8)
    table = WORDS.replace("site\n", "site\nunknown,0.5,a\n")
    assert "cannot tell" in cli("--drop-missing", "--positive", "sick", table=table, status=2)


def test_the_unknown_rows_of_a_real_file_are_dropped(cli, data):
    flags = "--label", "Class", "--pred", "Predicted_0.42", "--classes", "gen,special"
    found = cli("eval", data / "saved" / "metab_SVM_scores.txt", *flags, "--drop-missing", "--json")
    assert found["matrix"] == [[1920, 398], [57, 475]] and "'unknown' (22)" in cli.err


def test_other_commands_drop_too(cli):
    Path("t.csv").write_text("label,a,b,time\n1,0.9,,1\n0,0.1,0.2,\n1,0.8,0.3,3\n")
    Path("i.csv").write_text("start,end\n")
    assert (
        cli("compare", "t.csv", "--score", "a", "--score", "b", "--drop-missing", "--json")["a_f1"]
        == 1
    )
    cli("alarms", "t.csv", "--score", "b", "--incidents", "i.csv", "--drop-missing")
    assert "skipped 2 rows" in cli.err


SCORES = np.random.default_rng(0).dirichlet([1, 1, 1], 30).astype(np.float32)
LABELS = np.arange(30) % 3


def json_lines(labels, scores):
    return "".join(
        json.dumps({"label": y, "score": s}) + "\n" for y, s in zip(labels, scores, strict=True)
    )


@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
def test_a_list_of_scores_is_multiclass(cli, names):
    labels = np.array(names or range(3))[LABELS].tolist()
    total = se.Multiclass(names or 3)
    total.update(labels, SCORES)
    pd.DataFrame({"label": labels, "score": list(SCORES)}).to_parquet("t.parquet")
    Path("t.jsonl").write_text(json_lines(labels, SCORES.tolist()))
    flags = ["--classes", ",".join(names)] if names else []
    for name in ("t.parquet", "t.jsonl"):
        cli("eval", name, *flags, "--save", "s.sev")
        assert se.load("s.sev") == total and cli.err == ""


def test_bad_lists(cli):
    good = [0.2, 0.3, 0.5]
    for bad in ([0.5, 0.5], [0.1, None, 0.2], None, []):
        table = json_lines([0, 1], [good, bad])
        assert "row 2 (line 2), column 'score'" in cli(table=table, status=2)
        if bad != [0.5, 0.5]:
            assert cli("--drop-missing", "--json", table=table)["count"] == 1
    assert "--classes" in cli(table=json_lines(["x"], [good]), status=2)
    assert "2 names for 3" in cli("--classes", "a,b", table=json_lines([0], [good]), status=2)
    assert "--classes does not apply" in cli("--classes", "a,b", table=CLEAN, status=2)


@pytest.mark.parametrize("flags", [[], ["--by", "g"], ["--time", "t", "--step", "1d", "--by", "g"]])
def test_found_classes_that_differ_in_case_are_one(cli, flags):
    clean = "label,p,g,t\n" + "cat,cat,a,1\ncat,dog,b,1\ndog,dog,a,99999\n" * 2
    flags = "--pred", "p", *flags, "--save"
    cli(*flags, "clean.sev", table=clean)
    cli(*flags, "s.sev", table=clean.replace("cat,cat", "CAT,Cat", 1).replace(",dog", ",Dog"))
    assert se.load("s.sev") == se.load("clean.sev") and "in spelling" in cli.err


@pytest.mark.parametrize("true", [("1.0", "0.0"), ("yes", "No"), ("TRUE", "false")])
def test_truth_and_prediction_may_spell_a_label_differently(cli, true):
    table = "label,p\n{},1\n{},0\n".format(*true)
    for flags in ([], ["--classes", "0,1"]):
        found = cli("--pred", "p", *flags, "--drop-missing", "--json", table=table + "Total,\n")
        assert found["matrix"] == [[1, 0], [0, 1]]
    assert cli("--pred", "p", "--json", table=table + "Total,7\n")["accuracy"] == 2 / 3


def test_lines_that_quotes_join_are_counted(cli):
    table = 'text\tlabel\tscore\n"Great\t1\t0.9\nfoo\t0\t0.2\n\na 55"\t1\t0.8\nx\t0\t0.1\n'
    assert cli("--json", table=table)["count"] == 2 and "read 2 lines" in cli.err
    assert cli("--json", "--no-quotes", table=table)["count"] == 4 and cli.err == ""


def test_causes_are_named(cli):
    assert "--skip" in cli(table="Report, run 5\n" + CLEAN, status=2)
    assert "--encoding" in cli(table=CLEAN.encode("utf-16-le"), status=2)
    assert "a list" in cli("--drop-missing", table='label,score\n1,"[0.1, 0.9]"\n0,0.5', status=2)


def test_a_totals_row_among_found_classes_is_pointed_out(cli):
    table = "label,p\n" + "1,1\n0,1\n0,0\n" * 4
    cli("--pred", "p", table=table)
    assert cli.err == ""
    for totals in ("Total,8", "4,8"):
        cli("--pred", "p", table=table + totals)
        assert "row 13 (line 14)" in cli.err and "totals" in cli.err
