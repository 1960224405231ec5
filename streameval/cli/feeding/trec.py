"""TREC runs, judged against qrels. Each query is a group."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.nested import rename
from streameval.cli import output
from streameval.cli.feeding.request import Request
from streameval.cli.options import refuse_unused
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.formats.trec import QRELS, RUN
from streameval.cli.reading.joining.keyed import KeyedTables, keyed_tables
from streameval.cli.reading.joining.truth import ChunkFile, side_by_side
from streameval.cli.reading.labels import counted, whole_numbers
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.refusals import refusal
from streameval.cli.reading.remarks import Remarks
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.classifiers import column_of, curve_table, records
from streameval.formatting.description import MOST_LINES, Description, TextTable, figure_table, more
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Label, listing
from streameval.metrics.keys import Key
from streameval.results.groups import GroupedBinaryResult

_TITLES = {
    "macro_average_precision": "MAP",
    "macro_reciprocal_rank": "reciprocal rank",
    "macro_r_precision": "R-precision",
    "macro_precision_at_10": "P@10",
    "macro_ndcg_at_10": "nDCG@10",
}
KEYS = list(_TITLES)
_KEY = "query", "document"
_SUITED = {"qrels", "min_relevance", "count_missed"}


def read_runs(request: Request, runs: Sequence[Sequence[str]]) -> list[Accumulator]:
    """An accumulator for each run, given as its files. They all have the same queries.

    Those are the queries that have a relevant document and that some run has, or with
    --count-missed, all that have a relevant document.
    """
    flags = {name: value for name, value in vars(request.task).items() if name not in _SUITED}
    others = {"by": request.by, "time": request.time, "where": request.file_options.where}
    refuse_unused("--qrels", **flags, **others, threshold=request.threshold)
    if runs[1:] and any(map(is_pipe, request.task.truth_files)):
        raise InputError("--qrels is read for each run, so it cannot be a pipe")
    remarks = Remarks()
    judged = [_JudgedRun(request, files, remarks) for files in runs]
    relevant = judged[0].relevant
    asked = set().union(*(run.queries for run in judged))
    scored = {q for q, n in relevant.items() if n and (q in asked or request.task.count_missed)}

    def report(sentence: str, queries: set[str]) -> None:
        if queries:
            amount = "1 query" if len(queries) == 1 else f"{len(queries):,} queries"
            remarks.add(f"{sentence.format(amount)}: {listing(sorted(queries))}")

    report("left out {} that the qrels lack", asked - set(relevant))
    report("left out {} with no relevant document", {q for q in asked if relevant.get(q) == 0})
    unasked = {query for query, count in relevant.items() if count} - scored
    report("left out {} that only the qrels have, which --count-missed would score 0", unasked)
    for run, name in zip(judged, ["run a", "run b"] if runs[1:] else ["the run"], strict=True):
        report(f"{name} retrieves nothing for {{}}, scored 0", scored - run.queries)
    if not scored:
        raise InputError("no query of the run has a relevant document in the qrels")
    for sentence in remarks.sentences():
        output.tell(sentence)
    queries = sorted(scored)
    names: dict[Label, Label] = dict(zip(queries, whole_numbers(queries) or queries, strict=True))
    for run in judged:
        for query in queries:
            run.total.add_missed(relevant[query] - run.retrieved[query], group=query)
        rename(run.total, groups=names)
    return [run.total for run in judged]


class _JudgedRun:
    """The retrieved documents of the queries that have a relevant one. Unjudged is not relevant."""

    def __init__(self, request: Request, files: Sequence[str], remarks: Remarks) -> None:
        self._request, self._remarks = request, remarks
        least = request.task.min_relevance
        self._least = 1 if least is None else least
        # At this threshold, precision and recall are those of all that was retrieved.
        self.total = Grouped(Binary(threshold=-math.inf), max_groups=request.max_groups)
        self.queries: set[str] = set()
        # Of each query: its relevant documents, and those of them that were retrieved.
        self.relevant: Counter[str] = Counter()
        self.retrieved: Counter[str] = Counter()
        with (
            keyed_tables(_KEY, exact=True) as tables,
            ChunkFile() as waiting,
            output.progress("rows") as advance,
        ):
            self._read_qrels(tables)
            with closing(read_chunks(files, RUN, request.file_options, remarks)) as chunks:
                for chunk in chunks:
                    tables.add("predictions", chunk, np.ones(chunk.size, bool))
                    waiting.add(chunk)
                    advance(chunk.size)
            tables.refuse_repeats()
            for run, judgments in side_by_side(waiting, tables.partners()):
                self._add(run, judgments.numbers("relevance") >= self._least)

    def _read_qrels(self, tables: KeyedTables) -> None:
        files, options = self._request.task.truth_files, replace(self._request.file_options, skip=0)
        grades: set[float] = set()
        with closing(read_chunks(files, QRELS, options, self._remarks)) as chunks:
            for chunk in chunks:
                found, queries = _numbers(chunk, "relevance"), chunk.texts("query")
                self.relevant.update(dict.fromkeys(queries.values, 0))
                self.relevant.update(dict(counted(queries, found >= self._least)))
                grades.update(np.unique(found[found > 0]).tolist())
                tables.add("truth", chunk, np.ones(chunk.size, bool), ["relevance"])
        if len(grades) > 1:
            self._remarks.add(
                "the judgments are graded, but gains are 0 and 1, so nDCG is not the graded one. "
                f"A grade of {self._least:g} or more is relevant (--min-relevance)"
            )

    def _add(self, run: Chunk, is_relevant: Array) -> None:
        queries = run.texts("query")
        self.queries.update(queries.values)
        self.retrieved.update(dict(counted(queries, is_relevant)))
        counts = queries.each_row([self.relevant[query] > 0 for query in queries.values], bool)
        self.total.update(
            is_relevant, _numbers(run, "score"), group=queries.each_row(), mask=counts
        )


def _numbers(chunk: Chunk, name: str) -> Array:
    numbers = chunk.numbers(name).astype(np.float64)
    if numbers.ndim > 1 or np.isnan(numbers).any():
        row = first(np.isnan(numbers)) if numbers.ndim == 1 else 0
        raise refusal(chunk, row, name, "other", "is not a number")
    return numbers


def describe(result: GroupedBinaryResult, keys: Sequence[str]) -> Description:
    """The figures of search, and none of those that depend on a threshold."""
    every = list(dict.fromkeys([*KEYS, *keys]))
    columns = list(dict.fromkeys(column for key in every if (column := column_of(result, key))))
    parts = records(result.to_columns(columns))
    lines = [
        [spell.name(p["group"]), *(spell.rate(p[c]) for c in columns)] for p in parts[:MOST_LINES]
    ]
    heading = ["query", *(Key.parse(column).heading for column in columns)]
    each = TextTable(heading, lines + more(len(parts) - len(lines)), facts={"parts": parts}.copy)

    whole = [key for key in every if key not in columns]
    figures = [result.figure(key) for key in whole]
    titled = [one._replace(title=_TITLES.get(one.key, one.title), chance=None) for one in figures]
    counts, missed = result.pooled.counts, int(result.pooled.data.parts.missed.sum())
    summary = (
        f"{len(parts):,} quer{'ies' if parts[1:] else 'y'}, "
        f"{spell.counted(int(counts.total) - missed, 'document')} retrieved, "
        f"{counts.positives - missed:,} of the {counts.positives:,} relevant ones among them"
    )
    blocks = (
        each,
        figure_table(titled, "Means over the queries"),
        curve_table(result.macro, "macro_"),
    )
    return Description(summary, figures.copy, blocks)
