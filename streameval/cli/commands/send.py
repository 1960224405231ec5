"""`streameval send`."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from streameval.cli import output
from streameval.cli.options import AsJson, FileOptions, Flag, argument, switch
from streameval.cli.reading import paths
from streameval.cli.reading.times import check_format
from streameval.cli.sending.options import ColumnOptions
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.settings import read_count


def _files(text: str) -> object:
    return Flag("What to send", "FILE", f"{text} Repeat for more.")


def send(
    url: Annotated[str, argument("URL")],
    *,
    stream: Annotated[str, Flag("What to send", "NAME", "The stream. It is made if absent.")],
    predictions: Annotated[list[str] | None, _files("A table of id, time and score.")] = None,
    labels: Annotated[list[str] | None, _files("A table of id and label.")] = None,
    incidents: Annotated[list[str] | None, _files("A table of start, end, source, title.")] = None,
    firings: Annotated[
        bool, switch("What to send", "The predictions are alarms that have no score.")
    ] = False,
    columns: ColumnOptions,
    file_options: FileOptions,
    rejected: Annotated[
        Path | None, Flag("Output", "FILE.jsonl", "List each rejected row, with its reason.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Load tables into the monitor at URL.

    Sending them again changes nothing.
    The token is taken from STREAMEVAL_WRITE_TOKEN or STREAMEVAL_TOKEN.
    The exit status is 1 if any row was rejected.
    """
    with needs("cli"):
        from streameval.cli.sending.link import Link
        from streameval.cli.sending.loading import post_rows, read_files
        from streameval.cli.sending.outbox import Outbox
        from streameval.cli.sending.summary import SendSummary
    given = {"predictions": predictions, "labels": labels, "incidents": incidents}
    files = {table: paths.expand(names) for table, names in given.items() if names}
    if not files:
        raise InputError("there is nothing to send: pass --predictions, --labels or --incidents")
    if rejected and rejected.resolve() in {Path(n).resolve() for f in files.values() for n in f}:
        raise InputError(f"--rejected would overwrite {rejected}, which is to be sent")
    if columns.withdraw and (files.keys() != {"labels"} or columns.all_positive):
        raise InputError("--withdraw goes with --labels alone, a table of the ids")
    check_format(columns.time_format)
    if columns.revision is not None:
        read_count("--revision", columns.revision)
    token = os.environ.get("STREAMEVAL_WRITE_TOKEN") or os.environ.get("STREAMEVAL_TOKEN")
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link(url, stream, token)))
        about = link.facts(firings)
        if labels and about.truth == "incidents":
            raise InputError("this stream takes its truth from incidents: leave out --labels")
        folder = Path(stack.enter_context(TemporaryDirectory()))
        outbox = stack.enter_context(closing(Outbox(folder, about.classes or ())))
        try:
            read_files(files, about, columns, file_options, outbox)
        except InputError as error:
            raise InputError(f"{error}. Nothing was sent") from error
        summary = SendSummary(stack.enter_context(rejected.open("w")) if rejected else None)
        for table in given:
            summary.counts[table]["read"] = outbox.count(table)
        outbox.settle(summary.reject, columns.revision)
        post_rows(outbox, link, about, summary)
    for message in summary.messages():
        output.tell(message)
    output.show(summary.describe(stream), as_json)
    return int(summary.rejected > 0)
