"""TREC runs and qrels."""

import math
from pathlib import Path

import pytest

RUN = "q1 Q0 d1 1 2.5 run\nq1\tQ0  d2 2 1.5 run\n\nq1 Q0 d3 3 0.5 run\n"
QRELS = "q1 0 d1 1\nq1 0 d3 1\nq1 0 d9 1\n"
COMMAND = "eval", "run", "--qrels", "qrels"


def write(run=RUN, qrels=QRELS):
    Path("run").write_text(run)
    Path("qrels").write_text(qrels)


def test_the_figures_of_trec_eval(cli, data):
    folder = data / "trec_eval"
    command = "eval", folder / "results.test", "--qrels", folder / "qrels.test"
    found = cli(*command, "--metric", "macro_recall_at_100", "--json")
    expected = {
        "average_precision": 0.1785,
        "reciprocal_rank": 0.4064,
        "r_precision": 0.2174,
        "precision_at_10": 0.3,
        "ndcg_at_10": 0.3016,
        "recall_at_100": 0.498,
    }
    assert {name: round(found[f"macro_{name}"], 4) for name in expected} == expected
    each = {part["group"]: round(part["average_precision"], 4) for part in found["parts"]}
    assert each == {301: 0.0324, 302: 0.4175, 303: 0.0858}
    assert [round(p, 4) for p in found["macro_interpolated_precision"][::5]] == [
        0.4665,
        0.2184,
        0.0312,
    ]
    printed = cli(*command)
    assert all(word in printed for word in ("MAP", "R-precision", "P@10", "nDCG@10", "0.4665"))


def test_unretrieved_documents_count_and_lone_queries_are_told(cli):
    write()
    assert cli(*COMMAND, "--json")["macro_average_precision"] == pytest.approx(5 / 9)
    assert cli.err == ""
    write(RUN + "q2 Q0 d1 1 1 run\nq4 Q0 d1 1 1 run\n", QRELS + "q3 0 d1 1\nq4 0 d1 0\n")
    # As in trec_eval, q4 counts 0, since it is judged and has nothing relevant.
    assert cli(*COMMAND, "--json")["macro_average_precision"] == pytest.approx(5 / 18)
    assert all(query in cli.err for query in ("'q2'", "'q3'", "'q4'", "--count-missed"))
    found = cli(*COMMAND, "--count-missed", "--json")
    assert found["average_precision"] == pytest.approx(5 / 27)
    cli(*COMMAND, "--require", "macro_average_precision>0.6", status=1)


def test_grades_are_gains(cli):
    write(qrels=QRELS.replace("d3 1", "d3 2") + "q1 0 d2 -2\n")
    found = cli(*COMMAND, "--min-relevance", 2, "--json")
    assert found["macro_average_precision"] == 1 / 3
    assert found["ndcg"] == found["macro_ndcg_at_10"] == pytest.approx(2 / (2.5 + 1 / math.log2(3)))


def test_the_graded_case(cli, data):
    case = data.parent / "faults" / "graded-gain"
    found = cli("eval", f"{case}.run", "--qrels", f"{case}.qrels", "--json")
    assert round(found["macro_ndcg_at_10"], 4) == 0.7329


def test_the_keys_of_groups_keep_their_meaning(cli):
    write(RUN + "q2 Q0 d1 1 1 run\n", QRELS + "q2 0 d1 1\n")
    expected = {
        "macro_recall": 5 / 6,
        "pooled_recall": 3 / 4,
        "micro_precision": 3 / 4,
        "weighted_average_precision": (5 / 3 + 1) / 4,
        "average_precision/q1": 5 / 9,
        "pooled_tp": 3,
    }
    found = cli(*COMMAND, *(f"--metric={key}" for key in expected), "--json")
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_shards_of_a_run_merge_and_may_overlap(cli):
    both = RUN.replace("q1", "7") + RUN.replace("q1", "7.0")
    write(both, QRELS.replace("q1", "7") + "7.0 0 d1 1\n")
    whole = cli(*COMMAND, "--save", "whole.sev", "--json")
    assert [part["query"] for part in whole["parts"]] == ["7", "7.0"]
    Path("run").write_text(RUN.replace("q1", "7.0"))
    cli(*COMMAND, "--save", "part.sev")
    assert (
        cli("merge", "whole.sev", "part.sev", "-o", "all.sev", "--json")["parts"] == whole["parts"]
    )


def test_runs_are_paired_by_query(cli):
    write(RUN + RUN.replace("q1", "q2"), QRELS + QRELS.replace("q1", "q2"))
    Path("other").write_text(RUN)
    found = cli("compare", "run", "other", "--qrels", "qrels", "--json")
    assert found["paired"] and found["delta_macro_average_precision"] == pytest.approx(-5 / 18)
    assert found["verdicts"]["macro_ndcg_at_10"] == "unsure" and "delta_f1_low" in found
    assert found["a_macro_average_precision_bounds"] == [found["a_average_precision"]] * 2
    assert "run b retrieves nothing for 1 query" in cli.err


@pytest.mark.parametrize(
    ("run", "qrels", "flags", "message"),
    [
        (QRELS, RUN, [], "qrels: line 1 should have 4 fields"),
        (
            RUN + "q1 Q0 d1 4 0.1 run\n",
            QRELS,
            [],
            "query 'q1', document 'd1' at run: row 4 (line 5)",
        ),
        (RUN.replace("1.5", "high"), QRELS, [], "column 'score': 'high'"),
        (RUN, QRELS.replace("q1", "1"), [], "no query"),
        (RUN, QRELS, ["--by", "run"], "--by does not apply"),
        (RUN, QRELS, ["--min-relevance", "0"], "--min-relevance must be above 0"),
        (RUN, QRELS + "q1 0 d5 inf\n", [], "'inf' is too large for a grade"),
    ],
    ids=["swapped", "repeated", "score", "other queries", "flag", "least", "grade"],
)
def test_bad_files(cli, run, qrels, flags, message):
    write(run, qrels)
    assert message in cli(*COMMAND, *flags, status=2)
