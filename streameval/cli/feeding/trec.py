"""TREC runs, judged against qrels by `Ranking`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.ranking import Ranking
from streameval.cli import output
from streameval.cli.feeding.request import Request
from streameval.cli.options import refuse_unused
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.formats.trec import QRELS, RUN
from streameval.cli.reading.joining.keyed import keyed_tables
from streameval.cli.reading.joining.truth import ChunkFile, side_by_side
from streameval.cli.reading.labels import whole_numbers
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.refusals import refusal
from streameval.cli.reading.remarks import Remarks
from streameval.core import stable_order
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, first, is_core_integer
from streameval.inputs.labels import listing
from streameval.inputs.queries import MOST_GRADE, Candidates
from streameval.state.units.records import starts_of

_KEY = "query", "document"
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
    report(
        "scored 0 for {} with no relevant document", scored - judged[0].with_relevant(least or 1)
    )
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
    """The score and the grade of each retrieved document. One that is unjudged has the grade 0."""

    def __init__(self, request: Request, files: Sequence[str], remarks: Remarks) -> None:
        self.judged_queries: set[str] = set()
        self._codes: dict[str, int] = {}
        self._rows = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]  # codes, grades and scores
        # How many documents of each query have each grade above 0: in the qrels, and in the run.
        self._judged: Counter[tuple[str, float]] = Counter()
        self._retrieved: Counter[tuple[str, float]] = Counter()
        options = request.file_options
        with (
            keyed_tables(_KEY, exact=True) as tables,
            ChunkFile() as waiting,
            output.progress("rows") as advance,
        ):
            qrels = read_chunks(request.task.truth_files, QRELS, replace(options, skip=0), remarks)
            with closing(qrels):
                for chunk in qrels:
                    self.judged_queries.update(chunk.texts("query").values)
                    self._judged.update(_graded(chunk, _grades(chunk)))
                    tables.add("truth", chunk, np.ones(chunk.size, bool), ["relevance"])
            with closing(read_chunks(files, RUN, options, remarks)) as chunks:
                for chunk in chunks:
                    tables.add("predictions", chunk, np.ones(chunk.size, bool))
                    waiting.add(chunk)
                    advance(chunk.size)
            tables.refuse_repeats()
            for run, judgments in side_by_side(waiting, tables.partners()):
                # trec_eval gives no gain to a negative grade, with which some qrels mark spam.
                self._add(run, np.fmax(judgments.numbers("relevance").astype(np.float64), 0))

    def _add(self, run: Chunk, grades: Array) -> None:
        queries = run.texts("query")
        codes = [self._codes.setdefault(query, len(self._codes)) for query in queries.values]
        self._retrieved.update(_graded(run, grades))
        self._rows.append((queries.each_row(codes, np.int64), grades, _numbers(run, "score")))

    @property
    def queries(self) -> set[str]:
        return set(self._codes)

    def with_relevant(self, least: float) -> set[str]:
        """The queries for which the qrels have such a grade."""
        return {query for query, grade in self._judged if grade >= least}

    def candidates(self, queries: Sequence[str]) -> Candidates:
        """Those of these queries, in this order."""
        place_of = {query: place for place, query in enumerate(queries)}

        def arranged(places: Array, *columns: Array) -> list[Array]:
            sizes = np.bincount(places, minlength=len(queries))[: len(queries)]
            order = stable_order(places)[: sizes.sum()]
            return [starts_of(sizes), *(column[order] for column in columns)]

        def places_of(names: Iterable[str]) -> Array:
            return np.array([place_of.get(name, len(queries)) for name in names], np.int64)

        codes, grades, scores = map(np.concatenate, zip(*self._rows, strict=True))
        starts, grades, scores = arranged(places_of(self._codes)[codes], grades, scores)
        missed = list((self._judged - self._retrieved).elements())
        their_grades = np.array([grade for _, grade in missed], np.float64)
        missed_starts, their_grades = arranged(
            places_of(query for query, _ in missed), their_grades
        )
        return Candidates(starts, grades, scores, missed_starts, their_grades)


def _graded(chunk: Chunk, grades: Array) -> Iterable[tuple[str, float]]:
    """The query and the grade of each row whose grade is above 0."""
    queries, own = chunk.texts("query"), grades > 0
    names = map(queries.values.__getitem__, queries.indices[own].tolist())
    return zip(names, grades[own].tolist(), strict=True)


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
