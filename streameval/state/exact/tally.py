"""A multiset of (part, value) that grows cheaply: a few sorted runs, and blocks not yet sorted."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact import blocks as unsorted
from streameval.state.exact.run import EMPTY_RUN, Run, Split, merge_runs

# Fewer unsorted rows than this are not checked for repeats.
FEW_ROWS = 1 << 14
_LONG_RUN = 256
_PATIENCE = 8
_FEW_TALLIES = 3


class _Form(NamedTuple):
    runs: tuple[Run, ...] = ()
    blocks: tuple[Array, ...] = ()
    block_rows: int = 0
    rows_checked: int = 0


class Tally:
    """Its content never changes, so accumulators and results share it, across threads too.

    A read may sort or merge the content. The sorted form replaces the old by one assignment.
    """

    __slots__ = ("_form",)

    def __init__(self, *runs: Run) -> None:
        self._form = _Form(_by_size(runs))

    @classmethod
    def of_block(cls, block: Array) -> "Tally":
        """Takes the block over."""
        return cls._of(_Form((), (block,), len(block))) if block.size else EMPTY

    @classmethod
    def _of(cls, form: _Form) -> "Tally":
        tally = object.__new__(cls)
        tally._form = form
        return tally

    @classmethod
    def of_all(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Like `sum`, but many short runs are merged in one go, which costs as much as two."""
        if len(tallies) <= _FEW_TALLIES:
            return sum(tallies, EMPTY)
        pieces = [tally.pieces for tally in tallies]
        runs = [run for own, _ in pieces for run in own]
        short = merge_runs([run for run in runs if run.size < FEW_ROWS])
        runs = [short, *(run for run in runs if run.size >= FEW_ROWS)]
        blocks = reduce(unsorted.join_blocks, [own for _, own in pieces if own] or [()])
        return cls._of(_Form(_by_size(runs), blocks, sum(map(len, blocks))))

    def __bool__(self) -> bool:
        form = self._form
        return bool(form.runs or form.blocks)

    def __add__(self, other: "Tally") -> "Tally":
        """Amortised O(log) per value of the smaller, and O(1) for blocks."""
        mine, theirs = self._form, other._form
        if not (theirs.runs or theirs.blocks):
            return self
        total = other
        if mine.runs or mine.blocks:
            total = Tally._of(
                _Form(
                    _by_size(mine.runs + theirs.runs) if theirs.runs else mine.runs,
                    unsorted.join_blocks(mine.blocks, theirs.blocks),
                    mine.block_rows + theirs.block_rows,
                    max(mine.rows_checked, theirs.rows_checked),
                )
            )
        total._fold_repeats()
        return total

    def _fold_repeats(self) -> None:
        """Each time the blocks have doubled, sort them if that would shrink them."""
        form = self._form
        if form.block_rows >= max(FEW_ROWS, 2 * form.rows_checked):
            self._form = form._replace(rows_checked=form.block_rows)
            if unsorted.repeat_often(form.blocks, form.block_rows):
                self.runs()

    @property
    def pieces(self) -> tuple[tuple[Run, ...], tuple[Array, ...]]:
        """The runs and the blocks as they are now."""
        form = self._form
        return form.runs, form.blocks

    @property
    def nbytes(self) -> int:
        form = self._form
        return sum(run.nbytes for run in form.runs) + sum(block.nbytes for block in form.blocks)

    def runs(self) -> tuple[Run, ...]:
        """The content as a few sorted runs."""
        form = self._form
        if form.blocks:
            form = self._form = _Form(_by_size((*form.runs, *unsorted.sort_halves(form.blocks))))
        return form.runs

    def merged(self) -> Run:
        """The content as one sorted run."""
        runs, blocks = self.pieces
        if blocks or len(runs) > 1:
            runs = (*runs, unsorted.sort_blocks(blocks)) if blocks else runs
            runs = _by_size([merge_runs(runs)] if len(runs) > 1 else runs)
            self._form = _Form(runs)
        return runs[0] if runs else EMPTY_RUN

    def weight_above(self, cuts: Run, *, strict: bool = False) -> Array:
        """For each cut, the weight of its part at or above it (above it, if `strict`)."""
        total = None
        for run in self.runs() if cuts.size else ():
            above = run.weight_above(cuts, strict=strict)
            total = above if total is None else total + above
        return np.zeros(cuts.size, np.int64) if total is None else total

    def split_at(self, threshold: float) -> Split:
        """Of one part: the weight below the threshold, and that at or above it."""
        splits = [run.split_at(threshold) for run in self.runs()]
        return sum(below for below, _ in splits), sum(above for _, above in splits)

    def window(self, low: int, high: int) -> "Tally":
        """Parts `low` up to `high`, numbered from 0."""
        return Tally(self.merged().window(low, high))

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "Tally":
        """The same values under other parts. Parts that get one number are pooled."""
        runs = [run.with_parts(new_parts(run.segments.parts)) for run in self.runs()]
        parts = runs[0].segments.parts if len(runs) == 1 else None
        is_in_order = parts is not None and (parts[1:] > parts[:-1]).all()
        return Tally(runs[0] if is_in_order else merge_runs(runs))

    def pooled(self, width: int, *, as_floats: bool) -> "Tally":
        """The `width` parts of each group as one. Weights kept `as_floats` cannot overflow."""
        form = self._form
        runs = [run.with_parts(run.segments.parts // width) for run in form.runs]
        if as_floats:
            runs = [run._replace(weights=run.amounts().real.astype(np.float64)) for run in runs]
        blocks = tuple(block.reshape(-1, 1) for block in form.blocks)
        rows = sum(map(len, blocks))
        return Tally._of(_Form(_by_size([merge_runs(runs)]), blocks, rows, rows))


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
    last = runs[-1]
    # Long runs of distinct scores do not shrink when merged, so several are collected first.
    count = _PATIENCE if last.weights is None and last.size >= _LONG_RUN else 2
    return count if len(runs) >= count and runs[-count].size <= 2 * last.size else 0


EMPTY = Tally()
