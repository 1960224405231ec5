"""Shared flags, and the help that lists them."""

import re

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
