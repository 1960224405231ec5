"""What the iterators of torch's loaders show of where the updates of a loop come from."""

import gc
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch.utils.data import dataloader


class Progress(NamedTuple):
    """What has happened since the update before."""

    skipped: int = 0  # the batches that the loader gave, and that no update had
    has_restarted: bool = False
    is_of_another: bool = False  # the loader stood still, and another went on


class IteratorWatch:
    """A loop keeps its iterator where no other code can name it, so it is sought among all objects.

    That takes some tens of milliseconds, and happens about once for each pass.
    """

    def __init__(self) -> None:
        self._given: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # batches, by iterator
        self._has_seen_own = False
        self._updates = self._until_search = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return IteratorWatch, ()

    def restart(self) -> None:
        """A loop that resets at every step must not search at every step."""
        if self._updates > 1:
            self._until_search = 0
        self._updates = 0

    def progress(self, loader: Any) -> Progress:
        """Call it once for each update."""
        self._updates += 1
        steps = self._steps(list(self._given))
        own = [step for one, step in steps.items() if _is_of(one, loader)]
        is_of_another = bool(steps) and not own and self._updates > 1
        if not own and not self._until_search:
            self._until_search = len(loader)
            found = self._steps([one for one in _iterators() if one not in self._given])
            if any(_is_of(one, loader) for one in found):
                own, is_of_another = [-1], False
        self._until_search = 0 if own else max(0, self._until_search - 1)
        has_restarted = self._has_seen_own and min(own, default=0) < 0
        self._has_seen_own |= bool(own)
        return Progress(max(0, min(own, default=0) - 1), has_restarted, is_of_another)

    def _steps(self, iterators: list[Any]) -> dict[Any, int]:
        """How many batches each has given since it was last asked, if any."""
        steps = {one: _batches_given(one) - self._given.get(one, 0) for one in iterators}
        self._given.update({one: _batches_given(one) for one in iterators})
        return {one: step for one, step in steps.items() if step}


def _iterators() -> list[Any]:
    """torch has no public name for them. If it changes these, none is found."""
    names = "_SingleProcessDataLoaderIter", "_MultiProcessingDataLoaderIter"
    kinds = [vars(dataloader)[name] for name in names if name in vars(dataloader)]
    return [one for one in gc.get_referrers(*kinds) if type(one) in kinds]


def _batches_given(iterator: Any) -> int:
    return getattr(iterator, "_num_yielded", 0)


def _is_of(iterator: Any, loader: Any) -> bool:
    sampler = getattr(iterator, "_index_sampler", None)
    return sampler is loader.sampler or (sampler is not None and sampler is loader.batch_sampler)
