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
from streameval.inputs.times import LATEST, SECOND, read_time
from streameval.monitor.local_time import read_zone


def read_files(
    files: dict[str, list[str]],
    about: StreamFacts,
    columns: ColumnOptions,
    options: FileOptions,
    outbox: Outbox,
) -> None:
    """Nothing is sent before all is read, since a stored prediction cannot be mended."""
    kinds: dict[str, Kind] = {"labels": "labels", "incidents": "incidents"}
    labelled = about.truth != "incidents"
    kinds["predictions"] = "firings" if about.signal == "firings" else "predictions"
    remarks, zone = Remarks(), read_zone("timezone", about.timezone)
    with output.progress("rows") as advance:
        for position, (table, names) in enumerate(files.items()):
            reader = FieldReader(
                kinds[table], columns, options.drop_missing, labelled, about.classes or (), zone
            )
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
    """Predictions go last, since under a short horizon they move the watermark past older rows."""
    firings, labels = about.signal == "firings", summary.counts["labels"]
    with output.progress("rows", "sent") as advance:
        for item in outbox.incidents():
            _put_incident(item, link, about, summary)
            advance(1)
        for batch in outbox.other_labels():
            answer = _post_batch("labels", batch, link, summary, correct="once", on_error="skip")
            labels.update(stored=answer["accepted"] - answer["waiting"], waiting=answer["waiting"])
            advance(len(batch))
        oldest = LATEST  # the earliest time in a batch that had new rows
        for batch in outbox.predictions():
            answer = _post_batch("predictions", batch, link, summary, firings=firings)
            summary.counts["predictions"]["stored"] += answer["accepted"]
            labels["stored"] += answer["labels"]
            if answer["accepted"]:
                oldest = min(oldest, round(batch[0].fields["time"] * SECOND))
            advance(len(batch))
    if not (labels["read"] or labels["stored"]):
        _warn_if_folded_without_labels(link.facts(firings), oldest)
    if labels["waiting"]:
        output.tell(
            f"warning: {spell.counted(labels['waiting'], 'label')} found no prediction, and will "
            "be in no figure until one with the same id comes"
        )


def _put_incident(item: Item, link: Link, about: StreamFacts, summary: SendSummary) -> None:
    # The monitor would take it, as its retention counts back from its newest rows.
    if item.fields.get("end", LATEST) * SECOND < read_time("keeps_from", about.keeps_from):
        reason = (
            f'the incident is older than retention = "{about.retention}", which at present keeps '
            f"nothing before {about.keeps_from}. Raise that setting of the monitor"
        )
        summary.reject("incidents", item, reason)
    elif isinstance(outcome := link.put_incident(item.fields), str):
        summary.reject("incidents", item, outcome)
    else:
        summary.counts["incidents"]["stored"] += outcome


def _warn_if_folded_without_labels(about: StreamFacts, oldest: int) -> None:
    needs_labels = about.signal == "scores" and about.truth != "incidents"
    is_short = about.horizon != about.retention
    if needs_labels and is_short and about.mark and oldest < read_time("mark", about.mark):
        output.tell(
            f"warning: the predictions that are older than the horizon of {about.horizon} were "
            "stored without labels, and no label can join them. Send such rows with their labels, "
            "or remove the monitor's setting horizon"
        )


def _post_batch(
    table: str, batch: Sequence[Item], link: Link, summary: SendSummary, **query: bool | str
) -> dict[str, Any]:
    path = "history" if table == "predictions" else table
    answer = link.post(path, [item.fields for item in batch], **query)
    last_label = None
    for found in answer["rejected"]:
        item = batch[found["position"]]
        # A label goes with each row of its id, shadows too, and is counted once.
        has_label = table == "predictions" and "label" in item.fields and not item.fields["shadow"]
        if not found.get("label_only"):
            summary.reject(table, item, found["reason"])
            summary.counts["labels"]["rejected"] += has_label
        elif item.fields["id"] != last_label:
            summary.reject("labels", item, found["reason"])
            last_label = item.fields["id"]
    return answer
