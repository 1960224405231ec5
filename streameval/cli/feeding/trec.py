"""TREC runs, judged against qrels by `Ranking`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.ranking import Ranking
from streameval.cli import output
from streameval.cli.feeding.found_names import Codes
from streameval.cli.feeding.request import Request
from streameval.cli.options import refuse_unused
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.formats.trec import QRELS, RUN
from streameval.cli.reading.joining.keyed import Keys, keyed_tables
from streameval.cli.reading.labels import whole_numbers
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.refusals import refusal
from streameval.cli.reading.remarks import Remarks
from streameval.core import stable_order
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, first, is_core_integer
from streameval.inputs.labels import listing
from streameval.inputs.units.queries import MOST_GRADE, Queries
from streameval.state.units.records import starts_of

_KEYS: Keys = {"predictions": ("query", "document"), "truth": ("query", "document")}
_SUITED = {"qrels", "min_relevance", "count_missed"}


def read_runs(request: Request, runs: Sequence[Sequence[str]]) -> list[Accumulator]:
    """An accumulator for each run, given as its files. They all have the same queries.

    Those are the queries of the qrels that some run has or, with --count-missed, all of them.
    """
    flags = {name: value for name, value in vars(request.task).items() if name not in _SUITED}
    others = {"by": request.by, "time": request.time, "where": request.file_options.where}
    refuse_unused("--qrels", **flags, **others, threshold=request.threshold)
    if runs[1:] and any(map(is_pipe, request.task.truth_files)):
        raise InputError("--qrels is read for each run, so it cannot be a pipe")
    least = request.task.min_relevance
    if least is not None and not least > 0:
        raise InputError("with --qrels, --min-relevance must be above 0")
    remarks = Remarks()
    judged = [_JudgedRun(request, files, remarks) for files in runs]
    known, asked = judged[0].judged_queries, set().union(*(run.queries for run in judged))
    scored = known if request.task.count_missed else known & asked

    def report(sentence: str, queries: set[str]) -> None:
        if queries:
            amount = spell.counted(len(queries), "query")
            remarks.add(f"{sentence.format(amount)}: {listing(sorted(queries))}")

    report("left out {} that the qrels lack", asked - known)
    report(
        "left out {} that only the qrels have, which --count-missed would score 0", known - scored
    )
    for run, name in zip(judged, ["run a", "run b"] if runs[1:] else ["the run"], strict=True):
        report(f"{name} retrieves nothing for {{}}, scored 0", scored - run.queries)
    if not scored:
        raise InputError("no query of the run is in the qrels")
    report("scored 0 for {} with no relevant document", scored - judged[0].with_relevant)
    for sentence in remarks.sentences():
        output.tell(sentence)
    queries = sorted(scored)
    numbers = whole_numbers(queries)
    are_numbers = (
        numbers and list(map(str, numbers)) == queries and all(map(is_core_integer, numbers))
    )
    totals = [Ranking(min_relevance=least or 1) for _ in judged]
    for total, run in zip(totals, judged, strict=True):
        total.update(run.candidates(queries), query=numbers if are_numbers else queries)
    return list(totals)


class _JudgedRun:
    """The score and the grade of each retrieved document, and the grades of those it missed."""

    def __init__(self, request: Request, files: Sequence[str], remarks: Remarks) -> None:
        self.queries: set[str] = set()
        self.judged_queries: set[str] = set()
        self.with_relevant: set[str] = set()  # the queries that have a relevant document
        self._codes = Codes()
        self._rows = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]  # codes, grades and scores
        self._missed = [(np.empty(0, np.int64), np.empty(0))]
        options, least = request.file_options, request.task.min_relevance or 1
        with keyed_tables(_KEYS, exact=True) as tables, output.progress("rows") as advance:
            qrels = read_chunks(request.task.truth_files, QRELS, replace(options, skip=0), remarks)
            with closing(qrels):
                for chunk in qrels:
                    queries = chunk.texts("query")
                    self.judged_queries.update(queries.values)
                    self.with_relevant.update(queries.each_row()[_grades(chunk) >= least])
                    tables.add("truth", chunk, np.ones(chunk.size, bool), ["query", "relevance"])
            with closing(read_chunks(files, RUN, options, remarks)) as chunks:
                for chunk in chunks:
                    tables.add("predictions", chunk, np.ones(chunk.size, bool))
                    advance(chunk.size)
            tables.refuse_repeats()
            for run, truth in tables.pairs():
                self.queries.update(run.texts("query").values)
                self._rows.append((self._coded(run), _gains(truth), _numbers(run, "score")))
            for truth in tables.without_partner():
                gains = _gains(truth)
                self._missed.append((self._coded(truth)[gains > 0], gains[gains > 0]))

    def _coded(self, chunk: Chunk) -> Array:
        queries = chunk.texts("query")
        return queries.each_row(list(map(self._codes.code, queries.values)), np.int64)

    def candidates(self, queries: Sequence[str]) -> Queries:
        """Those of these queries, in this order."""
        place_of = {query: place for place, query in enumerate(queries)}
        places = np.array([place_of.get(name, len(queries)) for name in self._codes.of_text])

        def arranged(rows: Sequence[tuple[Array, ...]]) -> list[Any]:
            codes, *columns = map(np.concatenate, zip(*rows, strict=True))
            sizes = np.bincount(own := places[codes], minlength=len(queries))[: len(queries)]
            order = stable_order(own)[: sizes.sum()]
            return [starts_of(sizes), *(column[order] for column in columns)]

        return Queries(*arranged(self._rows), *arranged(self._missed))


def _gains(truth: Chunk) -> Array:
    """0 if unjudged and, as in trec_eval, for a negative grade, with which some qrels mark spam."""
    return np.asarray(np.fmax(truth.numbers("relevance").astype(np.float64), 0))


def _grades(chunk: Chunk) -> Array:
    grades = _numbers(chunk, "relevance")
    if (too_large := grades > MOST_GRADE).any():
        raise refusal(chunk, first(too_large), "relevance", "other", "is too large for a grade")
    return grades


def _numbers(chunk: Chunk, name: str) -> Array:
    numbers = chunk.numbers(name).astype(np.float64)
    if numbers.ndim > 1 or np.isnan(numbers).any():
        row = first(np.isnan(numbers)) if numbers.ndim == 1 else 0
        raise refusal(chunk, row, name, "other", "is not a number")
    return numbers
