"""Results which suggest that a table's columns do not mean what they were taken to mean."""

import math

from streameval.errors import warn
from streameval.formatting import spell
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.groups import GroupedResult


def hint_if_reversed(result: Result) -> None:
    """Warn if the ranking is far worse than chance, by a margin that few rows do not explain."""
    whole = result.pooled if isinstance(result, GroupedResult) else result
    if not isinstance(whole, BinaryResult) or whole.data.parts.missed.any():
        return
    positives, negatives = whole.counts.positives, whole.counts.negatives
    if positives and negatives:
        # The standard error of a random ranking's AUC, as in the Mann-Whitney test.
        error = math.sqrt((positives + negatives + 1) / 12 / positives / negatives)
        if (auc := whole.roc_auc_bounds[1]) < 0.5 - max(0.1, 1.5 * error):
            warn(
                f"the ranking is far worse than chance (ROC AUC {spell.rate(auc)}). If the scores "
                "are for the other label, name it with --positive; or they may be reversed"
            )
