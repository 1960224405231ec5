"""The commands and their flags."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

import streameval
from streameval.cli import decisions, flags, output
from streameval.cli.alarms import AlarmFiles
from streameval.cli.delivery import Delivery, check_paths
from streameval.cli.evaluation import Evaluation
from streameval.cli.flags import column, option
from streameval.cli.formats import Dialect
from streameval.cli.jobs import read_all
from streameval.cli.request import Request
from streameval.cli.skipping import Skipped
from streameval.cli.times import check_format
from streameval.errors import InputError, StreamevalError
from streameval.extras import needs
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_count
from streameval.inputs.times import read_duration

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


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


@app.command("eval")
def evaluate(
    files: flags.Files,
    label: flags.Labels = None,
    score: flags.Scores = None,
    pred: flags.Pred = None,
    weight: flags.Weight = None,
    by: Annotated[
        list[str] | None, column("Metrics for each value. Repeat for combinations.")
    ] = None,
    classes: flags.Classes = None,
    positive: flags.Positive = None,
    threshold: Annotated[
        list[float] | None,
        option(
            "Task",
            "T",
            "The lowest positive score (default: 0.5; 0 for logits). Repeat for each label.",
        ),
    ] = None,
    from_logits: flags.FromLogits = None,
    max_bytes: flags.MaxBytes = None,
    max_groups: Annotated[
        int, option("Task", "N", "The most groups (default: 1000000).")
    ] = 1_000_000,
    jobs: Annotated[int, option("Task", "N", "Read the files on N processes (default: 1).")] = 1,
    time: Annotated[str | None, option("Time", "COL", "Times: print a row per step.")] = None,
    step: Annotated[
        str | None, option("Time", "DURATION", "The length of a step, such as 1d.")
    ] = None,
    span: Annotated[
        str | None, option("Time", "DURATION", "Make each row a trailing window, such as 7d.")
    ] = None,
    time_format: flags.TimeFormat = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    encoding: flags.Encoding = "utf-8-sig",
    skip: flags.Skip = 0,
    no_quotes: flags.NoQuotes = False,
    drop_missing: flags.DropMissing = False,
    save: Annotated[
        Path | None, option("Output", "STATE", "Save the state, to merge later.")
    ] = None,
    shard: Annotated[str | None, option("Output", "NAME", "Name the saved state.")] = None,
    require: flags.Require = None,
    min_count: flags.MinCount = None,
    plot: flags.Plot = None,
    html: flags.Html = None,
    as_json: flags.AsJson = False,
) -> int:
    """Evaluate the predictions in table files."""
    if shard is not None and not (save and shard):
        raise InputError("--shard names a saved state, so it needs a name and --save")
    check_format(time_format)
    trailing = _steps_per_row(time, step, span, time_format)
    delivery = Delivery(files, plot, html, require, min_count, save)
    dialect = Dialect.of_flags(delimiter, decimal, encoding, skip, no_quotes)
    request = Request(
        *(dialect, label, score, weight, classes, positive, from_logits, max_bytes, drop_missing),
        *(pred, threshold, by, max_groups, time, step, time_format),
    )
    total = read_all(Evaluation(request), files, read_count("--jobs", jobs, 1), delivery.tell)
    if save:
        total.save(save, shard=shard)
    return delivery.of_accumulator(total, as_json, trailing)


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
    files: flags.Files,
    incidents: Annotated[
        str, option("Alarms", "FILE", "A table with start, end and, if wanted, source.")
    ],
    time: Annotated[str, column("Times (default: time).")] = "time",
    score: Annotated[str, column("Scores (default: score).")] = "score",
    source: Annotated[str | None, column("The machine, patient or account of each row.")] = None,
    threshold: Annotated[
        float | None, option("Alarms", "T", "Print the figures there, and not the trade-off.")
    ] = None,
    rearm: Annotated[
        str, option("Alarms", "DURATION", "The period that makes one false alarm (default: 1h).")
    ] = "1h",
    tolerance: Annotated[
        str, option("Alarms", "DURATION", "How early an alarm may be (default: 0s).")
    ] = "0s",
    step: Annotated[
        str, option("Time", "DURATION", "The resolution in time (default: 1m).")
    ] = "1m",
    time_format: flags.TimeFormat = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    encoding: flags.Encoding = "utf-8-sig",
    skip: flags.Skip = 0,
    no_quotes: flags.NoQuotes = False,
    drop_missing: flags.DropMissing = False,
    plot: flags.Plot = None,
    html: flags.Html = None,
    as_json: flags.AsJson = False,
) -> int:
    """Judge a detector's scores by the incidents that it should have caught."""
    check_format(time_format)
    delivery, skipped = Delivery([*files, incidents], plot, html), Skipped(drop_missing)
    reader = AlarmFiles(
        time,
        score,
        source,
        time_format,
        Dialect.of_flags(delimiter, decimal, encoding, skip, no_quotes),
    )
    total, truth = streameval.Alarms(step=step), reader.read_incidents(incidents)
    total.compute(rearm=rearm, tolerance=tolerance)  # a bad flag fails before a long read
    with output.progress("rows") as advance:
        for name in files:
            reader.read_scores(name, total, skipped, advance)
    skipped.check()
    for message in skipped.messages():
        delivery.tell(message)
    result = total.compute(truth, rearm=rearm, tolerance=tolerance)
    output.report_alarms(result, threshold, as_json)
    return delivery.finish(result)


@app.command()
def merge(
    states: Annotated[list[Path], typer.Argument(metavar="STATE...", help="Saved states.")],
    out: Annotated[
        Path | None, option("Output", "STATE", "Save the merged state.", "--output", "-o")
    ] = None,
    expect: Annotated[
        int | None, typer.Option(metavar="N", help="Fail unless there are N distinct shards.")
    ] = None,
    expect_shard: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Fail unless these are the shards. Repeat for each."),
    ] = None,
    require: flags.Require = None,
    min_count: flags.MinCount = None,
    plot: flags.Plot = None,
    html: flags.Html = None,
    as_json: flags.AsJson = False,
) -> int:
    """Merge saved states. A named shard that is repeated counts once."""
    if expect is not None and expect_shard:
        raise InputError("pass --expect or --expect-shard, not both")
    if absent := [str(path) for path in states if not path.exists()]:
        raise InputError(f"no such file: {listing(absent, 20)}")
    delivery = Delivery(states, plot, html, require, min_count)
    check_paths([], plot, html, out)
    with output.progress("states") as advance:

        def counted() -> Iterator[Path]:
            for path in states:
                yield path
                advance(1)

        total = streameval.merge(counted(), expect=expect_shard or expect)
    if out:
        total.save(out)
    return delivery.of_accumulator(total, as_json)


@app.command()
def show(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A saved state.")],
    require: flags.Require = None,
    min_count: flags.MinCount = None,
    plot: flags.Plot = None,
    html: flags.Html = None,
    as_json: flags.AsJson = False,
) -> int:
    """Print the metrics of a saved state."""
    delivery = Delivery([state], plot, html, require, min_count)
    return delivery.of_accumulator(streameval.load(state), as_json)


app.add_typer(decisions.app)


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
