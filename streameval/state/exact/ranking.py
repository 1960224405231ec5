"""The exact score structure: positives and negatives, kept apart so that no label is stored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells
from streameval.state.cuts import Cuts
from streameval.state.exact.run import Run, Split
from streameval.state.exact.tally import EMPTY, Tally
from streameval.state.segments import search
from streameval.state.sums import sum_to_end
from streameval.state.threads import both

# Deferred rows are ranked once they take this much memory, since ranking them may shrink them.
MOST_DEFERRED_BYTES = 1 << 26
_MOST_DEFERRED = 1024


class _Deferred:
    """Rows that are ranked when they are first needed, and only once."""

    __slots__ = ("_content",)

    def __init__(self, rank: Callable[[], "Ranking"]) -> None:
        self._content: Callable[[], Ranking] | Ranking = rank

    def ranking(self) -> "Ranking":
        content = self._content
        if not isinstance(content, Ranking):
            content = self._content = content()
        return content


class _Form(NamedTuple):
    """The negatives are those that came since the last read, and those that it counted."""

    positives: Tally
    fresh: Tally
    counted: Tally = EMPTY
    # The distinct positives at that read, with the counted negatives at or above each.
    above: Run | None = None
    deferred: tuple[_Deferred, ...] = ()
    deferred_bytes: int = 0


class Ranking:
    """Like `Tally`, its content never changes, but a read may sort it and cache counts."""

    __slots__ = ("_form",)

    def __init__(self, positives: Tally = EMPTY, negatives: Tally = EMPTY) -> None:
        self._form = _Form(positives, negatives)

    @classmethod
    def _of(cls, form: _Form) -> "Ranking":
        ranking = object.__new__(cls)
        ranking._form = form
        return ranking

    @classmethod
    def deferred(cls, rank: Callable[[], "Ranking"], nbytes: int) -> "Ranking":
        """What `rank` makes of `nbytes` of rows. Adding to the ranking does not call it yet."""
        return cls._of(_Form(EMPTY, EMPTY, deferred=(_Deferred(rank),), deferred_bytes=nbytes))

    @classmethod
    def of_cells(cls, cells: Cells) -> "Ranking":
        """With all the rows of a cell at its lowest score."""

        def side(weights: Array) -> Tally:
            kept = np.flatnonzero(weights)
            return Tally(Run(cells.segments.keep(kept), cells.low[kept], weights[kept]))

        return cls(side(cells.positives), side(cells.negatives))

    def __add__(self, other: "Ranking") -> "Ranking":
        mine, theirs = self._form, other._form
        if mine.above is None and theirs.above is not None:
            mine, theirs = theirs, mine
        size = mine.deferred_bytes + theirs.deferred_bytes
        fresh, deferred = (
            mine.fresh + theirs.counted + theirs.fresh,
            mine.deferred + theirs.deferred,
        )
        total = Ranking._of(
            _Form(
                mine.positives + theirs.positives, fresh, mine.counted, mine.above, deferred, size
            )
        )
        if size > MOST_DEFERRED_BYTES or len(deferred) > _MOST_DEFERRED:
            total._ranked()
        return total

    def _ranked(self) -> _Form:
        """The form, with no rows deferred."""
        form = self._form
        if form.deferred:
            rest = Ranking._of(form._replace(deferred=(), deferred_bytes=0))
            total = sum((rows.ranking() for rows in form.deferred), rest)
            form = self._form = Ranking._ranked(total)
        return form

    @property
    def positives(self) -> Tally:
        return self._ranked().positives

    @property
    def negatives(self) -> Tally:
        form = self._ranked()
        if form.fresh and form.counted:
            # The caller may sort the negatives, and that saves more than the cached counts do.
            form = self._form = _Form(form.positives, form.counted + form.fresh)
        return form.fresh or form.counted

    @property
    def nbytes(self) -> int:
        positives, fresh, counted, above, *_ = self._ranked()
        return positives.nbytes + fresh.nbytes + counted.nbytes + (above.nbytes if above else 0)

    def cuts(self) -> Cuts:
        """A cut per distinct positive score. After the first read, O(positives + new rows)."""
        fresh = self._ranked().fresh
        # With many positives, each side gets a thread. With few, the negatives get both threads.
        size = fresh.nbytes // 4 if fresh.nbytes < 8 * self.positives.nbytes else 0
        cuts = both(self.positives.merged, fresh.runs, size)[0].distinct()
        form, gained = self._ranked(), cuts.amounts().real
        fp = form.fresh.weight_above(cuts)
        if form.above is not None:
            fp = fp + _carry_over(form.above, cuts, form.counted)
        tp, self._form = both(
            partial(sum_to_end, cuts.segments, gained),
            partial(_after_read, form, cuts, fp),
            len(fp),
        )
        return Cuts(cuts.segments, cuts.values, gained, tp, fp)

    def tied(self, cuts: Cuts) -> Array:
        """The negatives that share each cut's score."""
        scores = Run(cuts.segments, cuts.thresholds)
        return np.asarray(cuts.fp - self.negatives.weight_above(scores, strict=True)).clip(min=0)

    def split_at(self, threshold: float) -> tuple[Split, Split]:
        """Of one part: the positives, then the negatives, below the threshold and from it up."""
        return self.positives.split_at(threshold), self.negatives.split_at(threshold)

    def cells(self) -> Cells:
        """A cell per distinct score. O(rows)."""
        return Cells.of_runs(self.positives.merged(), self.negatives.merged())

    def window(self, low: int, high: int) -> "Ranking":
        return Ranking(self.positives.window(low, high), self.negatives.window(low, high))

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "Ranking":
        return Ranking(self.positives.renumbered(new_parts), self.negatives.renumbered(new_parts))

    def pooled(self, width: int, *, as_floats: bool) -> "Ranking":
        return Ranking(
            *(side.pooled(width, as_floats=as_floats) for side in (self.positives, self.negatives))
        )


def _after_read(form: _Form, cuts: Run, fp: Array) -> _Form:
    """The form that remembers `fp`, the negatives at or above each of the cuts."""
    negatives = form.counted + form.fresh
    if fp.dtype.kind != "i":  # fractional counts would drift if each read added to the last
        return _Form(form.positives, negatives)
    most = fp[cuts.segments.starts[:-1]].max(initial=0)
    kept = fp.astype(np.uint32 if most < 2**32 else np.int64)
    return _Form(form.positives, EMPTY, negatives, Run(cuts.segments, cuts.values, kept))


def _carry_over(above: Run, cuts: Run, counted: Tally) -> Array:
    """The counted negatives at or above each cut, searching only for the cuts that are new."""
    if above.size == cuts.size:
        return above.amounts()
    old_cuts = above.values.astype(cuts.values.dtype, copy=False)
    old, _ = search(cuts.segments, cuts.values, above.segments, old_cuts, strict=False)
    is_new = np.ones(cuts.size, bool)
    is_new[old] = False
    new = np.flatnonzero(is_new)
    found = counted.weight_above(Run(cuts.segments.keep(new), cuts.values[new]))
    counts = np.empty(cuts.size, found.dtype)
    counts[old], counts[new] = above.amounts(), found
    return counts
