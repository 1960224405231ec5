"""The laws of merging, for the tasks whose `update` has arguments of its own."""

import pickle
import random

import numpy as np

import streameval as se


def fed(total, batches, **more):
    for arguments, keywords in batches:
        total.update(*arguments, **keywords, **more)
    return total


def same_figures(one, other):
    one, other = one.to_dict(), other.to_dict()
    assert one.keys() == other.keys()
    np.testing.assert_array_equal(list(one.values()), list(other.values()))


def check_merge_laws(make, batches, seed=0):
    """`make` gives an empty accumulator, and each batch is the arguments and keywords of a call."""
    shuffler, whole = random.Random(seed), fed(make(), batches)
    expected, saved = whole.compute(), whole.to_bytes()
    for shards in 1, 2, len(batches):
        shuffled = shuffler.sample(batches, len(batches))
        parts = [fed(make(), shuffled[first::shards]) for first in range(shards)]
        before = [part.to_bytes() for part in parts]
        for total in se.merge(before), sum(parts[::-1], make()):
            same_figures(total.compute(), expected)
            assert total.to_bytes() == saved and total == whole
        assert [part.to_bytes() for part in parts] == before
    for twin in pickle.loads(pickle.dumps(whole)), se.from_bytes(whole.to_bytes(compress=True)):
        assert twin.to_bytes() == saved
    same_figures(pickle.loads(pickle.dumps(expected)), expected)
    assert se.from_bytes(make().to_bytes()) == make() != whole

    stepped = make()
    for batch in batches[:3]:
        same_figures(stepped(*batch[0], **batch[1]), fed(make(), [batch]).compute())
    assert fed(stepped, batches[3:]) == whole
    same_figures(expected, whole.compute())
    if whole._store.intake.task.WRAPS:
        _check_wrappers(make, batches, expected)


def _check_wrappers(make, batches, expected):
    def wrappers():
        window = se.Window(se.Grouped(make()), span="3m", step="1m")
        return se.Grouped(make()), window

    def feed(numbered):
        grouped, window = wrappers()
        for at, batch in numbered:
            fed(grouped, [batch], group="ba"[at % 2])
            fed(window, [batch], group="ba"[at % 2], time=60 * (at % 3))
        return grouped, window

    numbered = list(enumerate(batches))
    halves = feed(numbered[:1:-1]), feed(numbered[:2])
    for whole, *parts in zip(feed(numbered), *halves, strict=True):
        assert se.merge(part.to_bytes() for part in parts).to_bytes() == whole.to_bytes()
        result = whole.compute()
        same_figures(result.pooled, expected)
        same_figures(result["a"], fed(make(), batches[1::2]).compute())
        assert "pooled" in str(result)
