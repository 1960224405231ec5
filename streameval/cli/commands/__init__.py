"""The commands, and the turning of their errors into exit statuses."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

import streameval
from streameval.cli import output
from streameval.cli.commands import alarms, compare, evaluate, merge, monitor, send, show, threshold
from streameval.cli.options import Command, with_groups
from streameval.cli.shortcut import plain_values
from streameval.errors import StreamevalError


def _without_type(option: TyperOption | None) -> TyperOption | None:
    """Typer would list `--help` as taking a `<bool>`."""
    if option:
        option.metavar = " "
    return option


class _Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _without_type(super().get_help_option(ctx))


class _Command(TyperCommand):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _without_type(super().get_help_option(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would print `FILE...` as `{FILE...}...`."""
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if isinstance(p, TyperArgument))]


COMMANDS: dict[str, Command] = {
    "eval": with_groups(evaluate.evaluate),
    "alarms": with_groups(alarms.alarms, without=["metric", "require", "min_count"]),
    "merge": with_groups(merge.merge),
    "show": with_groups(show.show),
    "threshold": with_groups(
        threshold.threshold, without=["pred", "qrels", "metric", "require", "min_count"]
    ),
    "compare": with_groups(compare.compare, without=["min_count"]),
    "monitor": monitor.monitor,
    "send": with_groups(send.send),
}
_WITH_SHORTCUT = {"eval", "merge", "show", "threshold", "compare"}

app = typer.Typer(cls=_Group, add_completion=False, pretty_exceptions_enable=False)
for _name, _command in COMMANDS.items():
    app.command(_name, cls=_Command)(_command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", metavar=" ", help="Print the version.")
    ] = False,
) -> None:
    """Classifier metrics from files of any size, and from the states that workers saved."""
    if version:
        print(f"streameval {streameval.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def _call(arguments: Sequence[str]) -> int | None:
    name, *words = arguments or [""]
    if name in _WITH_SHORTCUT and (values := plain_values(COMMANDS[name], words)):
        return COMMANDS[name](**values)
    status: int | None = app(list(arguments), prog_name="streameval", standalone_mode=False)
    return status


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Bad input gives one line and 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with output.recording(arguments):
            status = _call(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB raises this in place of the interrupt
            return 130
        raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        output.tell(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 2
    except (StreamevalError, ModuleNotFoundError) as error:
        output.tell(str(error))
        return 2
    except typer.TyperException as error:
        output.tell(error.format_message())
        return 2
    for message in output.warnings_so_far():
        output.tell(message)
    return status or 0
