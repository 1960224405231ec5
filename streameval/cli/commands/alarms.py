"""`streameval alarms`."""

from contextlib import closing
from datetime import datetime
from typing import Annotated, Any

import streameval
from streameval.cli import output
from streameval.cli.delivery import Delivery
from streameval.cli.feeding import alarm_files
from streameval.cli.options import (
    FileOptions,
    Flag,
    OutputOptions,
    TimeFormat,
    argument,
    column,
    refuse_unused,
    switch,
)
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.paths import expand
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import check_format, read_field
from streameval.errors import InputError
from streameval.formatting.alarms import description_of
from streameval.inputs.arrays import describe
from streameval.inputs.times import as_datetime, read_time


def alarms(
    files: Annotated[list[str], argument("FILE...")],
    *,
    incidents: Annotated[
        str, Flag("Alarms", "FILE", "A table with start and, if wanted, end, source and title.")
    ],
    incident_start: Annotated[str, column("When each incident began (default: start).")] = "start",
    incident_end: Annotated[
        str | None, column("When each incident ended (default: end, if any).")
    ] = None,
    firings: Annotated[bool, switch("Alarms", "Each row is a firing, and has no score.")] = False,
    time: Annotated[str | None, column("Times (default: time).")] = None,
    score: Annotated[str | None, column("Scores (default: score).")] = None,
    start: Annotated[str | None, column("When each firing began (default: start).")] = None,
    end: Annotated[str | None, column("When each firing ended (default: end, if any).")] = None,
    source: Annotated[str | None, column("The machine, account or rule of each row.")] = None,
    threshold: Annotated[
        float | None, Flag("Alarms", "T", "Print the figures there, and not the trade-off.")
    ] = None,
    rearm: Annotated[
        str, Flag("Alarms", "DURATION", "The period that makes one false alarm (default: 1h).")
    ] = "1h",
    tolerance: Annotated[
        str, Flag("Alarms", "DURATION", "How early an alarm may be (default: 0s).")
    ] = "0s",
    step: Annotated[str, Flag("Time", "DURATION", "The resolution in time (default: 1m).")] = "1m",
    since: Annotated[
        str | None,
        Flag("Time", "TIME", "All time from this to --to counts as observed.", ["--from"]),
    ] = None,
    until: Annotated[
        str | None, Flag("Time", "TIME", "The end of the observed time, not included.", ["--to"])
    ] = None,
    time_format: TimeFormat = None,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Judge a detector's scores, or a log of firings, by incidents.

    Each FILE is a table, a folder or a quoted pattern, as for eval.
    - is standard input.
    """
    check_format(time_format)
    files = expand(files)
    delivery = Delivery([*files, incidents], outputs)
    if firings:
        refuse_unused("--firings", score=score, threshold=threshold)
        if start is not None:
            refuse_unused("firings that have a --start", time=time)
        names = {"time": start or time or "start", "source": source, "y_score": None, "end": end}
    else:
        refuse_unused("scores: it needs --firings", start=start, end=end)
        names = {"time": time or "time", "source": source, "y_score": score or "score"}
    columns: Columns = {key: [] if name is None else [name] for key, name in names.items()}
    skipped = Skipped(file_options.drop_missing, columns)
    total = streameval.Alarms(step=step)
    truth = list(
        alarm_files.read_incidents(
            incidents, file_options, source, time_format, incident_start, incident_end
        )
    )
    settings: dict[str, Any] = {"rearm": rearm, "tolerance": tolerance}
    if since is not None or until is not None:
        settings["observed"] = _time_of("--from", since), _time_of("--to", until)
    total.compute(**settings)  # a bad flag fails before a long read
    with closing(alarm_files.read_rows(files, columns, file_options, time_format, skipped)) as rows:
        if firings:
            starts, ends, sources = alarm_files.read_firings(rows, columns)
        elif not alarm_files.add_scores(total, rows, columns):
            raise skipped.no_rows()
    skipped.check()
    for message in skipped.messages():
        output.tell(message)
    delivery.name_columns(columns)
    if firings:
        logged = streameval.evaluate_firings(
            starts, ends, source=sources, incidents=truth, step=step, **settings
        )
        return delivery.of_result(logged, description_of(logged))
    result = total.compute(truth, **settings)
    return delivery.of_result(result, description_of(result, threshold), threshold=threshold)


def _time_of(flag: str, text: str | None) -> datetime:
    if text is None:
        raise InputError(f"the observed time needs both ends: pass {flag} too")
    try:
        return as_datetime(read_time(flag, read_field(text, None)))
    except InputError:
        fault = f"takes ISO 8601, such as 2024-03-01, or epoch seconds, not {describe(text)}"
        raise InputError(f"{flag} {fault}") from None
