"""`--spans`."""

import gzip
from pathlib import Path

import pytest

import streameval as se
from streameval.cli.feeding import conll

TEXT = (
    "-DOCSTART- O O\r\n\r\nNew\xa0York NNP B-LOC B-LOC\r\nAl\tNNP\tB-PER\tB-PER\r\n \r\n"
    "Bo NNP I-PER I-PER\r\n-X- -X- O O\r\n# # I-PER O"
)


@pytest.mark.parametrize("tokens_per_update", [1, 100])
def test_the_last_two_fields_are_read_sentence_by_sentence(cli, monkeypatch, tokens_per_update):
    monkeypatch.setattr(conll, "_TOKENS_PER_UPDATE", tokens_per_update)
    Path("a.gz").write_bytes(gzip.compress(TEXT.encode()))
    found = cli("eval", "a.gz", "--spans", "--json", "--save", "a.sev", "--require", "f1/LOC>=1")
    assert (found["count"], found["tokens"], found["precision"], found["recall"]) == (4, 5, 1, 0.75)
    assert se.load("a.sev").ignore == -100
    assert cli("show", "a.sev") == cli("eval", "a.gz", "--spans")
    assert cli("--spans", "--scheme", "IOB2", "--json", table=TEXT)["recall"] == 1


def test_two_files_are_compared_in_pairs(cli):
    for name, wrong in ("a", 3), ("b", 9):
        lines = (f"w B-T{at} {'O' if at % wrong == 0 else f'B-T{at}'}\n\n" for at in range(90))
        Path(name).write_text("".join(lines))
    found = cli("compare", "a", "b", "--spans", "--json")
    assert found["paired"] and found["delta_f1_low"] > 0


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a O O\n\nb O O\nc O PER\n", (), "t[1].csv: line 4: the predicted tag 'PER' is no tag"),
        ("a B-NP O O\nb B-NP B-PER\n", (), "line 2 has 3 fields"),
        ("label,pred\nO,O\n", (), "line 1 must end in a true and a predicted tag"),
        ("a U-X O\n", (), "--scheme BILOU"),
        ("\n", (), "no sentences"),
        ("a O O\n", ("--by", "1"), "--by does not apply to --spans"),
        ("a O O\n", ("--drop-missing",), "--drop-missing does not apply to --spans"),
    ],
)
def test_refusals(cli, text, flags, message):
    assert message in cli("--spans", *flags, table=text, status=2)


def test_a_scheme_needs_spans(cli):
    assert "--spans" in cli("--scheme", "IOB2", table="label,score\n1,0.5\n", status=2)
