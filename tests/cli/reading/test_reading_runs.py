"""The forms in which runs and qrels come."""

import json
from pathlib import Path

import pytest

SCORES = {"a": {"x": 3.5, "y": 2, "z": 1}, "b": {"x": 0.25, "y": 0.5}}
GRADES = {"a": {"x": 1, "z": 1, "y": 0}, "b": {"x": 1}}


def lines(form, nested):
    return "".join(form.format(q, d, v) for q, own in nested.items() for d, v in own.items())


RUN, QRELS = lines("{} Q0 {} 0 {} bm25\n", SCORES), lines("{} 0 {} {}\n", GRADES)


def judge(cli, run, qrels, status=0):
    Path("run").write_text(run)
    Path("qrels").write_text(qrels)
    found = cli("eval", "run", "--qrels", "qrels", "--json", status=status)
    return found if status else found["macro_average_precision"]


@pytest.mark.parametrize(
    ("run", "qrels"),
    [
        (RUN, "query-id\tcorpus-id\tscore\n" + lines("{}\t{}\t{}\n", GRADES)),
        (RUN, lines("{} {} {}\n", GRADES)),
        ("# k1=0.9\n" + RUN.replace("bm25", "bm25 with rm3", 2), "# second round\n" + QRELS),
        (json.dumps(SCORES, indent=2), json.dumps(GRADES)),
    ],
    ids=["beir", "three fields", "comments and extra fields", "ranx"],
)
def test_each_form_gives_one_map(cli, run, qrels):
    assert judge(cli, run, qrels) == pytest.approx((5 / 6 + 1 / 2) / 2)


def test_documents_match_as_they_are_written(cli):
    assert judge(cli, "q Q0 3.0 1 2 r\nq Q0 1.5 2 1 r\n", "q 0 3 1\nq 0 1.5 1\n") == 0.25


@pytest.mark.parametrize(
    ("run", "qrels", "message"),
    [
        ('{"a": {"x": 1, "x": 2}}', QRELS, "document 'x'"),
        ('{"a": [1, 2]}', QRELS, "must have the form"),
        ('{"a": {"x": "high"}}', QRELS, "'high'"),
        (RUN, "a x 1\na y z 1\n", "line 2 should have 3 fields"),
        ("a x 1\n", QRELS, "line 1 should have 6 fields"),
    ],
)
def test_what_is_no_run(cli, run, qrels, message):
    assert message in judge(cli, run, qrels, status=2)
