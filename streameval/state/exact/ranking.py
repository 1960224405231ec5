"""The exact score structure: positives and negatives, kept apart so that no label is stored."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.core import sum_to_end
from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.cuts import Cuts
from streameval.state.exact.run import Run, Split
from streameval.state.exact.tally import EMPTY, Tally

# Deferred rows are ranked once they take this much memory, since ranking them may shrink them.
MOST_DEFERRED_BYTES = 1 << 26
_MOST_DEFERRED = 1024


class _Deferred:
    """Rows that are ranked when they are first needed, and only once."""

    __slots__ = ("_content",)

    def __init__(self, rank: Callable[[], "ExactScores"]) -> None:
        self._content: Callable[[], ExactScores] | ExactScores = rank

    def ranking(self) -> "ExactScores":
        content = self._content
        if not isinstance(content, ExactScores):
            content = self._content = content()
        return content


class _RankingForm(NamedTuple):
    """The negatives are those that came since the last read, and those that it counted."""

    positives: Tally
    fresh: Tally
    counted: Tally = EMPTY
    # The distinct positives at that read, with the counted negatives at or above each.
    above: Run | None = None
    deferred: tuple[_Deferred, ...] = ()
    deferred_bytes: int = 0


class ExactScores:
    """Like `Tally`, its content never changes, but a read may sort it and cache counts."""

    __slots__ = ("_form",)

    def __init__(self, positives: Tally = EMPTY, negatives: Tally = EMPTY) -> None:
        self._form = _RankingForm(positives, negatives)

    @classmethod
    def _of(cls, form: _RankingForm) -> "ExactScores":
        ranking = object.__new__(cls)
        ranking._form = form
        return ranking

    @classmethod
    def deferred(cls, rank: Callable[[], "ExactScores"], nbytes: int) -> "ExactScores":
        """What `rank` makes of `nbytes` of rows. Adding to the ranking does not call it yet."""
        return cls._of(
            _RankingForm(EMPTY, EMPTY, deferred=(_Deferred(rank),), deferred_bytes=nbytes)
        )

    @classmethod
    def of_cells(cls, cells: Cells) -> "ExactScores":
        """With all the rows of a cell at its lowest score."""
        cells = cells.cells()

        def side(weights: Array) -> Tally:
            kept = np.flatnonzero(weights)
            return Tally(Run(cells.segments.keep(kept), cells.low[kept], weights[kept]))

        return cls(*map(side, cells.weights()))

    @classmethod
    def of_all(cls, rankings: Sequence["ExactScores"]) -> "ExactScores":
        """Their sum. It keeps the cached counts of the first that has any."""
        forms = [ranking._form for ranking in rankings]
        read = next((index for index, form in enumerate(forms) if form.above is not None), 0)
        uncached = [form.counted for form in forms[read + 1 :] if form.above is not None]
        total = _RankingForm(
            Tally.of_all([form.positives for form in forms]),
            Tally.of_all([*(form.fresh for form in forms), *uncached]),
            forms[read].counted,
            forms[read].above,
            tuple([rows for form in forms for rows in form.deferred]),
            sum([form.deferred_bytes for form in forms]),
        )
        ranking = cls._of(total)
        if total.deferred_bytes > MOST_DEFERRED_BYTES or len(total.deferred) > _MOST_DEFERRED:
            ranking._ranked()
        return ranking

    def _ranked(self) -> _RankingForm:
        """The form, with no rows deferred."""
        form = self._form
        if form.deferred:
            rest = ExactScores._of(form._replace(deferred=(), deferred_bytes=0))
            total = ExactScores.of_all([rest, *(rows.ranking() for rows in form.deferred)])
            form = self._form = ExactScores._ranked(total)
        return form

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactScores, (self.positives, self.negatives)

    @property
    def positives(self) -> Tally:
        return self._ranked().positives

    @property
    def negatives(self) -> Tally:
        form = self._ranked()
        if form.fresh and form.counted:
            # The caller may sort the negatives, and that saves more than the cached counts do.
            form = self._form = _RankingForm(form.positives, form.counted + form.fresh)
        return form.fresh or form.counted

    @property
    def nbytes(self) -> int:
        positives, fresh, counted, above, *_ = self._ranked()
        return positives.nbytes + fresh.nbytes + counted.nbytes + (above.nbytes if above else 0)

    def cuts(self) -> Cuts:
        """A cut per distinct positive score. After the first read, O(positives + new rows)."""
        form = self._ranked()
        cuts = form.positives.merged().distinct()
        fp = form.fresh.weight_above(cuts)
        if form.above is not None:
            fp = fp + form.counted.weight_above_again(cuts, form.above)
        self._form = _after_read(form, cuts, fp)
        gained = cuts.amounts().real
        return Cuts(cuts.segments, cuts.values, gained, sum_to_end(cuts.segments, gained), fp)

    def tied(self, cuts: Cuts) -> Array:
        """The negatives that share each cut's score."""
        scores = Run(cuts.segments, cuts.thresholds)
        return np.asarray(cuts.fp - self.negatives.weight_above(scores, strict=True)).clip(min=0)

    def split_at(self, threshold: float) -> tuple[Split, Split]:
        """Of one part: the positives, then the negatives, below the threshold and from it up."""
        return self.positives.split_at(threshold), self.negatives.split_at(threshold)

    def sides(self) -> tuple[Run, Run]:
        """The positives and the negatives, each as one sorted run."""
        return self.positives.merged(), self.negatives.merged()

    def cells(self) -> Cells:
        """A cell per distinct score. O(rows)."""
        return join_cells([], None, self.sides())

    def window(self, low: int, high: int) -> "ExactScores":
        return ExactScores(self.positives.window(low, high), self.negatives.window(low, high))

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "ExactScores":
        return ExactScores(
            self.positives.renumbered(new_parts), self.negatives.renumbered(new_parts)
        )

    def pooled(self, width: int, *, as_floats: bool) -> "ExactScores":
        """The `width` parts of each group as one. Weights kept `as_floats` cannot overflow."""
        sides = self.positives, self.negatives
        own = ExactScores(*(side.with_float_weights() for side in sides)) if as_floats else self
        return own.renumbered(lambda parts: parts // width)


def _after_read(form: _RankingForm, cuts: Run, fp: Array) -> _RankingForm:
    """The form that remembers `fp`, the negatives at or above each of the cuts."""
    negatives = form.counted + form.fresh
    if fp.dtype.kind != "i":  # fractional counts would drift if each read added to the last
        return _RankingForm(form.positives, negatives)
    most = fp[cuts.segments.starts[:-1]].max(initial=0)
    kept = fp.astype(np.uint32 if most < 2**32 else np.int64)
    return _RankingForm(form.positives, EMPTY, negatives, Run(cuts.segments, cuts.values, kept))
