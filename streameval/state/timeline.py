"""A state per step of time, of which only the newest are kept."""

from typing import Self

from sortedcontainers import SortedDict

from streameval.state.state import State

_CHUNK = 32


class Timeline:
    """Sums over ranges of steps are cached, so that reads do not merge every step again."""

    def __init__(self, empty: State, capacity: int) -> None:
        self.empty, self._capacity = empty, capacity
        self.steps: SortedDict[int, State] = SortedDict()
        self._chunks: dict[int, State] = {}  # sums of _CHUNK aligned steps
        self._view: tuple[range, State] | None = None  # the last range read, kept up to date

    def copy(self) -> Self:
        twin = type(self)(self.empty, self._capacity)
        twin.steps, twin._chunks, twin._view = self.steps.copy(), dict(self._chunks), self._view
        return twin

    def keeps(self, step: int) -> bool:
        """Whether rows of this step would be kept. O(1)."""
        return len(self.steps) < self._capacity or step >= self.steps.peekitem(0)[0]

    def add(self, step: int, state: State) -> list[tuple[int, State]]:
        """Returns the step that this pushes out, if any, with its state."""
        self.steps[step] = self.steps.get(step, self.empty) + state
        self._chunks.pop(step // _CHUNK, None)
        if self._view and step in self._view[0]:
            self._view = self._view[0], self._view[1] + state
        if len(self.steps) <= self._capacity:
            return []
        oldest, dropped = self.steps.popitem(0)
        self._chunks.pop(oldest // _CHUNK, None)
        if self._view and oldest in self._view[0]:
            self._view = None
        return [(oldest, dropped)]

    def total(self, steps: range) -> State:
        """O(1) for the range of the last call, and otherwise O(_CHUNK + steps / _CHUNK) merges."""
        if not self._view or self._view[0] != steps:
            self._view = steps, self.empty.joined(self._cover(steps))
        return self._view[1]

    def _cover(self, steps: range) -> list[State]:
        pieces, start = [], steps.start
        while (step := next(self.steps.irange(start, steps.stop - 1), None)) is not None:
            chunk = step // _CHUNK
            span = range(chunk * _CHUNK, (chunk + 1) * _CHUNK)
            if span.start < steps.start or span.stop > steps.stop:
                pieces += self._states(range(step, min(span.stop, steps.stop)))
            else:
                if chunk not in self._chunks:
                    self._chunks[chunk] = self.empty.joined(self._states(span))
                pieces.append(self._chunks[chunk])
            start = span.stop
        return pieces

    def _states(self, steps: range) -> list[State]:
        return [self.steps[step] for step in self.steps.irange(steps.start, steps.stop - 1)]
