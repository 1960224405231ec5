"""Each ground on which rows cannot support some figures, with its reason and the figures it spares.

A part's doubts are the bits of one integer, so that those of many parts are one array.
"""

from enum import Enum, IntFlag, auto
from functools import cache

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.keys import Key
from streameval.monitor.queries.figures import Column, Columns


class Claim(Enum):
    """The figures, in groups that stand or fall together."""

    COUNT = auto()  # how many rows have a label
    FIRED_COUNTS = auto()  # tp and fp
    OTHER_COUNTS = auto()
    PRECISION = auto()
    RATES = auto()  # the others that follow from counts: they need both sides of the threshold
    SCORES = auto()

    @classmethod
    def of(cls, key: Key) -> "Claim":
        metric = key.metric
        if metric.of_part and metric.of_part.reads_scores:
            return cls.SCORES
        other = cls.OTHER_COUNTS if metric.is_amount else cls.RATES
        return _CLAIMS.get(metric.name, other)


_CLAIMS = {
    "count": Claim.COUNT,
    "tp": Claim.FIRED_COUNTS,
    "fp": Claim.FIRED_COUNTS,
    "precision": Claim.PRECISION,
}


class Doubt(IntFlag):
    """Where several apply to a figure, the first gives the reason."""

    FIRINGS = auto()
    VERDICTS = auto()
    UNDECIDED = auto()
    OUTDATED = auto()
    NOT_DUE = auto()
    ALL_FIRED = auto()
    UNMATCHED = auto()
    ONLY_POSITIVES = auto()
    SHADOW_ALARMS = auto()
    SHADOW_REST = auto()
    LOST_LABELS = auto()
    UNEVEN = auto()
    LATE_MISSES = auto()
    NO_SAMPLE_OF_FIRED = auto()
    NO_SAMPLE_OF_REST = auto()
    ONLY_CORRECTIONS = auto()
    UNEVEN_CLASSES = auto()
    NO_SAMPLE_OF_CLASS = auto()
    SCORES_NOT_KEPT = auto()
    SCORES_MIXED = auto()


_COUNT = {Claim.COUNT}
_OF_FIRED = {Claim.COUNT, Claim.FIRED_COUNTS, Claim.PRECISION}
# Counts are of the rows that have a label, so missing labels do not make them untrue.
_COUNTS = {Claim.COUNT, Claim.FIRED_COUNTS, Claim.OTHER_COUNTS}
_AS_FIRED = set(Claim) - {Claim.SCORES}

# For each doubt: its reason, and the claims that still stand.
_EFFECTS: dict[Doubt, tuple[str, set[Claim]]] = {
    Doubt.FIRINGS: (
        "the stream holds only firings, with no scores and no rows that did not fire",
        _OF_FIRED,
    ),
    Doubt.VERDICTS: ("only alarms that fired are judged, so what was missed is unknown", _OF_FIRED),
    Doubt.UNDECIDED: (
        "some scores lie outside [0, 1] and came while no threshold was set, so which rows fire "
        "is unknown. Set the stream's threshold (0 for logits), or ask with threshold=",
        {Claim.COUNT, Claim.SCORES},
    ),
    Doubt.OUTDATED: (
        "some rows were folded before an incident of their time changed, so only the incident "
        "figures are current. Ask for another time. Without a horizon, rows follow every change",
        _COUNT,
    ),
    Doubt.NOT_DUE: (
        "these rows are newer than labelled_to, so their labels are not due by the stream's "
        "label_delay",
        _COUNTS,
    ),
    Doubt.ALL_FIRED: (
        "every row of this stream fired, so what was missed is unknown. Send the rows that did not "
        'fire too, or send the alarms to a stream with signal = "firings"',
        _OF_FIRED,
    ),
    Doubt.UNMATCHED: (
        "hardly any label has found its row, so rows without one cannot be called negative. "
        "Check that labels and predictions have the same ids",
        _COUNT,
    ),
    Doubt.ONLY_POSITIVES: (
        "many rows have no label, and hardly any label is negative. If only positives get labels, "
        'set unlabelled = "negative" and label_delay; if negatives only come later, label_delay',
        _COUNTS,
    ),
    Doubt.SHADOW_ALARMS: (
        "alarms that only this version raised lack labels more often than those that others "
        "raised too, which flatters the shadow. Label the shadow's own alarms as well",
        _COUNT,
    ),
    Doubt.SHADOW_REST: (
        "the labels follow the alarms of the live version, so they cannot stand for a shadow's "
        'rows. Label all rows, or a sample with unlabelled = "sampled", and use compare',
        _OF_FIRED,
    ),
    Doubt.LOST_LABELS: (
        "rows passed the horizon without a label and many labels have found no row, so the labels "
        "that came late are missing. Set a longer horizon, and a label_delay",
        _COUNTS | _OF_FIRED,
    ),
    Doubt.UNEVEN: (
        "rows that fired and rows that did not are labelled in different shares. If some labels "
        'come later, set label_delay; if each side is sampled, unlabelled = "sampled"; if only '
        'positives get labels, unlabelled = "negative"; if only alarms do, use truth = "verdicts"',
        _COUNTS | _OF_FIRED,
    ),
    Doubt.LATE_MISSES: (
        "misses get their labels later than other rows do, so the newest are still absent. Set "
        "label_delay to the time that they take",
        _COUNTS | _OF_FIRED,
    ),
    Doubt.NO_SAMPLE_OF_FIRED: ("no row that fired has a label: label a sample of them", _COUNT),
    Doubt.NO_SAMPLE_OF_REST: (
        "no row that did not fire has a label: label a sample of them",
        _OF_FIRED,
    ),
    Doubt.ONLY_CORRECTIONS: (
        "many rows have no label, and hardly any label agrees with its prediction. If only "
        "mistakes get labels, send the others their predicted class as a label once they are "
        "settled; if those only come later, set label_delay",
        _COUNTS,
    ),
    Doubt.UNEVEN_CLASSES: (
        "the predicted classes are labelled in different shares. If some labels come later, set "
        'label_delay; if each predicted class is sampled, unlabelled = "sampled"',
        _COUNTS | _OF_FIRED,
    ),
    Doubt.NO_SAMPLE_OF_CLASS: (
        "some class was predicted, and none of those rows has a label: label a sample of each",
        _OF_FIRED,
    ),
    Doubt.SCORES_NOT_KEPT: (
        "some rows were folded under another value of unlabelled, so their scores do not match "
        "their labels. Ask for a later time",
        _AS_FIRED,
    ),
    Doubt.SCORES_MIXED: (
        "some rows that fired score below some that did not, so the two samples cannot be told "
        "apart by score. Ask for a time or a version that has one threshold",
        _AS_FIRED,
    ),
}


def reason_of(doubt: Doubt) -> str:
    return _EFFECTS[doubt][0]


@cache
def against(claim: Claim) -> int:
    """The doubts under which this claim falls."""
    return sum(doubt for doubt, (_, spared) in _EFFECTS.items() if claim not in spared)


@cache
def why_not(claim: Claim, doubts: int) -> str | None:
    """The reason, if a part with these doubts cannot make this claim."""
    return next((reason_of(one) for one in Doubt if one & doubts & against(claim)), None)


def where(flags: Array | bool, doubt: Doubt) -> Array:
    return np.where(flags, int(doubt), 0)


def withheld(columns: Columns, claim: Claim, doubts: Array) -> Columns:
    """The columns, undefined in each part whose doubts are against this claim."""
    falls = (doubts & against(claim)) != 0
    if not falls.any():
        return columns

    def masked(column: Column) -> Column:
        values = np.where(falls, np.nan, column.values.T).T
        return Column(values, lambda part: why_not(claim, int(doubts[part])) or column.reason(part))

    return {key: masked(column) for key, column in columns.items()}
