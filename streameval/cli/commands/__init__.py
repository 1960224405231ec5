"""The commands, and the turning of their errors into exit statuses."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import streameval
from streameval.cli import output
from streameval.cli.commands import alarms, compare, evaluate, merge, monitor, show, threshold
from streameval.errors import StreamevalError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command("eval")(evaluate.evaluate)
app.command()(alarms.alarms)
app.command()(merge.merge)
app.command()(show.show)
app.command()(threshold.threshold)
app.command()(compare.compare)
app.command()(monitor.monitor)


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


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Bad input gives one line and 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with output.collecting_warnings():
            status = app(list(arguments), prog_name="streameval", standalone_mode=False)
        sys.stdout.flush()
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
