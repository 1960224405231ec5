"""Rows that got no prediction, in any task and under any wrappers."""

from typing import Any, TypeVar

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.state.counts import Extra, Outcome, encode
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.state import State

Acc = TypeVar("Acc", bound=Accumulator)

_OF_THE_TRUTH = [Extra.MISSED, Extra.WEIGHTED, Extra.FRACTIONAL, Extra.ROWS]


def as_missed(accumulator: Acc) -> Acc:
    """The same rows without their predictions: each positive is a false negative of its class."""
    store: Any = accumulator._settled()
    task, setup = store.intake.task, store.intake.setup
    if getattr(task, "per_row", False) or setup.confidence:
        raise InputError(
            "the metrics of whole rows and of confidence need a prediction in each row"
        )

    def translate(state: State) -> State:
        run = state.counts.merged().distinct()
        codes = run.values.astype(np.int64)
        rows, columns = np.divmod(codes, 1 << 32)
        positive = (rows >= 0) & (setup.exclusive | (columns >= Outcome.FN))
        codes[positive] = encode(Extra.MISSED, rows[positive])
        kept = positive | np.isin(rows, _OF_THE_TRUTH)
        counts = sort_rows(run.segments.column()[kept], codes[kept], run.amounts()[kept])
        return task.empty_state().with_counts(Tally(counts))  # type: ignore[no-any-return]

    return accumulator._with(store.translated(store.intake, translate))
