"""The metrics of `Mean`. Their formulas are in `units/mean.py`."""

import math
from functools import partial

from streameval.metrics.record import Metric, Parameter

_of_values = partial(Metric, task="Mean", range=(-math.inf, math.inf), better=None)

METRICS = (
    _of_values(name="mean", meaning="The mean of the values, each counted by its weight."),
    _of_values(
        name="sum", meaning="The sum of the values, each times its weight.", in_averages=None
    ),
    _of_values(
        name="std",
        title="standard deviation",
        heading="std",
        meaning="The standard deviation of the values, taken as a whole population.",
    ),
    _of_values(name="min", meaning="The least value."),
    _of_values(name="max", meaning="The greatest value."),
    _of_values(
        name="perplexity",
        meaning="exp(mean), for values that are losses in nats.",
        range=(0, math.inf),
        better="lower",
    ),
    Metric(
        name="pass_at_{}",
        title="pass@{}",
        parameter=Parameter("k", 1, 2**63 - 1, whole=True),
        meaning="The chance that k of a group's values, which are 0 or 1, include a 1.",
        task="Mean",
    ),
)
