"""A refusal names its cause, and the flag that gets past it."""

import pickle
import shlex
from pathlib import Path

import pandas as pd
import pytest

ROWS = "1,0.9\n0,0.2\n1,0.7\n0,0.1\n"
CLEAN = "label,score\n" + ROWS
PER_DAY = ["--time", "t", "--step", "1d"]
JSON = '{"label": 1, "score": 0.9}\n{"label": 0, "score": 0.2}\n' * 2


@pytest.mark.parametrize(
    ("table", "flags", "advice"),
    [
        ("Run\nlabel,score\nweights\n" + CLEAN, [], "--skip 3"),
        ("exported\n" + JSON, [], "--skip 1"),
        (ROWS, [], "--no-header --label 1 --score 2"),
        (ROWS.replace(",", " "), [], "--no-header --delimiter ' ' --label 1 --score 2"),
        (
            "label,score,t\n" + ROWS.replace("\n", ",3/5/2024 2:30 PM\n"),
            PER_DAY,
            "--time-format '%m/%d/%Y %I:%M %p'",
        ),
        ("label,score,t\n" + ROWS.replace("\n", ",45352\n"), PER_DAY, "--time-format excel"),
        ("label;score\n1;1,234\n0;-1,234\n1;2,000\n0;-3,000", ["--from-logits"], "--decimal ,"),
        (CLEAN.replace(",", ":"), [], "--delimiter ':'"),
        (CLEAN.encode("utf-16-le"), [], "--encoding utf-16-le"),
        ('label,score,n\n1,0.9,"a\n0,0.2,\n1,0.7,\n0,0.1,\n', [], "--no-quotes"),
        (CLEAN + "NA,0.5\n", [], "--drop-missing"),
        (CLEAN + "1,#DIV/0!\n", [], "--drop-missing"),
        (CLEAN.replace("\n1,", "\nbad,").replace("\n0,", "\nok,"), [], "--positive bad"),
        ("label,score,t\n" + ROWS.replace("\n", ",3/25/24\n"), PER_DAY, "--time-format '%m/%d/%y'"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_the_flag_that_is_named_gives_the_right_answer(cli, table, flags, advice):
    message = cli(*flags, table=table, status=2)
    assert advice.split()[0] in message
    found = cli(*flags, *shlex.split(advice), "--json", table=table)
    assert (found["count"], found["accuracy"]) == (4, 1)


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (("fraud", "no"), []),
        (("fraud", "0"), []),
        (("2", "3"), []),
        (("2,0", "3,0"), ["--decimal", ","]),
    ],
)
def test_the_positive_label_is_asked_for(cli, labels, flags):
    table = "label;score\n{};1\n{};0\n".format(*labels)
    assert "--positive" in cli(*flags, table=table, status=2)
    found = cli(*flags, "--positive", labels[0].removesuffix(",0"), "--json", table=table)
    assert (found["count"], found["accuracy"]) == (2, 1)


@pytest.mark.parametrize(
    ("table", "flags", "classes"),
    [
        ("label,x,y\na,0.9,0.1\nb,0.2,0.8\n", ["--score", "x", "--score", "y"], "a,b"),
        ("label,p\n0.5,0.5\n1,1\n", ["--pred", "p"], "0.5,1"),
    ],
)
def test_classes_are_asked_for(cli, table, flags, classes):
    assert "--classes" in cli(*flags, table=table, status=2)
    assert cli(*flags, "--classes", classes, "--json", table=table)["accuracy"] == 1


def test_each_way_past_a_third_label(cli):
    for table, *flags in [
        (CLEAN + "All,1.9\n", "--drop-missing"),
        (CLEAN.replace("\n1,", "\n2,"), "--positive", "2"),
        (CLEAN + "2,0.8\n", "--min-relevance", "1"),
        (CLEAN + "-100,0.8\n", "--ignore", "-100"),
        (
            "label,score,1,2\n0,1,0,0\n1,0,1,0\n2,0,0,1\n",
            "--score",
            "score",
            "--score=1",
            "--score=2",
        ),
    ]:
        assert flags[0] in cli(table=table, status=2)
        assert cli(*flags, "--json", table=table)["accuracy"] == 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,label\n1,0\n", "no column is named 'score'"),
        ("label,score\ntensor(1),tensor(0.9000)\n", "printed tensor"),
        ('label,score\n1,"[0.1 ... 0.2]"\n', "printed with ..."),
        (pd.DataFrame({"a": [1]}).to_parquet(), "there are 'a'"),
        ("@RELATION demo\n@ATTRIBUTE score NUMERIC\n@DATA\n", "there are '@RELATION demo'"),
        (CLEAN + "1,*0.8\n", "'*0.8' is missing or not a number"),
        ("label,score\n1,high\n0,low\n", "'high'"),
        (CLEAN + "1,0,5\n", "more fields"),
        ('{"label": 1, "score": 0.9}\n[1]\n', "line 2 must be one whole object"),
        (pd.DataFrame({"label": [1, 0], "score": [1, 0]}).to_json(), "orient='records'"),
        (pd.DataFrame({"label": [1], "score": [1]}).to_json(orient="split"), "orient='records'"),
        ('{\n "label": [1],\n "score": [1]\n}', "orient='records'"),
        (f"label,score\n{'x' * 300},0.5\n", "not of the kind"),
        (pickle.dumps([0.5]), "not utf-8 text, nor Parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_the_cause_is_named(cli, table, cause):
    assert cause in cli(table=table, status=2)


def test_a_refusal_gives_the_file_row_column_and_value(cli):
    message = cli(table=CLEAN + "\n1,{x}\n", status=2).removeprefix("streameval: ")
    assert message == "t[1].csv: row 5 (line 7), column 'score': '{x}' is missing or not a number\n"


def test_swapped_columns_are_not_to_be_dropped(cli):
    table = "label,score\n0.9,1\n0.2,0\n0.4,1\n1.0,1\n0.0,0\n"
    message = cli(table=table, status=2)
    assert "name it with --score" in message and "--drop-missing" not in message


def test_dropping_rows_with_no_prediction_is_said_to_flatter(cli):
    assert "flatters" in cli("--pred", "p", table="label,p\na,a\nb,\n", status=2)
    assert "flatters" not in cli("--pred", "p", table="label,p\na,a\n,b\n", status=2)


def test_only_a_row_with_no_score_at_all_is_missed(cli):
    table, both = "label,a,b\n0,0.9,0.1\n1,,0.8\n", ("--score", "a", "--score", "b")
    assert "column 'a'" in cli(*both, "--count-missed", table=table, status=2)
    assert "file of its own" in cli("compare", "t[1].csv", *both, "--count-missed", status=2)
    assert "--count-missed" in cli(*both[:2], table=table, status=2)
    assert cli(*both[:2], "--count-missed", "--json", table=table)["fn"] == 1


def test_the_file_of_incidents(cli):
    Path("s.csv").write_text("time,score\n0,0.9\n")
    command = "alarms", "s.csv", "--incidents", "i.csv"
    Path("i.csv").write_text("start,finish\n0,60\n")
    assert "--incident-end" in cli(*command, status=2)
    Path("i.csv").write_text("Title\nstart,end\n0,60\n")
    cli(*command)
    Path("i.csv").write_text("start,end\n45353.2,45353.3\n")
    assert "--time-format excel" in cli(*command, status=2)


def test_a_class_is_not_asked_for_where_there_are_no_scores(cli):
    cli("--pred", "p", "--save", "s.sev", table="label,p\na,a\nb,a\n")
    assert "needs scores" in cli("threshold", "s.sev", "--fbeta", 1, status=2)


def test_a_trec_run_asks_for_its_judgments(cli):
    assert "--qrels" in cli(table="q1 Q0 d1 1 0.9 run\n", status=2)


def test_slips_in_a_condition_are_explained(cli):
    table = "id,site,label,score\n007,north,1,0.9\n100,south,0,0.2\n"
    assert "single quotes" in cli("--where", 'site = "north"', table=table, status=2)
    assert "explicit cast" in cli("--where", "id < 10", table=table, status=2)
    assert cli("--where", "id::DOUBLE < 10", "--json", table=table)["count"] == 1
