"""`streameval alarms`."""

from typing import Annotated

import streameval
from streameval.cli import output
from streameval.cli.delivery import Delivery
from streameval.cli.options import (
    FileOptions,
    OutputOptions,
    TimeFormat,
    argument,
    column,
    option,
)
from streameval.cli.reading.alarm_files import AlarmFiles
from streameval.cli.reading.paths import expand
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import check_format


def alarms(
    files: Annotated[list[str], argument("FILE...")],
    *,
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
    time_format: TimeFormat = None,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Judge a detector's scores by the incidents that it should have caught.

    Each FILE is a table, a folder or a quoted pattern, as for eval; - is standard input.
    """
    check_format(time_format)
    files = expand(files)
    delivery = Delivery([*files, incidents], outputs)
    reader = AlarmFiles(time, score, source, time_format, file_options)
    skipped = Skipped(file_options.drop_missing, reader.columns)
    total, truth = streameval.Alarms(step=step), reader.read_incidents(incidents)
    total.compute(rearm=rearm, tolerance=tolerance)  # a bad flag fails before a long read
    with output.progress("rows") as advance:
        reader.read_scores(files, total, skipped, advance)
    skipped.check()
    for message in skipped.messages():
        delivery.tell(message)
    result = total.compute(truth, rearm=rearm, tolerance=tolerance)
    delivery.name_columns(reader.columns)
    return delivery.of_result(result, result.describe(threshold=threshold), threshold=threshold)
