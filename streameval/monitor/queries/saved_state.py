"""The labelled rows of a period, in the format in which the library saves a `Binary`."""

from http import HTTPStatus

import numpy as np

from streameval.accumulators.tasks.binary import Binary
from streameval.inputs.numbers import is_out_of_range
from streameval.metrics.counts import Counts
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.queries.evaluation import WholePeriod
from streameval.monitor.queries.labels.doubts import Claim
from streameval.monitor.queries.period import Period
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, encode
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.saving import archive, encoding
from streameval.state.state import State

_SAMPLED = 'its rows would not be scaled up, as unlabelled = "sampled" needs: ask for metrics'


def saved_state(period: Period, threshold: float | None) -> bytes:
    settings = period.stream.settings
    evaluation = WholePeriod(period)
    reason = _SAMPLED if settings.unlabelled == "sampled" else evaluation.why_not(Claim.SCORES)
    if reason:
        raise HttpRefusal(HTTPStatus.CONFLICT, f"a state would give wrong figures, since {reason}")
    is_default = threshold is None and not settings.threshold_is_set
    threshold = settings.threshold if threshold is None else threshold
    point = evaluation.result.at_threshold(threshold)
    if not point.exact:
        raise HttpRefusal(
            HTTPStatus.CONFLICT,
            f"the counts at {threshold!r} are not known, since it falls among scores that share a "
            f"cell. The nearest below at which they are is threshold={point.threshold!r}",
        )
    cells = evaluation.cells
    exact = evaluation.labelled.max_bytes is None and np.array_equal(cells.low, cells.high)
    budget = None if exact else settings.max_bytes
    scores = ExactScores.of_cells(cells) if exact else cells
    state = State(1, budget, _tally(point.counts, cells, threshold), scores, not exact)
    state = state.emptied() + state  # the cells of many rollups may pass the budget
    # The header is that of any `Binary` with these settings that has met the same labels.
    alike = Binary(
        threshold=None if is_default else threshold, max_bytes=budget, adaptive=not exact
    )
    if point.counts.negatives:
        alike.update(0, 0.0)
    return archive.pack(archive.unpack(alike.to_bytes())[0], encoding.to_arrays(state))


def _tally(counts: Counts, cells: Cells, threshold: float) -> Tally:
    outcomes = np.array([counts.tn, counts.fp, counts.fn, counts.tp])
    codes = encode(0, np.arange(len(outcomes)))
    if threshold == 0.5:  # at the default, a `Binary` counts the scores that may be logits
        outside = is_out_of_range(cells.low) | is_out_of_range(cells.high)
        outcomes = np.append(outcomes, (cells.positives + cells.negatives)[outside].sum())
        codes = np.append(codes, encode(Extra.OUT_OF_RANGE, 0))
    return Tally(sort_rows(None, codes[outcomes > 0], outcomes[outcomes > 0]))
