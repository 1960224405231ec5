"""`streameval alarms`."""

from typing import Annotated

import streameval
from streameval.cli import options, output
from streameval.cli.delivery import Delivery
from streameval.cli.options import column, option
from streameval.cli.reading.alarm_files import AlarmFiles
from streameval.cli.reading.formats import Dialect
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import check_format


def alarms(
    files: options.Files,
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
    time_format: options.TimeFormat = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    skip: options.Skip = 0,
    no_quotes: options.NoQuotes = False,
    drop_missing: options.DropMissing = False,
    plot: options.Plot = None,
    html: options.Html = None,
    as_json: options.AsJson = False,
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
