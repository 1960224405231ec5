"""`--mean`, as a benchmark's results come."""

import json
from pathlib import Path

import numpy as np
import pytest

import streameval as se

QUESTIONS = np.arange(40).repeat(4)
LUCK = np.random.default_rng(0).random(160)
OLD, NEW = (np.greater(QUESTIONS / 50 + lead, LUCK) for lead in (0, 0.15))


def write(name, **columns):
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    Path(name).write_text(
        "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
    )


def test_questions_with_several_samples(cli):
    write("a.jsonl", question=QUESTIONS, correct=OLD)
    command = "eval", "a.jsonl", "--mean", "correct", "--by", "question", "--metric", "pass_at_2"
    found = cli(*command, "--save", "a.sev", "--json")
    expected = se.Grouped(se.Mean())
    expected.update(OLD, group=QUESTIONS)
    keys = ["count", "pooled_mean", "macro_mean_low", "macro_pass_at_2", "macro_pass_at_2_high"]
    assert se.load("a.sev") == expected
    assert {key: found[key] for key in keys} == expected.compute().to_dict(keys)
    assert "resampling whole groups" in cli(*command)
    cli(*command, "--require", "macro_mean_low>0.4", status=1)
    assert "fewer than k values" in cli(*command, "--metric", "macro_pass_at_5")


def test_comparisons_pair_questions_or_rows(cli):
    write("a.jsonl", question=QUESTIONS, correct=OLD, new=NEW)
    write("b.jsonl", question=QUESTIONS[::-1], correct=NEW[::-1])
    by_question = cli(
        "compare", "a.jsonl", "b.jsonl", "--mean", "correct", "--by", "question", "--json"
    )
    by_row = cli("compare", "a.jsonl", "--mean", "correct", "--mean", "new", "--json")
    for found in by_question, by_row:
        assert found["paired"] and found["delta_mean"] == pytest.approx(NEW.mean() - OLD.mean())
        assert 0 < found["delta_mean_low"] < found["delta_mean_high"] < 0.25
    assert by_question["delta_macro_mean_low"] > 0


def test_words_weights_lists_and_times(cli):
    Path("t.csv").write_text(
        "ok,n,day\nTRUE,3,2024-01-01\nno,1,2024-01-02\n0.5,4,2024-01-02\n,9,2024-01-02\n"
    )
    command = "eval", "t.csv", "--mean", "ok", "--weight", "n"
    assert "row 4 (line 5), column 'ok': the field is empty" in cli(*command, status=2)
    assert cli(*command, "--drop-missing", "--json")["mean"] == 5 / 8
    steps = cli(*command, "--drop-missing", "--time", "day", "--step", "1d", "--json")["series"]
    assert [step["mean"] for step in steps] == [1, 0.4]
    write("l.jsonl", question=np.arange(40), samples=OLD.reshape(40, 4) * 1)
    assert (
        cli("eval", "l.jsonl", "--mean", "samples", "--by", "question", "--json")["macro_mean"]
        == OLD.mean()
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--mean", "b"], "row 1 (line 2), column 'b': 'high' is not a number"),
        (["--mean", "c"], "no column is named 'c'"),
        (["--mean", "a", "--mean", "b"], "--mean takes one column"),
        (["--mean", "a", "--label", "b"], "--label does not apply to --mean"),
        (["--mean", "a", "--threshold", "1"], "--threshold does not apply to --mean"),
        (["--mean", "a", "--metric", "f1"], "Mean has no such figure"),
        (["--mean", "a", "--metric", "pass_at_1"], "--by"),
    ],
)
def test_what_is_refused(cli, flags, message):
    Path("t.csv").write_text("a,b\n1,high\n")
    assert message in cli("eval", "t.csv", *flags, status=2)
