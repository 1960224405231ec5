"""What the rows show to be no ground for some figures. Those are NaN, and the others stand.

The findings hold for all parts and groups of a result, since one model scored them all.
"""

from collections.abc import Sequence

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.metrics.parts import BASES, Findings, Parts
from streameval.state.sides import Side

_FEWEST_TO_SUSPECT = 20
# With a class among these, 255 is one of many classes and no mark of padding.
_JUST_BELOW_255 = 200

NO_PROBABILITIES = Unsupported(
    "some scores lie outside [0, 1], so they are not probabilities. If they are logits, pass "
    "from_logits=True (--from-logits, also to the commands that read a saved state)"
)
AT_NO_THRESHOLD: Findings = {
    "predictions": Unsupported(
        "no threshold was given, and some scores lie outside [0, 1]. If they are logits, pass "
        "from_logits=True (--from-logits); if not, pass a threshold (--threshold)"
    ),
    "probabilities": NO_PROBABILITIES,
}
OF_UNKNOWN_SCALE: Findings = {
    "ranking": Unsupported(
        "some scores lie outside [0, 1], and logits rank otherwise than plain scores. Feed the "
        "rows with from_logits=True (--from-logits) or from_logits=False (--no-from-logits)"
    ),
    "probabilities": NO_PROBABILITIES,
}
WITHOUT_TOP_K_BY_CLASS: Findings = {
    "predictions": Unsupported(
        "some rows were saved by a release that did not count the top k by class. Feed them again"
    )
}
_NO_LOGITS = Unsupported(
    "all the logits lie within [0, 1], as probabilities do. If they are probabilities, leave "
    "from_logits out (--from-logits); if not, also pass threshold=0 (--threshold 0)"
)


def of_all_figures(reason: Unsupported) -> Findings:
    return dict.fromkeys(BASES, reason)


def without_true_negatives(things: str) -> Findings:
    """For a task that looks for `things` among places that nobody counts, such as spans."""
    reason = f"{things} have no true negatives to count. Read precision, recall or F1"
    return {"true negatives": Unsupported(reason)}


def lacks_true_negatives(findings: Findings) -> bool:
    """Whether that is all that is wrong, so that the figures which need them are not even shown."""
    return "true negatives" in findings and "predictions" not in findings


def of_declared_logits(parts: Parts) -> Findings:
    """Probabilities that were declared as logits flag every row, so only then are scores read."""
    counts = parts.counts
    if np.count_nonzero(counts.tn) or counts.fp.sum() < _FEWEST_TO_SUSPECT or not parts.load_scores:
        return {}
    sides = [Side.of(parts.scores, positive) for positive in (True, False)]
    low = min(side.low.min(initial=1) for side in sides)
    high = max(side.high.max(initial=0) for side in sides)
    # The logits of an untrained model may lie in a narrow band within [0, 1]. Probabilities spread
    # over that range or, if positives are rare, crowd against 0.
    if low >= 0 and high <= 1 and (high - low > 0.5 or low < high / 20):
        return {"predictions": _NO_LOGITS, "probabilities": _NO_LOGITS}
    return {}


def of_found_classes(names: Sequence[Label], classes: Array, parts: Parts) -> Findings:
    """A usual mark of padding that is never predicted. `classes` has the class of each part."""
    for mark in -100, "-100", 255:
        if mark not in names:
            continue
        own = parts.counts.take(np.flatnonzero(classes == names.index(mark)))
        is_among_many = mark == 255 and any(
            not isinstance(name, str) and name >= _JUST_BELOW_255 and name != mark for name in names
        )
        if own.positives.any() and not own.flagged.any() and not is_among_many:
            reason = (
                f"the true label {describe(mark)} is never predicted. If it marks padding, pass "
                f"ignore={mark} (--ignore); if it is a class, declare classes (--classes)"
            )
            return of_all_figures(Unsupported(reason))
    return {}
