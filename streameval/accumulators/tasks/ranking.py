"""Search and recommendation: each row is a whole query."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from streameval import core
from streameval.accumulators.settings import Setting
from streameval.accumulators.tasks.units import UnitAccumulator, UnitTask
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Vocabulary
from streameval.inputs.settings import bad_setting, read_amount
from streameval.inputs.units import queries
from streameval.inputs.units.ids import read_ids
from streameval.metrics.units.ranking import LAYOUT, RankingSetup, relevant_per_query
from streameval.results.units.ranking import RankingResult
from streameval.state.saving.encoding import require
from streameval.state.units.records import Layout, Ragged, Units


@dataclass(frozen=True, kw_only=True, eq=False)
class RankingTask(UnitTask[RankingResult]):
    """A query's record holds where its graded candidates rank, and no scores."""

    RESULT = RankingResult
    ARGUMENTS = ("y_true", "y_score", "ranked", "mask", "query")
    FITS_TABLE = True

    min_relevance: float
    empty: Literal["zero", "skip"]

    @property
    def layout(self) -> Layout:
        return LAYOUT

    def setup(self, labels: Vocabulary) -> RankingSetup:
        return RankingSetup("Ranking", (), min_relevance=self.min_relevance, empty=self.empty)

    def prepare(
        self,
        labels: Vocabulary,
        y_true: object,
        *,
        y_score: object = None,
        ranked: object = None,
        mask: object = None,
        query: object = None,
    ) -> tuple[Units, Vocabulary]:
        if isinstance(y_true, queries.Queries):
            given = y_true
        elif (y_score is None) == (ranked is None):
            raise InputError("pass either the candidates' scores or, as ranked=, the retrieved ids")
        elif ranked is None:
            given = queries.scored(y_true, y_score, mask)
        else:
            given = queries.listed(y_true, ranked, mask, self.min_relevance)
        size = len(given.starts) - 1
        ids = None if query is None else read_ids("query", query, size)
        found = core.rank_queries(*given[:5], self.min_relevance)
        if isinstance(found, int):
            assert given.refuse
            given.refuse(found)
        ties = Ragged(found[0], dict(zip(LAYOUT["ties"], found[1:5], strict=True)))
        ideal = Ragged(found[5], dict(zip(LAYOUT["ideal"], found[6:], strict=True)))
        fields = {"candidates": (given.starts[1:] - given.starts[:-1]).astype(np.int32)}
        units = Units.of(size, fields, {"ties": ties, "ideal": ideal}, ids)
        if given.is_query is not None:
            units = replace(units, copies=given.is_query.astype(np.int64))
        return units, labels

    def check(self, units: Units, labels: Vocabulary) -> None:
        ties, ideal = units.tables["ties"], units.tables["ideal"]
        owners, ahead, size = ties.owners(), ties["ahead"].astype(np.int64), ties["size"]
        relevant, ends = ties["relevant"], ahead + size
        require(((ahead >= 0) & (relevant >= 0) & (relevant <= size) & (size > 0)).all(), "ties")
        require((ends <= units.fields["candidates"][owners]).all(), "ties")
        require(((ends[1:] <= ahead[:-1]) | (owners[1:] != owners[:-1])).all(), "order of ties")
        for amounts in ties["gain"], ideal["grade"], ideal["count"]:
            require(((amounts > 0) & (amounts < np.inf)).all(), "grades")
        found = np.bincount(owners, relevant, len(units))
        require((found <= relevant_per_query(units, self.min_relevance)).all(), "grades")


class Ranking(UnitAccumulator[RankingResult], saved_as="Ranking"):
    """trec_eval's metrics, as means over queries. Candidates of equal score share their ranks.

    A grade is the gain of nDCG, and counts as relevant from `min_relevance`. A query with nothing
    relevant counts 0, or is left out with `empty="skip"`.

    >>> total = Ranking()
    >>> total.update([[0, 2, 1]], [[0.9, 0.8, 0.1]])
    >>> total.update([{"a", "z"}], ranked=[["a", "b"]])
    >>> total.compute().to_dict(["reciprocal_rank", "recall_at_2"])
    {'reciprocal_rank': 0.75, 'recall_at_2': 0.5}
    """

    min_relevance = Setting[float]("The lowest grade that counts as relevant.")
    empty = Setting[str]('What becomes of a query with nothing relevant: "zero" or "skip".')

    def __init__(
        self, *, min_relevance: float = 1, empty: Literal["zero", "skip"] = "zero"
    ) -> None:
        if not (least := read_amount("min_relevance", min_relevance)):
            raise bad_setting(
                "min_relevance", "min_relevance must be above 0, the grade of the rest"
            )
        if not (isinstance(empty, str) and empty in ("zero", "skip")):
            raise bad_setting("empty", f'empty must be "zero" or "skip", not {describe(empty)}')
        least = int(least) if least.is_integer() else least
        super().__init__(RankingTask(min_relevance=least, empty=empty))

    def update(
        self,
        y_true: object,
        y_score: object = None,
        *,
        ranked: object = None,
        mask: object = None,
        query: object = None,
    ) -> None:
        """Add whole queries, in one of three forms. O(candidates) for a few relevant ones.

        - Grades and scores, both of shape (queries, candidates). A False in `mask` drops padding.
        - The position of each query's one relevant candidate, and the scores.
        - Each query's relevant ids or dict of grades, and as `ranked` the retrieved ids: best
          first, or as a dict of scores. Relevant ids that were not retrieved count as missed.

        With an id for each `query`, one that comes again counts once, and `compare` pairs them.
        """
        self._add(y_true, y_score=y_score, ranked=ranked, mask=mask, query=query)
