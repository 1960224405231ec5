"""The commands, and the turning of their errors into exit statuses."""

import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

import streameval
from streameval.cli import output
from streameval.cli.parser import Parser, read_arguments
from streameval.errors import InputError, StreamevalError
from streameval.extras import needs

# As DuckDB, Python and Arrow say it.
_NO_MEMORY = "Out of Memory Error|can't start new thread|.*Failed to launch worker thread"
_ABOUT = "Classifier metrics from files of any size, and from saved states."
# Each command's module, which has a function of the same name, and the shared flags that it lacks.
COMMANDS = {
    "eval": ("evaluate", []),
    "alarms": ("alarms", ["metric", "require", "min_count"]),
    "merge": ("merge", []),
    "show": ("show", []),
    "threshold": ("threshold", ["pred", "mean", "qrels", "metric", "require", "min_count"]),
    "compare": ("compare", ["min_count"]),
    "monitor": ("monitor", []),
    "send": ("send", []),
    "backup": ("backup", []),
}


def load_command(name: str) -> Callable[..., int]:
    """A command returns its exit status. Each is imported alone, so that it starts sooner."""
    module, _ = COMMANDS[name]
    with needs("cli"):
        command: Callable[..., int] = vars(import_module(f"{__name__}.{module}"))[module]
    return command


def _call(arguments: Sequence[str]) -> int:
    name, *words = arguments or ["--help"]
    if name in COMMANDS:
        command = load_command(name)
        return command(**read_arguments(name, command, words, without=COMMANDS[name][1]))
    summaries = {known: str(load_command(known).__doc__).splitlines()[0] for known in COMMANDS}
    listed = "".join(f"\n  {known:<11}{summary}" for known, summary in summaries.items())
    usage = "%(prog)s [OPTIONS] COMMAND ..."
    parser = Parser(prog="streameval", usage=usage, description=_ABOUT, epilog=f"Commands:{listed}")
    version = f"streameval {streameval.__version__}"
    parser.add_argument("--version", action="version", version=version, help="print the version")
    parser.parse_known_args([name])  # --help and --version end here
    raise InputError(f"{name!r} is not a command. The commands are {', '.join(COMMANDS)}")


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Bad input gives one line and 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with output.recording(arguments):
            status = _call(arguments)
        sys.stdout.flush()
    except SystemExit as stop:  # argparse ends so, after --help and --version
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as if SIGPIPE had ended it, and unlike the status of an unmet gate
    except OSError as error:
        output.tell(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 2
    except (StreamevalError, ModuleNotFoundError) as error:
        output.tell(str(error))
        return 2
    except Exception as error:
        if str(error) == "Query interrupted":  # DuckDB raises this in place of the interrupt
            return 130
        if not isinstance(error, MemoryError) and not re.match(_NO_MEMORY, str(error)):
            raise
        output.tell("out of memory. --max-bytes bounds what is kept of the scores of each group")
        return 2
    for message in output.warnings_so_far():
        output.tell(message)
    return status
