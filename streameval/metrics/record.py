"""What the catalogue records about a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Setup
from streameval.metrics.parts import Parts

# It takes `Parts` (or for a whole dataset, `Datasets`), and then the key's parameter if any.
Compute: TypeAlias = Callable[..., Array]
ComputePair: TypeAlias = Callable[..., tuple[Array, Array]]


class Need(NamedTuple):
    """A condition for a value to be defined, and the reason that is given where it fails."""

    holds: Callable[..., Any]
    reason: str


ROWS = Need(lambda parts: parts.counts.total > 0, "there are no rows")
POSITIVES = Need(lambda parts: parts.counts.positives > 0, "there are no positives")
NEGATIVES = Need(lambda parts: parts.counts.negatives > 0, "there are no negatives")
FLAGGED = Need(lambda parts: parts.counts.flagged > 0, "there are no predicted positives")


class Tasks(NamedTuple):
    """The tasks whose `Setup` has some facts, and what a message calls them."""

    include: Callable[[Setup], bool]
    names: str


ANY_CLASSES = Tasks(lambda setup: not setup.is_binary, "Confusion or Multiclass or Multilabel")
EXCLUSIVE = Tasks(lambda setup: setup.exclusive, "Confusion or Multiclass")
EXCLUSIVE_SCORED = Tasks(lambda setup: setup.exclusive and setup.has_scores, "Multiclass")
OVERLAPPING = Tasks(lambda setup: setup.overlapping, "Multilabel")


def otherwise(reason: str) -> Need:
    """The last of a formula's `limits`: the reason for any NaN that nothing else explains."""
    return Need(lambda *_: False, reason)


class Draws(Enum):
    """What the bootstrap must draw to give a metric's interval."""

    COUNTS = auto()
    MATRIX = auto()  # the counts, and which class was mistaken for which
    RANKING = auto()
    ROW_VALUES = auto()  # the metric is the mean of a value that each row has
    UNITS = auto()  # whole queries, sentences or images
    NORMAL = auto()  # no rows: the mean of many is normal, and the state knows its spread


# Each method that a dataclass generates is compiled at import, so those that nothing uses are off.
@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """How a metric is computed for all parts, or all datasets, at once."""

    values: Compute
    interval: Draws | str  # or the reason why it has none
    # A value is NaN where one of `needs` fails, and an average then leaves that part out.
    needs: tuple[Need, ...] = ()
    # Any other NaN is explained by one of `limits`.
    limits: tuple[Need, ...] = ()
    reads_scores: bool = False
    reads_ties: bool = False  # it tells the negatives that tie with a cut from those above it
    # Rows of lower and upper bounds, in place of `values` where the scores are cells.
    bounds: Compute | None = None
    # The successes and failures, if it is a share of rows and so has Wilson's interval.
    share: ComputePair | None = None
    # If it is a rising function of a share: that share's successes and failures, and the function.
    rises_with: tuple[ComputePair, Compute] | None = None
    # For a mean over the rows of one dataset: the values that rows have, and their weights.
    rows: ComputePair | None = None
    # The index of the cut at which it is read, if it is the rate at an operating point.
    point: Compute | None = None

    @property
    def spoils(self) -> bool:
        """Whether a part that fails a limit makes averages NaN: to leave it out would flatter."""
        return self.reads_scores and bool(self.limits)


class Shown(IntEnum):
    """Where a metric appears without being asked for. Each level includes those below."""

    ON_REQUEST = 0
    STANDARD = 1  # in the `to_dict()` of a binary result
    AVERAGED = 2  # in that of a result with classes, and in the table of its parts
    HEADLINE = 3  # in tables that have room for only a few


class Guess(Enum):
    """How a model that cannot tell rows apart predicts. A metric's baseline is what it gets."""

    AT_RANDOM = auto()  # each answer as often as the real model gives it
    CONSTANT = auto()  # or the same answer for every row, where that does better


class Parameter(NamedTuple):
    """The number in a key such as `top_5_accuracy`."""

    symbol: str
    low: float
    high: float
    whole: bool = False


def positives(counts: Counts) -> Any:
    return counts.positives


def rarer_side(counts: Counts) -> Any:
    return np.minimum(counts.positives, counts.negatives)


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """One record of the catalogue. `{}` in its name and titles stands for the parameter."""

    name: str
    meaning: str
    title: str = ""  # by default the name, with spaces
    heading: str = ""  # for the top of a column; by default the title
    parameter: Parameter | None = None
    of_part: Formula | None = None  # for one binary problem
    of_whole: Formula | None = None  # for all classes together, in the `whole_tasks`
    whole_tasks: Tasks = EXCLUSIVE
    task: str = ""  # for one with neither formula: the task whose `UnitSetup` has its formula
    of_top_ranks: bool = False  # it judges the top of one query's list, which a class is not
    # How a macro or weighted average over classes treats a part in which it is undefined.
    # Over groups, such a part is always left out. With "all", the value is a flag that all share.
    in_averages: Literal["left out", "zero", "all"] | None = "left out"
    setting: Literal["per_row"] | None = None  # one that the task must have been made with
    micro_is_accuracy: bool = False  # if classes are exclusive, its micro average is the accuracy
    range: tuple[float, float] = (0, 1)
    better: Literal["higher", "lower"] | None = "higher"
    chance: Callable[[Parts], Array] | None = None  # what a random ranking gets
    # For the baseline of a metric of counts. One that reads scores gets equal scores instead.
    guess: Guess | None = Guess.AT_RANDOM
    guessed: Compute | None = None  # the baseline of `of_whole`, if counts alone cannot give it
    # How many rows decide its value, such as the positives for recall. None means all rows.
    cases: Callable[[Counts], Any] | None = rarer_side
    # What the metric is worth on cases that the model gets wrong by ranking them at random: 0.5
    # for ROC AUC. The interval of a perfect score on few cases reaches down toward this value.
    misplaced: float = 0
    # False if the same model gets the same value whatever the share of positives is.
    depends_on_share: bool = True
    needs_true_negatives: bool = False  # in a part; spans and boxes have none to count
    widest: float = 0.01  # reading it warns if its bounds are further apart
    unit: Literal["rate", "amount", "score"] = "rate"  # an amount is a weight of rows
    shown: Shown = Shown.ON_REQUEST

    @property
    def is_amount(self) -> bool:
        return self.unit == "amount"
