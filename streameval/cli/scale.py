"""The threshold and the scale at which counted rows are read."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.nested import innermost, intake_of
from streameval.cli.options import Flag, switch


@dataclass(frozen=True)
class ScaleOptions:
    """For counted rows, in place of the settings that they were counted with."""

    threshold: Annotated[
        list[float] | None,
        Flag("Task", "T", "The lowest positive score (default: as saved). Repeat for each label."),
    ] = None
    from_logits: Annotated[
        bool, switch("Task", "The scores are logits. A threshold of 0.5 becomes 0.")
    ] = False

    def apply(self, total: Accumulator) -> Accumulator:
        task, given = innermost(total), self.threshold or []
        is_declared = isinstance(task, Binary | Multiclass | Multilabel) and task.from_logits
        declares = self.from_logits and not is_declared
        is_counted = given == np.ravel(getattr(task, "threshold", [])).tolist()
        if not declares and not given:
            return total
        if not declares and is_counted and not intake_of(total).setup.assumes_threshold:
            return total
        return rescaled(total, given[0] if len(given) == 1 else given or None, declares)
