"""The two halves of `streameval send`: reading the files, and posting their rows."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from streameval.cli import output
from streameval.cli.options import FileOptions
from streameval.cli.reading.chunks import read_chunks
from streameval.cli.reading.remarks import Remarks
from streameval.cli.sending.fields import FieldReader, Kind
from streameval.cli.sending.link import Link, StreamFacts
from streameval.cli.sending.options import ColumnOptions
from streameval.cli.sending.outbox import Item, Outbox
from streameval.cli.sending.summary import SendSummary
from streameval.formatting import spell
from streameval.inputs.times import LATEST, read_duration, read_time


def read_files(
    files: dict[str, list[str]],
    about: StreamFacts,
    columns: ColumnOptions,
    options: FileOptions,
    outbox: Outbox,
) -> None:
    """Nothing is sent before all is read. Past the horizon, a row that is mended later could no
    longer be added among the others."""
    kinds: dict[str, Kind] = {"labels": "labels", "incidents": "incidents"}
    labelled = about.truth != "incidents"
    kinds["predictions"] = "firings" if about.signal == "firings" else "predictions"
    remarks = Remarks()
    with output.progress("rows") as advance:
        for position, (table, names) in enumerate(files.items()):
            reader = FieldReader(kinds[table], columns, options.drop_missing, labelled)
            wanted = replace(reader.wanted, takes_flags=not position)
            if columns.label and table == "predictions" and "labels" not in files:
                wanted = replace(wanted, required=[*wanted.required, columns.label])
            own = options.for_another_table() if position else options
            with closing(read_chunks(names, wanted, own, remarks)) as chunks:
                for chunk in chunks:
                    rows = reader.read(chunk)
                    remarks.add(
                        f"skipped {{rows}} of {table} for a bad field", chunk.size - len(rows)
                    )
                    if not labelled and (columns.label or "label") in chunk.columns:
                        remarks.add("left out the labels, as this stream's truth is its incidents")
                    outbox.add(table, rows)
                    advance(chunk.size)
    for sentence in remarks.sentences():
        output.tell(sentence)


def post_rows(outbox: Outbox, link: Link, about: StreamFacts, summary: SendSummary) -> None:
    for table in ("predictions", "labels", "incidents"):
        summary.counts[table]["read"] = outbox.count(table)
    outbox.settle(summary.reject)
    firings, labels = about.signal == "firings", summary.counts["labels"]
    with output.progress("rows", "sent") as advance:
        # Incidents go first, since a rolled-up row keeps the truth that they give it on arrival.
        for item in outbox.incidents():
            if isinstance(outcome := link.put_incident(item.fields), str):
                summary.reject("incidents", item, outcome)
            else:
                summary.counts["incidents"]["stored"] += outcome
            advance(1)
        oldest = LATEST  # the earliest time of the batches that had new rows
        for batch, split in outbox.predictions(read_duration("step", about.step)):
            answer = _post_batch("predictions", batch, link, summary, split=split, firings=firings)
            summary.counts["predictions"]["stored"] += answer["accepted"]
            labels["stored"] += answer["labels"]
            if answer["accepted"]:
                oldest = min(oldest, batch[-1].time)
            advance(len(batch))
        any_alone = False
        for batch in outbox.other_labels():
            answer = _post_batch("labels", batch, link, summary, correct=True, on_error="skip")
            labels.update(stored=answer["accepted"] - answer["waiting"], waiting=answer["waiting"])
            any_alone = True
            advance(len(batch))
    after = link.facts(firings)
    if not (labels["read"] or labels["stored"]):
        _warn_if_rolled_up_without_labels(after, oldest)
    if any_alone and after.waiting_labels:
        output.tell(
            f"warning: the stream has {spell.counted(after.waiting_labels, 'label')} waiting for a "
            "prediction, and in no figure. Predictions that are older than the horizon of "
            f"{after.horizon} have lost their ids: send them again with --predictions, "
            "in one command with their labels"
        )


def _warn_if_rolled_up_without_labels(about: StreamFacts, oldest: int) -> None:
    needs_labels = about.signal == "scores" and about.truth != "incidents"
    if needs_labels and about.mark and oldest < read_time("mark", about.mark):
        output.tell(
            f"warning: the predictions that are older than the horizon of {about.horizon} were "
            "stored without labels, and no label can join them by id. To label them, send them "
            "again with --labels"
        )


def _post_batch(
    table: str, batch: Sequence[Item], link: Link, summary: SendSummary, **query: bool | str
) -> dict[str, Any]:
    path = "history" if table == "predictions" else table
    answer = link.post(path, [item.fields for item in batch], **query)
    for found in answer["rejected"]:
        item = batch[found["position"]]
        summary.reject(table, item, found["reason"])
        if table == "predictions" and "label" in item.fields and not item.fields["shadow"]:
            summary.counts["labels"]["rejected"] += 1
    return answer
