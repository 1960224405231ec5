"""The compiled core: arrays in, arrays out. It words no message for users.

A function raises ValueError for arguments that the package never passes, and MemoryError.
A long call releases the GIL, may start threads that end before it does, and handles signals.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, IntEnum
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
# The fields of the named tuples in `streameval.state`.
Segments: TypeAlias = tuple[_Array, _Array]
Run: TypeAlias = tuple[Segments, _Array, _Array | None]
Table: TypeAlias = tuple[_Array, _Array, _Array, _Array]
Cells: TypeAlias = tuple[Segments, _Array, _Array, _Array, _Array, _Array]
# A vocabulary: its integers (None for 0, 1, 2, ...), its size, and the id of each name.
Known: TypeAlias = tuple[Lookup | None, int, Mapping[Any, int]]

IGNORED: int  # the id of a true label whose row is skipped
UNLIMITED: int  # as `most_bytes`, for a stage that takes one batch of any size
MOST_CUTS_AMONG_BLOCKS: int  # of one part, for `weight_above`
PROBABILITY_RANGE: tuple[float, float]  # scores outside it cannot be probabilities

# Rows

class Kind(Enum):
    """What a row holds."""

    BINARY = ...
    MULTILABEL = ...
    MULTICLASS = ...
    CONFUSION = ...
    SCORES = ...

class Refusal(IntEnum):
    """Why a stage took no rows. From `MASK` to `FUTURE_TIME`, its `positions` say where."""

    UNREADABLE = ...
    CLOSED = ...
    FULL = ...
    MASK = ...
    WEIGHT = ...
    TRUTH = ...
    OUTPUT = ...
    GROUP = ...
    TIME = ...
    FUTURE_TIME = ...
    OVERFLOW = ...

@final
class Lookup:
    """The ids of labels that are integers."""

    def add(self, labels: Sequence[object], first_id: int, /) -> bool:
        """Number a list of labels. Returns whether all are integers that it can hold."""

@final
class Ids:
    """In place of labels: the ids that Python has found for them."""

    def __init__(self, ids: _Array, /) -> None: ...

@final
class Rules:
    """What rows must be. Durations are microseconds, and `step` is 0 for rows with no time."""

    def __init__(
        self,
        kind: Kind,
        width: int,
        labels: Known,
        groups: Known | None,
        ignore: Sequence[int],
        ignored_classes: Sequence[int],
        step: int,
        max_future: int | None,
        keeps_rows: bool,
    ) -> None: ...

@final
class Batch:
    """Checked rows, which never change. Its columns are returned as flat copies."""

    def __len__(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @staticmethod
    def joined(batches: Sequence[Batch], /) -> Batch: ...
    def slice(self, begin: int, end: int, /) -> Batch: ...
    def compacted(self) -> Batch:
        """The same rows, copied if they would keep much more memory alive than they fill."""
    def by_step(self) -> list[tuple[int, Batch]]: ...
    def truth(self) -> _Array: ...
    def output(self) -> _Array: ...
    def weights(self) -> _Array | None: ...
    def groups(self) -> _Array | None: ...
    def steps(self) -> _Array: ...

def update_method(
    function: Callable[..., None], column_names: tuple[str, ...], defaults: dict[str, Any], /
) -> Any:
    """A method that adds its columns to `self._stage`, and runs `function` if that refuses.

    It also runs `function` for a call that has any other argument, unless that is the default.
    """

@final
class Stage:
    """Where checked rows wait. A new one is empty and closed."""

    def __len__(self) -> int: ...
    def opened(self, rules: Rules, most_bytes: int, most_weight: int, /) -> Stage:
        """Another stage with the same rows, which takes more within these limits."""
    def emptied(self) -> Stage: ...
    def close(self) -> None: ...
    def add(self, truth: object, output: object, /, *weights_mask_groups_times: object) -> int:
        """Take all the rows that count and return 0, or take none and return a `Refusal`.

        It reads arrays, tensors and scalars of numbers where they lie, and holds the GIL.
        """
    def add_arrays(self, *columns: object) -> int:
        """`add`, which a signal can interrupt. It must not be given tensors."""
    def add_step(self, *columns: object) -> Batch | None:
        """`add`, which returns the rows that it took, or None."""
    @property
    def rows(self) -> Batch: ...
    @property
    def last_batch(self) -> Batch: ...
    @property
    def positions(self) -> _Array:
        """The flat position of the refused value, or those of the unknown labels or groups."""
    @property
    def weight(self) -> int | float: ...
    @property
    def nbytes(self) -> int: ...

def ids_of(known: Known, integers: _Array, /) -> _Array:
    """The int32 id of each label. One that is not known gets the vocabulary's size, or more."""

def read_tensors_of(tensor_type: type, /) -> None: ...
def microseconds(seconds: _Array, /) -> _Array:
    """int64, with NaT's value for what is no time of the years 1 to 9999."""

def narrowest(scores: _Array, /) -> _Array:
    """The scores as float32, if that changes none of them."""

# Reducing rows to counts and scores

@final
class Reducer:
    """The settings that decide what rows are reduced to. Batches must have rows."""

    def __init__(
        self,
        kind: Kind,
        width: int,
        *,
        thresholds: Sequence[float] = ...,
        checks_range: Sequence[bool] = ...,
        top_k: Sequence[int] = ...,
        takes_softmax: bool = ...,
        confidence: bool = ...,
        per_row: bool = ...,
    ) -> None: ...
    def count(self, batch: Batch, /) -> Run: ...
    def table(self, batch: Batch, /) -> Table:
        """`table_of` its counts."""
    def split(self, batches: Sequence[Batch], /) -> list[tuple[Run, Run]]:
        """For each batch, its positives and its negatives as blocks."""

def table_of(counts: Run, /) -> Table: ...
def classes_of(table: Table, width: int, /) -> _Array: ...
def outcomes_of(
    table: Table, numbers: _Array | None, groups: int, width: int, exclusive: bool
) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """Per part: tp, fp, fn, tn, missed, and whether it is weighted, fractional and out of range.

    The parts are all classes of all groups, or those whose `numbers` are group * width + class.
    """

def weighted_means(
    values: _Array, weights: _Array, parts: int, starts: _Array | None, nan_is_zero: bool
) -> _Array:
    """For one row of `parts` values after another: its mean, or that of each range that starts.

    The weights are one row, or one for each. A NaN is left out, unless it is to count as zero.
    """

# Runs

def merge(runs: Sequence[Run], blocks: Sequence[Run], /) -> Run: ...
def sort_rows(parts: _Array | None, values: _Array, weights: _Array | None) -> Run: ...
def distinct(unweighted: Run, /) -> Run: ...
def packed(run: Run, /) -> Run:
    """With its weights written as repeats, if that takes no more memory."""

def read_segments(
    parts: _Array, sizes: _Array, low: _Array, high: _Array, limit: int, /
) -> Segments | None:
    """Of stored entries that each reach from `low` to `high`. None unless all is in order."""

def concatenate(blocks: Sequence[Run], /) -> Run: ...
def sample(blocks: Sequence[Run], wanted: int, /) -> tuple[_Array, _Array]:
    """The parts and the values of about so many entries."""

def stable_order(integers: _Array, /) -> _Array:
    """A stable argsort. O(size)."""

def weight_above(cuts: Run, runs: Sequence[Run], blocks: Sequence[Run], strict: bool, /) -> _Array:
    """For each cut, the weight of its part at or above it (above it, if `strict`)."""

def weight_above_again(
    cuts: Run, runs: Sequence[Run], blocks: Sequence[Run], known: Run, /
) -> _Array:
    """`weight_above`, given the answers for some of the cuts as the weights of `known`."""

def first_above(cuts: Run, run: Run, /) -> _Array:
    """For each cut, the index of the first value of its part that is above it."""

def sum_to_end(segments: Segments, weights: _Array, /) -> _Array:
    """For each entry, its weight plus that of the later entries of its segment."""

class Measure(Enum):
    """A function of a row's score."""

    PROBABILITY = ...
    LOG_LOSS = ...
    SQUARED_ERROR = ...

def terms_of(scores: _Array, measure: Measure, positive: bool, logits: bool, /) -> _Array: ...
def bins_of(scores: _Array, logits: bool, bins: int, /) -> _Array:
    """Of each score's probability. Bins are closed on the left, and the last on both sides."""

def sum_terms(
    blocks: Sequence[Run], parts: int, measure: Measure, positive: bool, logits: bool, bins: int, /
) -> tuple[_Array, _Array, _Array, _Array]:
    """Per part and bin, the sums of the terms and of the weights. Per part, the extreme scores."""

# Cells

def join_cells(
    pieces: Sequence[tuple[Any, ...]],
    positives: Run,
    negatives: Run,
    max_bytes: int,
    width: int,
    is_adaptive: bool,
    /,
) -> Cells:
    """The `width` parts of a group share `max_bytes`, or get any number of cells if that is 0."""

# Units

# Its starts (None for one entry per record), its floats or bytes, and how many make an entry.
_RecordColumn: TypeAlias = tuple[_Array | None, _Array, int]

def digests(records: int, columns: tuple[_RecordColumn, ...], /) -> tuple[_Array, _Array]:
    """Two int64 hashes of each record. A float32 hashes as the float64 of the same value."""

def take_records(column: _RecordColumn, indices: _Array, /) -> _Array: ...
def rank_queries(
    starts: _Array,
    grades: _Array,
    scores: _Array | None,
    missed_starts: _Array | None,
    missed: _Array | None,
    min_relevance: float,
    /,
) -> tuple[_Array, ...] | int:
    """The arrays of `RankedQueries` in units/ranks.hpp, or the position of a bad candidate."""

def exact_sums(
    starts: _Array, values: _Array, weights: _Array | None, power: int, /
) -> tuple[_Array, _Array, _Array]:
    """Per group, the sum of weight * value ** power: the arrays of `ExactSums` in moments.hpp."""

class Role(Enum):
    """What a tag's prefix says of its token."""

    OUTSIDE = ...
    BEGIN = ...
    INSIDE = ...
    END = ...
    SINGLE = ...

class Scheme(Enum):
    """The rules by which tags make spans."""

    LENIENT = ...
    IOB1 = ...
    IOB2 = ...
    IOE1 = ...
    IOE2 = ...
    IOBES = ...

def number_items(lists: list[Any], /) -> tuple[_Array, _Array, list[Any]] | None:
    """The start of each list, the place of each item among the distinct ones, and those.

    None unless all are lists.
    """

def count_spans(
    starts: _Array,
    truth: _Array,
    predicted: _Array,
    tags: Sequence[tuple[Role, int, int]],
    scheme: Scheme,
    /,
) -> tuple[_Array, ...] | int:
    """The arrays of `SpanCounts` in units/spans.hpp, or the position of a token with a bad tag."""

# Boxes

def join_reals(arrays: Sequence[object], width: int, /) -> tuple[_Array, _Array] | None:
    """The flat float64 values of arrays or tensors, and the row at which each of those starts.

    None if one cannot be read where it lies, or has another width.
    """

def join_integers(arrays: Sequence[object], width: int, /) -> tuple[_Array, _Array] | None:
    """The same as int64, with the least int64 in place of a number that is not whole."""

def match_boxes(
    truth: tuple[_Array, ...], detected: tuple[_Array, ...], thresholds: _Array, limit: int, /
) -> tuple[_Array, ...]:
    """The fields of `TrueBoxes` and `DetectedBoxes` to those of `Matches`, in `boxes/match.hpp`."""

def rank_detections(
    starts: _Array, labels: _Array, scores: _Array, outcomes: _Array, levels: int, /
) -> tuple[_Array, ...]:
    """The fields of `RankedDetections`, in `boxes/accumulate.hpp`."""

def accumulate_detections(
    images: _Array,
    ranks: _Array,
    outcomes: _Array,
    starts: _Array,
    times_drawn: _Array,
    true_boxes: _Array,
    draws: int,
    levels: int,
    area_range: int,
    limit: int,
    /,
) -> tuple[_Array, _Array]:
    """The flat AP and recall of each draw, class and threshold. See `DetectionQuery` there."""

# Quotients: universal functions that give float64, and NaN for 0/0 with no warning.

def ratio(numerator: Any, denominator: Any, /) -> Any: ...
def share(part: Any, rest: Any, /) -> Any: ...
def fbeta(tp: Any, fp: Any, fn: Any, beta: float, /) -> Any: ...

# For tests

def allow_avx2(allowed: bool, /) -> None: ...
def set_values_per_thread(values: int, /) -> int:
    """Set the values for which one more thread is started. Returns the earlier number."""
