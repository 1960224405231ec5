"""What a user is told of a value whose bounds are far apart."""

import math

import numpy as np

from streameval.errors import Unsupported, warn, warn_if_unsupported
from streameval.inputs.arrays import Array
from streameval.metrics.counts import WIDEST_BOUNDS, are_too_wide
from streameval.metrics.keys import Key
from streameval.state.bounded.cells import Cells

# Bounds narrow about as fast as the budget grows. The margin allows for those that are slower.
_MARGIN = 2


def _advice(cells: Cells, width: float, wanted: float) -> str:
    """The budget at which bounds that are `width` apart should come within `wanted`."""
    power = math.ceil(math.log2(max(cells.max_bytes, 1024) * _MARGIN * min(width, 2) / wanted))
    unit = min(power // 10, 3)
    size = f"{2 ** (power - 10 * unit)}{' KMG'[unit]}iB"
    kind = "" if cells.is_adaptive else ", and with adaptive cells"
    return f'feed the rows again with max_bytes="{size}" (--max-bytes {size}){kind}'


def reason(cells: Cells, found: Array, index: int) -> Unsupported | None:
    """Why one of these values is undefined, if that is for the width of its bounds."""
    if not are_too_wide(found)[index]:
        return None
    advice = _advice(cells, found[1, index] - found[0, index], WIDEST_BOUNDS)
    return Unsupported(
        f"the value is only known to lie between bounds over {WIDEST_BOUNDS} apart: {advice}"
    )


def warn_of_widest(cells: Cells, key: Key, found: Array) -> None:
    """Of these rows of bounds, if they make a value undefined or imprecise."""
    with np.errstate(invalid="ignore"):  # both bounds of a loss may be infinite
        index = int(np.nan_to_num(found[1] - found[0]).argmax())
    low, high = found[:2, index].tolist()
    if too_wide := reason(cells, found, index):
        warn_if_unsupported(too_wide)
    elif high - low > key.metric.widest:
        plain = key.but(average=None, part=None)
        which = f" ({key})" if key != plain else ""
        value = "the midpoint" if len(found) == 2 else "an estimate"
        advice = _advice(cells, high - low, key.metric.widest)
        warn(
            f"{plain.title} is only known to lie between about {low:.4f} and {high:.4f}{which}, "
            f"and this is {value}. To narrow it, {advice}"
        )
