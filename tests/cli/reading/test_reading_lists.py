"""Columns that hold a list of scores in each row."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se

CLEAN = "label,score,site\n" + "".join(f"{n % 2},0.{n},a\n" for n in range(1, 10))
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


@pytest.mark.parametrize(
    "spelled",
    [
        np.ndarray.tolist,
        str,
        repr,
        list,
        lambda row: json.dumps({"type": 1, "values": row.tolist()}),
    ],
    ids=["python", "numpy", "array()", "numpy scalars", "spark"],
)
def test_a_list_in_a_cell(cli, spelled):
    scores = np.eye(30)[:3] * 0.5 + 0.0125  # so many that NumPy wraps its lines
    table = pd.DataFrame({"label": [0, 1, 5], "score": [str(spelled(row)) for row in scores]})
    assert cli("--json", table=table.to_csv())["accuracy"] == 2 / 3


def test_vectors_of_spark(cli):
    vectors = [
        {"type": 1, "size": None, "indices": None, "values": v} for v in ([0.1, 0.9], [1.0, 0])
    ]
    frame = pd.DataFrame({"label": [1, 0], "score": vectors})
    for table in frame.to_parquet(), frame.to_json(orient="records", lines=True):
        assert cli("--json", table=table)["accuracy"] == 1
    vectors[1] |= {"type": 0, "size": 5, "indices": [3, 4]}
    for table in frame.to_parquet(), frame.to_json(orient="records", lines=True):
        assert "sparse" in cli("--drop-missing", table=table, status=2)


def test_lists_of_labels_are_multilabel(cli):
    scores = [[0.9, 0.2, 0.4], [0.1, 0.8, 0.3]]
    for labels, flags in [
        ([[1, 0, 1], [0, 1, 0]], []),
        ([[True, False, True], [False, True, False]], ["--drop-missing"]),
        ([["red wine", "c"], ["b"]], ["--classes", "red wine,b,c"]),
    ]:
        frame = pd.DataFrame({"label": labels, "score": scores})
        for table in json_lines(labels, scores), frame.to_csv(), frame.to_parquet():
            assert cli(*flags, "--json", table=table)["micro_f1"] == 0.8
    assert "--classes" in cli(table=frame.to_csv(), status=2)
    assert "a 0 or 1 for each" in cli(table=json_lines([[0, 2], [1]], scores), status=2)
    table = "label,p\n\"['a', 'b']\",['a']\n"
    assert "is a list" in cli("--pred", "p", table=table, status=2)
    cli("--pred", "p", table="label,p\n[PAD],[PAD]\n")
    assert cli.err == ""


@pytest.mark.parametrize("joint", ["|", "; ", ",", " "])
@pytest.mark.parametrize(
    ("names", "form", "lists"),
    [
        (["cat", "dog"], "['cat', 'dog']", ["['cat']", "['cat', 'dog']"]),
        (["0", "1"], "[1, 0, 1]", ["[1, 0]", "[1, 1]"]),
    ],
)
def test_joined_labels_are_told_to_become_lists(cli, joint, names, form, lists):
    table = 'label,cat,dog\n"{}",0.9,0.1\n"{}",0.5,0.5\n'
    flags = ["--score", "cat", "--score", "dog"]
    message = cli(*flags, table=table.format(names[0], joint.join(names)), status=2)
    assert form in message
    assert "--drop-missing" not in message
    assert cli(*flags, "--json", table=table.format(*lists))["micro_f1"] == 1


def test_lists_that_are_not_multilabel(cli):
    marks = np.eye(3, dtype=int)[LABELS].tolist()
    found = cli("--json", table=json_lines(marks, SCORES.tolist()))
    assert found["accuracy"] == np.mean(SCORES.argmax(1) == LABELS)
    assert "matrix" not in cli("--json", table=json_lines([[1, 1, 0], *marks[1:]], SCORES.tolist()))
    one_row = json_lines([[1, 0, 1]], [[0.9, 0.2, 0.4]])
    assert "whole columns" in cli(table=one_row, status=2)
    assert cli("--no-one-hot", "--json", table=one_row)["micro_recall"] == 0.5
