"""Slips that people make with real files. Each message names the cause, and its advice works."""

import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

JOINED = "eval", "p.csv", "--truth", "t.csv"


def advised(cli):
    return shlex.split(cli.err.rpartition("pass ")[2])


def test_scores_in_another_order_than_their_labels(cli):
    table = "is_cat,is_dog,p_cat,p_dog\n1,0,0.9,0.1\n0,1,0.2,0.8\n"
    labels = "--label", "is_cat", "--label", "is_dog"
    cli(*labels, "--score", "p_dog", "--score", "p_cat", table=table, status=2)
    assert cli(*labels, *advised(cli), "--json", table=table)["macro_f1"] == 1


def test_classes_in_another_order_than_the_score_columns(cli):
    table, scores = "label,p_cat,p_dog\ncat,0.9,0.1\ndog,0.2,0.8\n", ("--score", "p_cat")
    cli(*scores, "--score", "p_dog", "--classes", "dog,cat", table=table)
    assert "pass --classes cat,dog" in cli.err


def test_lists_of_labels_match_prefixed_score_columns(cli):
    table = "label,p_cat,p_dog\n\"['cat', 'dog']\",0.9,0.8\n['dog'],0.2,0.7\n[],0.1,0.1\n"
    assert cli("--score", "p_cat", "--score", "p_dog", "--json", table=table)["macro_f1"] == 1


def test_one_hot_lists_are_said_to_be_read_as_multilabel(cli):
    cli(table="label,score\n" + '"[1, 0]","[0.9, 0.1]"\n"[0, 1]","[0.4, 0.6]"\n' * 5)
    assert "exactly one label" in cli.err


def test_keys_that_differ_only_in_spelling(cli):
    Path("t.csv").write_text("id,label\na7,1\nb8,0\nc9,0\n")
    Path("p.csv").write_text("id,score\nA7,0.9\nb8,0.1\nc9,0.2\n")
    cli(*JOINED, "--on", "id", status=2)
    assert "'A7' and 'a7'" in cli.err and "--drop-missing" not in cli.err


def test_ids_that_disagree_row_by_row_are_noticed_in_any_column(cli):
    Path("t.csv").write_text(",label,image_id\n0,1,x\n1,0,y\n")
    Path("p.csv").write_text(",score,image_id\n0,0.1,y\n1,0.9,x\n")
    cli(*JOINED)
    assert "pass --on image_id" in cli.err


def test_numbers_between_spaces(cli):
    table, flags = "1 0.9\n0 0.2\n", ("--no-header", "--label", 1, "--score", 2)
    assert "--delimiter ' '" in cli(table=table, status=2)
    assert cli(*flags, "--delimiter", " ", "--json", table=table)["f1"] == 1


def test_the_advised_format_reads_a_twelve_hour_clock(cli):
    table, flags = "label,score,t\n1,0.9,25/03/2024 2:30 PM\n", ("--time", "t", "--step", "1h")
    cli(*flags, table=table, status=2)
    assert "2024-03-25 14:00" in cli(*flags, *advised(cli), table=table)


def test_text_in_where_needs_quotes(cli):
    table = "label,score,site\n1,0.9,north\n"
    assert "single quotes" in cli("--where", "site = north", table=table, status=2)
    assert cli("--where", "site = 'north'", "--json", table=table)["count"] == 1


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_stopped_join_leaves_no_files(tmp_path, monkeypatch, sent, status):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    (tmp_path / "t.csv").write_text("id,label\n1,1\n")
    command = [sys.executable, "-m", "streameval", "eval", "-", "--truth", "t.csv", "--on", "id"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"id,score\n")
        while not any(scratch.iterdir()):
            process.stdin.write(b"1,0.5\n" * 10_000)
        process.send_signal(sent)
        assert process.communicate(timeout=60)[1] == b""
    assert (process.returncode, list(scratch.iterdir())) == (status, [])
