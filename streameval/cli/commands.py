"""The commands and their flags."""

import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import streameval
from streameval.cli import output
from streameval.cli.alarms import AlarmFiles
from streameval.cli.evaluation import Evaluation, Request, read_size
from streameval.cli.jobs import read_files
from streameval.cli.tables import Dialect
from streameval.cli.times import check_format
from streameval.errors import InputError, StreamevalError, StreamevalWarning
from streameval.extras import needs
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_count
from streameval.inputs.times import read_duration

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


def _column(text: str) -> Any:
    return _option("Columns", "COL", text)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, JSON Lines or Parquet, gzipped or not; - is standard input.",
    ),
]
TimeFormat = Annotated[
    str | None, _option("Time", "FORMAT", "A strptime format, for times that are not ISO 8601.")
]
Delimiter = Annotated[
    str | None, _option("Text files", "C", "The field separator (default: as in the header).")
]
Decimal = Annotated[str, _option("Text files", "C", "The decimal mark, . (default) or ,")]
Encoding = Annotated[str, _option("Text files", "NAME", "The encoding (default: UTF-8).")]
Skip = Annotated[int, _option("Text files", "N", "Lines to skip above the header.")]
AsJson = Annotated[bool, _option("Output", None, "Print strict JSON.", "--json")]


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Classifier metrics from files of any size, and from the states that workers saved."""
    if version:
        print(f"streameval {streameval.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command("eval")
def evaluate(
    files: Files,
    label: Annotated[
        list[str] | None, _column("True labels (default: label). Repeat for multilabel.")
    ] = None,
    score: Annotated[
        list[str] | None, _column("Scores (default: score). Repeat for each class.")
    ] = None,
    pred: Annotated[str | None, _column("Predicted labels, for a confusion matrix.")] = None,
    weight: Annotated[str | None, _column("Row weights.")] = None,
    by: Annotated[
        list[str] | None, _column("Metrics for each value. Repeat for combinations.")
    ] = None,
    classes: Annotated[
        str | None, _option("Task", "A,B,...", "Class names, in the order of the score columns.")
    ] = None,
    positive: Annotated[
        str | None, _option("Task", "V", "The positive label (default: 1).")
    ] = None,
    threshold: Annotated[
        list[float] | None,
        _option(
            "Task",
            "T",
            "The lowest positive score (default: 0.5; 0 for logits). Repeat for each label.",
        ),
    ] = None,
    from_logits: Annotated[
        bool | None,
        _option("Task", None, "Whether the scores are logits.", "--from-logits/--no-from-logits"),
    ] = None,
    max_bytes: Annotated[
        str | None,
        _option(
            "Task", "SIZE", "A memory budget such as 1MiB, per group. Results get certain bounds."
        ),
    ] = None,
    max_groups: Annotated[
        int, _option("Task", "N", "The most groups (default: 1000000).")
    ] = 1_000_000,
    jobs: Annotated[int, _option("Task", "N", "Read the files on N processes (default: 1).")] = 1,
    time: Annotated[str | None, _option("Time", "COL", "Times: print a row per step.")] = None,
    step: Annotated[
        str | None, _option("Time", "DURATION", "The length of a step, such as 1d.")
    ] = None,
    span: Annotated[
        str | None, _option("Time", "DURATION", "Make each row a trailing window, such as 7d.")
    ] = None,
    time_format: TimeFormat = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8-sig",
    skip: Skip = 0,
    save: Annotated[
        Path | None, _option("Output", "STATE", "Save the state, to merge later.")
    ] = None,
    shard: Annotated[str | None, _option("Output", "NAME", "Name the saved state.")] = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate the predictions in table files."""
    if shard is not None and not (save and shard):
        raise InputError("--shard names a saved state, so it needs a name and --save")
    check_format(time_format)
    trailing = _steps_per_row(time, step, span, time_format)
    _check_paths(files, save)
    evaluation = Evaluation(
        Request(
            labels=label or ["label"],
            scores=score or (["score"] if pred is None else []),
            pred=pred,
            weight=weight,
            by=by or [],
            classes=None if classes is None else [name.strip() for name in classes.split(",")],
            positive=positive,
            thresholds=threshold or [],
            from_logits=from_logits,
            max_bytes=None if max_bytes is None else read_size(max_bytes),
            max_groups=max_groups,
            time=time,
            step=step,
            time_format=time_format,
            dialect=Dialect.of_flags(delimiter, decimal, encoding, skip),
        )
    )
    with output.progress("rows") as advance:
        read_files(evaluation, files, read_count("--jobs", jobs, 1), advance)
    output.tell_of_empty_rows(evaluation.empty_rows)
    total = evaluation.finish()
    if save:
        total.save(save, shard=shard)
    output.report(total, as_json, trailing)


def _steps_per_row(
    time: str | None, step: str | None, span: str | None, pattern: str | None
) -> int:
    if (time is None) != (step is None) or (time is None and (span or pattern)):
        raise InputError("--time and --step go together, and --span and --time-format need them")
    if span is None:
        return 1
    steps, rest = divmod(read_duration("--span", span), read_duration("--step", step))
    if rest:
        raise InputError("--span must be a whole number of steps")
    return steps


@app.command()
def alarms(
    files: Files,
    incidents: Annotated[
        str, _option("Alarms", "FILE", "A table with start, end and, if wanted, source.")
    ],
    time: Annotated[str, _column("Times (default: time).")] = "time",
    score: Annotated[str, _column("Scores (default: score).")] = "score",
    source: Annotated[str | None, _column("The machine, patient or account of each row.")] = None,
    threshold: Annotated[
        float | None, _option("Alarms", "T", "Print the figures there, and not the trade-off.")
    ] = None,
    rearm: Annotated[
        str, _option("Alarms", "DURATION", "The period that makes one false alarm (default: 1h).")
    ] = "1h",
    tolerance: Annotated[
        str, _option("Alarms", "DURATION", "How early an alarm may be (default: 0s).")
    ] = "0s",
    step: Annotated[
        str, _option("Time", "DURATION", "The resolution in time (default: 1m).")
    ] = "1m",
    time_format: TimeFormat = None,
    delimiter: Delimiter = None,
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8-sig",
    skip: Skip = 0,
    as_json: AsJson = False,
) -> None:
    """Judge a detector's scores by the incidents that it should have caught."""
    check_format(time_format)
    _check_paths([*files, incidents], None)
    reader = AlarmFiles(
        time, score, source, time_format, Dialect.of_flags(delimiter, decimal, encoding, skip)
    )
    total, truth = streameval.Alarms(step=step), reader.read_incidents(incidents)
    total.compute(rearm=rearm, tolerance=tolerance)  # a bad flag fails before a long read
    with output.progress("rows") as advance:
        empty_rows = sum(reader.read_scores(name, total, advance) for name in files)
    output.tell_of_empty_rows(empty_rows)
    output.report_alarms(total.compute(truth, rearm=rearm, tolerance=tolerance), threshold, as_json)


def _check_paths(files: Sequence[str], save: Path | None) -> None:
    """Fail before a long read, and never save over an input."""
    paths = [Path(name) for name in files if name != "-"]
    for path in [*paths, *([save.resolve().parent] if save else [])]:
        path.stat()
    if files.count("-") > 1:
        raise InputError("standard input can be read only once")
    if save and save.exists() and any(save.samefile(path) for path in paths):
        raise InputError(f"--save would overwrite the input {save}")


@app.command()
def merge(
    states: Annotated[list[Path], typer.Argument(metavar="STATE...", help="Saved states.")],
    out: Annotated[
        Path | None, _option("Output", "STATE", "Save the merged state.", "--output", "-o")
    ] = None,
    expect: Annotated[
        int | None, typer.Option(metavar="N", help="Fail unless there are N distinct shards.")
    ] = None,
    expect_shard: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Fail unless these are the shards. Repeat for each."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Merge saved states. A named shard that is repeated counts once."""
    if expect is not None and expect_shard:
        raise InputError("pass --expect or --expect-shard, not both")
    if absent := [str(path) for path in states if not path.exists()]:
        raise InputError(f"no such file: {listing(absent, 20)}")
    with output.progress("states") as advance:

        def counted() -> Iterator[Path]:
            for path in states:
                yield path
                advance(1)

        total = streameval.merge(counted(), expect=expect_shard or expect)
    if out:
        total.save(out)
    output.report(total, as_json)


@app.command()
def show(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A saved state.")],
    as_json: AsJson = False,
) -> None:
    """Print the metrics of a saved state."""
    output.report(streameval.load(state), as_json)


@app.command()
def monitor(
    db: Annotated[Path, typer.Option(metavar="FILE", help="The database. It is made if absent.")],
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free port.")] = 8321,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Beyond this machine, it needs STREAMEVAL_TOKEN."),
    ] = "127.0.0.1",
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="The settings of the streams.")
    ] = None,
) -> None:
    """Serve the metrics of live predictions whose labels come late."""
    with needs("monitor"):
        from streameval.monitor.server import serve
    token = os.environ.get("STREAMEVAL_TOKEN", "").strip()
    serve(db, config, host, read_count("--port", port, 0, 65_535), token or None)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Bad input gives one line and 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", StreamevalWarning)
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
    # Each kind of warning once, however many metrics it came with.
    own = [str(warning.message) for warning in caught if warning.category is StreamevalWarning]
    for message in {message[:40]: message for message in reversed(own)}.values():
        output.tell(f"warning: {message}")
    return status or 0
