"""A state per step of time, of which only the newest are kept."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice

from sortedcontainers import SortedDict

from streameval.state.base import BaseState

_CHUNK = 32


@dataclass(slots=True)
class _StepChunk:
    """Up to `_CHUNK` aligned steps, oldest first. They never change, so their sum can be cached."""

    states: dict[int, BaseState]
    total: BaseState | None = None


class Timeline:
    """Sums over ranges of steps are cached, so that reads do not merge every step again.

    Only `add` changes the content. Call it on a `copy` that nobody else holds yet.
    """

    def __init__(self, empty: BaseState, capacity: int) -> None:
        self.empty, self.capacity, self._size = empty, capacity, 0
        self._chunks: SortedDict[int, _StepChunk] = SortedDict()
        self._view: tuple[range, BaseState] | None = None  # the last range read, kept up to date

    def copy(self) -> "Timeline":
        """A timeline that shares this one's chunks. O(chunks)."""
        twin = Timeline(self.empty, self.capacity)
        twin._chunks, twin._size, twin._view = self._chunks.copy(), self._size, self._view
        return twin

    def items(self) -> Iterator[tuple[int, BaseState]]:
        """Each step and its state, oldest first."""
        for chunk in self._chunks.values():
            yield from chunk.states.items()

    @property
    def newest(self) -> int:
        """The last step that has rows, or 0 if there are none."""
        return max(self._chunks.peekitem(-1)[1].states) if self._size else 0

    def keeps(self, step: int) -> bool:
        """Whether rows of this step would be kept. O(1)."""
        return self._size < self.capacity or step >= min(self._chunks.peekitem(0)[1].states)

    def add(self, states: Mapping[int, BaseState]) -> list[tuple[int, BaseState]]:
        """Add rows to these steps. Returns the steps that this pushes out, with their states."""
        if self.empty.DROPS_REPEATS:
            # This refuses rows that could not be read together with those of the other steps.
            self.empty.viewed([*(state for _, state in islice(self.items(), 1)), *states.values()])
        is_plain = not (self.empty.max_bytes or self.empty.DROPS_REPEATS)
        for number, steps in groupby(sorted(states), lambda step: step // _CHUNK):
            chunk = self._chunks.get(number)
            kept = dict(chunk.states) if chunk else {}
            self._size -= len(kept)
            for step in steps:
                state = states[step]
                is_as_kept = step not in kept and is_plain and not state.max_bytes
                kept[step] = state if is_as_kept else kept.get(step, self.empty) + state
            self._size += len(kept)
            self._chunks[number] = _StepChunk(dict(sorted(kept.items())))
        dropped = self._drop_oldest()
        if self._view:
            viewed, total = self._view
            added = [state for step, state in states.items() if step in viewed]
            # A sum of adaptive cells depends on its order, which earlier reads must not decide.
            is_stale = added and (self.empty.adaptive or self.empty.DROPS_REPEATS)
            if is_stale or any(step in viewed for step, _ in dropped):
                self._view = None
            elif added:
                self._view = viewed, total.joined(added)
        return dropped

    def _drop_oldest(self) -> list[tuple[int, BaseState]]:
        dropped: list[tuple[int, BaseState]] = []
        while (excess := self._size - self.capacity) > 0:
            number, chunk = self._chunks.popitem(0)
            items = list(chunk.states.items())
            if items[excess:]:
                self._chunks[number] = _StepChunk(dict(items[excess:]))
            dropped += items[:excess]
            self._size -= len(items[:excess])
        return dropped

    def total(self, steps: range) -> BaseState:
        """O(1) for the range of the last call, else O(_CHUNK + steps / _CHUNK) merges."""
        newest = self.newest
        if self.empty.adaptive and newest in steps[1:]:
            # Most rows go to the newest step. Without it, the cached sum outlasts them.
            older = self._cached_total(range(steps.start, newest))
            return older.joined(list(self._cover(range(newest, steps.stop))))
        return self._cached_total(steps)

    def _cached_total(self, steps: range) -> BaseState:
        view = self._view
        if not view or view[0] != steps:
            view = self._view = steps, self.empty.viewed(list(self._cover(steps)))
        return view[1]

    def trailing(self, length: int) -> Iterator[tuple[int, BaseState]]:
        """Each step, and the sum of the `length` steps that end with it. Amortised O(1) merges.

        The window is a queue made of two stacks, so that nothing need be subtracted.
        """
        newer: list[tuple[int, BaseState]] = []
        older: list[
            tuple[int, BaseState]
        ] = []  # newest first, each summed with those before it here
        of_newer = self.empty
        for step, state in self.items():
            while older and older[-1][0] <= step - length:
                older.pop()
            if newer and newer[0][0] <= step - length:
                total = self.empty
                for at, own in reversed(newer):
                    if at > step - length:
                        older.append((at, total := total.beside(own.sorted())))
                newer, of_newer = [], self.empty
            of_newer = of_newer.beside(state.sorted()) if newer else self.empty.viewed([state])
            newer.append((step, state))
            yield step, older[-1][1].beside(of_newer) if older else of_newer

    def _cover(self, steps: range) -> Iterator[BaseState]:
        for number in self._chunks.irange(steps[0] // _CHUNK, steps[-1] // _CHUNK):
            chunk = self._chunks[number]
            if number * _CHUNK in steps and (number + 1) * _CHUNK - 1 in steps:
                chunk.total = chunk.total or self.empty.viewed(list(chunk.states.values()))
                yield chunk.total
            else:
                yield from (state for step, state in chunk.states.items() if step in steps)
