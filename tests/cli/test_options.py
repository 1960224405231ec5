"""How flags are read, and the help that lists them."""

import re
from pathlib import Path

import pytest

FILE_FLAGS = {"--delimiter", "--decimal", "--encoding", "--skip", "--no-quotes", "--drop-missing"}
FILE_FLAGS |= {"--no-header", "--where"}


@pytest.mark.parametrize(
    ("command", "usage", "has", "lacks"),
    [
        ([], "COMMAND", {"--version"}, FILE_FLAGS),
        (["eval"], "FILE...", FILE_FLAGS | {"--pred", "--min-count"}, set()),
        (["alarms"], "FILE...", FILE_FLAGS | {"--html"}, {"--require", "--label"}),
        (["threshold"], "FILE-OR-STATE", FILE_FLAGS | {"--plot", "--html"}, {"--pred"}),
        (["compare"], "A [B]", FILE_FLAGS | {"--require"}, {"--min-count"}),
        (["merge"], "STATE...", {"--json", "--min-count"}, FILE_FLAGS),
        (["show"], "STATE", {"--json", "--min-count"}, FILE_FLAGS),
        (["monitor"], "", {"--db"}, FILE_FLAGS),
    ],
)
def test_the_help_lists_a_commands_flags_and_no_python_types(cli, command, usage, has, lacks):
    printed = cli(*command, "--help")
    flags = set(re.findall("--[a-z-]+", printed))
    assert has <= flags and not lacks & flags
    assert f"[OPTIONS] {usage}" in printed and not re.search(r"<\w|\{", printed)


TABLE = "label,score\n1,0.9\n0,-0.002\n1,-0.0005\n"


@pytest.mark.parametrize(
    ("flags", "flagged"),
    [(["--threshold", "-1e-3"], 2), (["--threshold=-1e-3"], 2), (["--threshold", "-inf"], 3)],
)
def test_a_value_may_begin_with_a_minus(cli, flags, flagged):
    found = cli(*flags, "--json", table=TABLE)
    assert found["tp"] + found["fp"] == flagged


@pytest.mark.parametrize("value", ["--", "--help", "-x", "a=b"])
def test_a_value_may_look_like_a_flag(cli, value):
    for flags in ["--ignore", value], [f"--ignore={value}"]:
        assert cli(*flags, "--json", table=f"{TABLE}{value},0.5\n")["count"] == 3


def test_files_may_stand_among_the_flags(cli):
    for name in "a.csv", "b.csv", "--c.csv":
        Path(name).write_text(TABLE)
    found = cli("eval", "--json", "a.csv", "--score", "score", "b.csv", "--", "--c.csv")
    assert found["count"] == 9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--thresh", "0.3"], "there is no flag '--thresh'. Did you mean --threshold?"),
        (["--zzz=1"], "there is no flag '--zzz'\n"),
        (["--threshold"], "--threshold needs a value"),
        (["--threshold", "high"], "--threshold: 'high' is not a number"),
        (["--jobs", "1.5"], "--jobs: '1.5' is not a whole number"),
        (["--json=yes"], "--json"),
    ],
)
def test_bad_flags_give_one_line(cli, flags, message):
    assert message in cli(*flags, table=TABLE, status=2)


def test_what_is_missing_is_named(cli):
    assert "FILE" in cli("eval", status=2)
    assert "--incidents" in cli("alarms", "a.csv", status=2)
    assert "'evl' is not a command" in cli("evl", status=2)


def test_a_date_that_does_not_exist_is_not_blamed_on_its_format(cli):
    table = "label,score,time\n1,0.9,2024-01-01 03:00\n0,0.1,2024-13-45 03:00\n"
    error = cli("--time", "time", "--step", "1d", table=table, status=2)
    assert "not a date and time that exists" in error
