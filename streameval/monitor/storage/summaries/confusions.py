"""The aggregate of a stream of classes: how many rows have each true and predicted class."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.records import CONFUSION, NO_CLASS, joined
from streameval.monitor.storage.summaries.bins import Bins
from streameval.state.counts import Extra, encode
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.state import State

FIELDS = ("weight", "predicted", "truth")


def _entries(places: Array, truths: Array, predicted: Array) -> tuple[Array, Array]:
    """A row with each distinct triple, and the index of each row's triple."""
    width = int(max(truths.max(initial=0), predicted.max(initial=0))) + 2
    codes = (places * width + truths + 1) * width + predicted
    if codes.max(initial=0) < 8 * len(codes):
        occupied = np.bincount(codes) > 0
        size, inverse = int(occupied.sum()), (occupied.cumsum() - 1)[codes]
    else:
        distinct, inverse = np.unique(codes, return_inverse=True)
        size = len(distinct)
    examples = np.empty(size, np.intp)
    examples[inverse] = np.arange(len(codes))
    return examples, inverse


def confusions_of(rows: Array, bins: Bins, truth: str = "truth") -> Array:
    """`truth` names the field of the true classes."""
    entries, places = bins.entries(rows, CONFUSION)
    examples, inverse = _entries(places, rows[truth], rows["predicted"])
    found = entries.take(places[examples])
    found["truth"], found["predicted"] = rows[truth][examples], rows["predicted"][examples]
    found["rows"] = np.bincount(inverse, minlength=len(found))
    found["weight"] = np.bincount(inverse, rows["weight"], len(found))
    return found


def relabelled_confusions(confusions: Array, changes: Array, bins: Bins) -> Array:
    """The result of `confusions_of`, after these `RELABELLED` changes to its rows."""
    gone = confusions_of(changes, bins, "old_truth")
    gone["rows"] *= -1
    gone["weight"] *= -1
    every = joined([confusions, confusions_of(changes, bins), gone], CONFUSION)
    places = np.unique(bins.codes(every, int(every["origin"].max()) + 1), return_inverse=True)[1]
    examples, inverse = _entries(places, every["truth"], every["predicted"])
    found = every.take(examples)
    found["rows"] = np.bincount(inverse, every["rows"])
    found["weight"] = np.bincount(inverse, every["weight"]).clip(min=0)
    return found.take(np.flatnonzero(found["rows"]))


def state_of(confusions: Array, groups: Array, *, weighted: bool = False) -> State:
    """The labelled rows, as `Grouped(Confusion(classes))` holds them. Each entry has a group."""
    amounts = confusions["weight" if weighted else "rows"]
    own = np.flatnonzero((confusions["truth"] != NO_CLASS) & (amounts > 0))
    codes = encode(confusions["truth"][own], confusions["predicted"][own].astype(np.int64))
    groups, amounts = groups[own].astype(np.int64), amounts[own]
    counts = Tally(sort_rows(groups, codes, amounts))
    # So that the library declines the intervals that take a weight for so many rows.
    for extra in (Extra.WEIGHTED, Extra.FRACTIONAL) if weighted else ():
        counts += Tally(sort_rows(groups, encode(extra, 0 * codes), confusions["rows"][own]))
    return State(1, counts=counts)
