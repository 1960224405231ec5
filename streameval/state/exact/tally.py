"""A multiset of (part, value) that grows cheaply: a few sorted runs, and blocks not yet sorted.

Sorting is put off, since one large sort beats many merges, and since many reads need none.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.exact.run import EMPTY_RUN, Run, Split, merge_runs, sort_rows
from streameval.state.segments import Segments

# Fewer unsorted values than this are not checked for repeats.
FEW_VALUES = 1 << 14
# A block is joined with others until it has so many values, in all and for each of its parts.
_SHORT_BLOCK, _SHORT_SEGMENT = 4096, 512
_LONG_RUN = 256
_PATIENCE = 8
# Counting a block between cuts is quicker than sorting it if it has this many values for each cut,
# but a sorted run is far quicker to read again.
_VALUES_PER_CUT, _SWEEPS_BEFORE_SORTING = 16, 2


class _TallyForm(NamedTuple):
    runs: tuple[Run, ...] = ()
    blocks: tuple[Run, ...] = ()
    unsorted: int = 0  # the values in the blocks
    checked: int = 0  # their number when they were last checked for repeats
    sweeps: int = 0  # how often some of them have been counted between cuts


class Tally:
    """Its content never changes, so accumulators and results share it, across threads too.

    A read may sort or merge the content. The sorted form replaces the old by one assignment.
    """

    __slots__ = ("_form",)

    def __init__(self, *runs: Run) -> None:
        self._form = _TallyForm(_by_size(runs))

    @classmethod
    def of_block(cls, block: Run) -> "Tally":
        """Values that have weights are sorted at once, which pools their repeats."""
        if block.weights is not None:
            return cls(merge_runs((), [block]))
        size = len(block.values)
        return cls._of(_TallyForm((), (block,), size))._with_repeats_pooled() if size else EMPTY

    @classmethod
    def _of(cls, form: _TallyForm) -> "Tally":
        tally = object.__new__(cls)
        tally._form = form
        return tally

    @classmethod
    def of_all(cls, tallies: Iterable["Tally"]) -> "Tally":
        """Their sum. Amortised O(log) per value of all but the largest, or O(1) for long blocks."""
        filled = [tally for tally in tallies if tally]
        if len(filled) < 2:
            return filled[0] if filled else EMPTY
        first, *later = forms = [tally._form for tally in filled]
        runs = [run for form in later for run in form.runs]
        if len(short := [run for run in runs if len(run.values) < FEW_VALUES]) > 2:
            runs = [merge_runs(short), *(run for run in runs if len(run.values) >= FEW_VALUES)]
        blocks = [block for form in later for block in form.blocks]
        _, _, unsorted, checked, sweeps = zip(*forms, strict=True)
        total = _TallyForm(
            _by_size((*first.runs, *runs)) if runs else first.runs,
            _joined(first.blocks, blocks) if blocks else first.blocks,
            sum(unsorted),
            max(checked),
            max(sweeps),
        )
        return cls._of(total)._with_repeats_pooled()

    def __bool__(self) -> bool:
        form = self._form
        return bool(form.runs or form.blocks)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.of_all((self, other))

    def _with_repeats_pooled(self) -> "Tally":
        """Each time the blocks have doubled, sort them if that would shrink them."""
        form = self._form
        if form.unsorted >= FEW_VALUES and form.unsorted >= 2 * form.checked:
            self._form = form._replace(checked=form.unsorted)
            if _repeat_often(form.blocks, form.unsorted):
                self.runs()
        return self

    @property
    def pieces(self) -> tuple[Run, ...]:
        """The runs and the blocks as they are now, for a read that needs no order."""
        form = self._form
        return form.runs + form.blocks

    @property
    def nbytes(self) -> int:
        return 0 if self is EMPTY else sum([piece.nbytes for piece in self.pieces])

    def runs(self) -> tuple[Run, ...]:
        """The content as a few sorted runs."""
        form = self._form
        if form.blocks:
            form = self._form = _TallyForm(_by_size((*form.runs, merge_runs((), form.blocks))))
        return form.runs

    def merged(self) -> Run:
        """The content as one sorted run."""
        form = self._form
        if form.blocks or len(form.runs) > 1:
            form = self._form = _TallyForm((merge_runs(form.runs, form.blocks),))
        return form.runs[0] if form.runs else EMPTY_RUN

    def _to_sweep(self, cuts: int, segments: Segments) -> tuple[tuple[Run, ...], tuple[Run, ...]]:
        """The runs and the blocks among which so many cuts of these segments are best sought."""
        runs, blocks, unsorted, checked, sweeps = self._form
        if not blocks or not cuts:
            return runs, ()
        are_many = unsorted < _VALUES_PER_CUT * cuts or (
            segments.sizes.max() > core.MOST_CUTS_AMONG_BLOCKS
        )
        if are_many or sweeps >= _SWEEPS_BEFORE_SORTING:
            return self.runs(), ()
        self._form = _TallyForm(runs, blocks, unsorted, checked, sweeps + 1)
        return runs, blocks

    def weight_above(self, cuts: Run, *, strict: bool = False) -> Array:
        """For each cut, the weight of its part at or above it (above it, if `strict`)."""
        return core.weight_above(cuts, *self._to_sweep(cuts.size, cuts.segments), strict)

    def weight_above_again(self, cuts: Run, known: Run) -> Array:
        """`weight_above`, which searches only for the cuts whose answer is not `known`."""
        runs, blocks = self._to_sweep(cuts.size - known.size, cuts.segments)
        return core.weight_above_again(cuts, runs, blocks, known)

    def split_at(self, threshold: float) -> Split:
        """Of one part: the weight below the threshold, and that at or above it."""
        splits = [run.split_at(threshold) for run in self.runs()]
        return sum(below for below, _ in splits), sum(above for _, above in splits)

    def window(self, low: int, high: int) -> "Tally":
        """Parts `low` up to `high`, numbered from 0."""
        return Tally(self.merged().window(low, high))

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "Tally":
        """The same values under other parts. Parts that get one number are pooled."""
        form = self._form
        runs, blocks = (
            tuple(piece.with_parts(new_parts(piece.segments.parts)) for piece in pieces)
            for pieces in (form.runs, form.blocks)
        )
        if any((run.segments.parts[1:] <= run.segments.parts[:-1]).any() for run in runs):
            runs = (merge_runs(runs),)
        return Tally._of(form._replace(runs=runs, blocks=blocks))

    def with_float_weights(self) -> "Tally":
        """For sums that would overflow int64."""
        run = self.merged().distinct()
        return Tally(run._replace(weights=run.amounts().real.astype(np.float64)))


def _joined(blocks: tuple[Run, ...], more: list[Run]) -> tuple[Run, ...]:
    """All the blocks. Short ones of similar size become one, so that they stay few."""
    short = [block for block in more if _is_short(block)]
    long = [block for block in more if not _is_short(block)] if len(short) < len(more) else []
    kept, size = len(blocks), sum([len(block.values) for block in short])
    while kept and _is_short(last := blocks[kept - 1]) and len(last.values) <= 2 * size:
        kept, size = kept - 1, size + len(last.values)
    if len(short := [*blocks[kept:], *short]) > 1:
        short = [Run.of(core.concatenate(short))]
    return (*long, *blocks[:kept], *short)


def _is_short(block: Run) -> bool:
    size = len(block.values)
    return size < _SHORT_BLOCK or size < _SHORT_SEGMENT * len(block.segments.parts)


def _repeat_often(blocks: Sequence[Run], size: int) -> bool:
    """Guess whether values repeat so often that (value, count) pairs would be smaller.

    If n rows hold each value r times, about 32(r - 1) values show twice among 8 sqrt(n) of them.
    The guess decides only when to sort, never a result.
    """
    parts, values = core.sample(blocks, 8 * math.isqrt(size))
    repeats = sort_rows(parts, values, None).distinct().amounts()
    return bool(np.count_nonzero(repeats > 1) > 64 or len(repeats) < len(values) / 2)


def _by_size(runs: Iterable[Run]) -> tuple[Run, ...]:
    """Merge runs of similar size, which leaves O(log) of them."""
    kept = [run for run in runs if len(run.values)]
    if len(kept) < 2:
        return tuple(kept)
    runs, kept = sorted(kept, key=lambda run: -len(run.values)), []
    for run in runs:
        kept.append(run)
        while (count := _due_for_merge(kept)) > 1:
            kept[-count:] = [merge_runs(kept[-count:])]
    return tuple(kept)


def _due_for_merge(runs: list[Run]) -> int:
    """How many of the last runs to merge now."""
    _, values, weights = runs[-1]
    # Long runs of distinct scores do not shrink when merged, so several are collected first.
    count = _PATIENCE if weights is None and len(values) >= _LONG_RUN else 2
    return count if len(runs) >= count and len(runs[-count].values) <= 2 * len(values) else 0


EMPTY = Tally()
