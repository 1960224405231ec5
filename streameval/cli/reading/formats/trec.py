"""Runs and qrels: as TREC's fields between white space, BEIR's three, or ranx's JSON."""

import io
import json

import numpy as np
import pyarrow.compute as pc

from streameval.cli.reading import arrow
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.formats.lines import filled_lines
from streameval.cli.reading.formats.source import FileBatch, FileBatches, Source
from streameval.cli.reading.formats.streams import Text
from streameval.errors import InputError
from streameval.inputs.arrays import first

_RUN_FIELDS = "query", "Q0", "document", "rank", "score", "run"
_QRELS_FIELDS = "query", "iteration", "document", "relevance"
RUN = Wanted(["query", "document", "score"], fixed_header=_RUN_FIELDS)
QRELS = Wanted(["query", "document", "relevance"], fixed_header=_QRELS_FIELDS)


def spaced(source: Source, text: Text) -> FileBatches:
    """Comments are skipped, as is whatever follows the name of a run."""
    header = source.wanted.fixed_header
    for number, (lines, numbers) in enumerate(filled_lines(text, "#|query-id\t")):
        fields = pc.utf8_split_whitespace(lines)
        lengths = arrow.to_numpy(fields.value_lengths(), np.int32)
        if number == 0 and header == _QRELS_FIELDS and lengths[0] == len(QRELS.required):
            header = QRELS.required
        if (odd := lengths < len(header) if "run" in header else lengths != len(header)).any():
            raise InputError(
                f"line {numbers[first(odd)]} should have {len(header)} fields "
                f"({', '.join(header)}), and has {lengths[first(odd)]}"
            )
        positions = source.select(header).items()
        columns = {name: pc.list_element(fields, arrow.scalar(at)) for name, at in positions}
        yield FileBatch(columns, len(lines), numbers)


def nested(source: Source, text: Text) -> FileBatches:
    text.copy_to(whole := io.StringIO())
    try:  # as pairs, since a dict would hide a document that is given twice
        queries = json.loads(whole.getvalue(), object_pairs_hook=tuple)
        rows = [(query, key, str(value)) for query, own in queries for key, value in own]
        columns = [arrow.from_texts([row[at] for row in rows]) for at in range(3)]
    except (ValueError, TypeError, RecursionError) as error:
        form = '{"query": {"document": number, ...}, ...}'
        raise InputError(f"JSON must have the form {form} ({error})") from None
    yield FileBatch(dict(zip(source.wanted.required, columns, strict=True)), len(rows))
