"""The shortcut past Typer's parser gives what Typer would."""

import inspect
import shlex

import pytest
import typer

from streameval.cli.commands import COMMANDS
from streameval.cli.shortcut import plain_values


def test_each_flag_of_eval_is_read_as_typer_reads_it():
    seen, app = {}, typer.Typer(add_completion=False)

    def record(**values):
        seen.update(values)

    record.__signature__ = inspect.signature(COMMANDS["eval"])
    app.command()(record)
    parser = typer.main.get_command(app)
    every = ["a", "-"]
    for flag in parser.params[1:]:
        value = [] if flag.is_flag else ["-7"]
        every += [flag.opts[0], *value] * (1 + flag.multiple)
    for words in ["a"], [*every, "b"], ["--no-from-logits", "a", "--label", "--json"]:
        parser.main(words, standalone_mode=False)
        assert repr(sorted(plain_values(COMMANDS["eval"], words).items())) == repr(
            sorted(seen.items())
        )


@pytest.mark.parametrize(
    "words", ["", "a --help", "a --jobs", "a --jobs x", "a --jobs=2", "-- a", "a --json --json"]
)
def test_all_else_is_left_to_typer(words):
    assert plain_values(COMMANDS["eval"], shlex.split(words)) is None
