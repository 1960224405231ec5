"""The bootstrap of the tasks that keep a record of each query, sentence or image."""

from typing import NamedTuple

import numpy as np

from streameval import phrases
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.keys import Key
from streameval.metrics.record import Draws
from streameval.metrics.units.base import Bundles, Sample
from streameval.metrics.values import Estimate
from streameval.state.segments import changes
from streameval.uncertainty import corrections
from streameval.uncertainty.plan import (
    FEW_CASES,
    WEIGHTED,
    Declined,
    Interval,
    NeedsGroups,
    Plan,
    normal_quantile,
    wilson,
)
from streameval.uncertainty.resamplers import MOST_BUNDLES, draw_bundles, require_enough


class Resampled(NamedTuple):
    """Each draw's value minus the sample's, and how many independent cases that rests on."""

    errors: Array
    cases: float


def resample(estimate: Estimate, plan: Plan) -> Resampled:
    """Draws whole groups if the estimate has any, and otherwise units."""
    data, key, load_groups = estimate
    if isinstance(draws := values.formula_of(data.setup, key).interval, str):
        raise Declined(draws)
    sample = load_groups()[1] if load_groups else data
    assert isinstance(sample, Sample)
    random, cases = np.random.default_rng(plan.seed), sample.cases(key)
    if load_groups:
        require_enough(sample.size, "groups", plan)
        size = min(sample.size, MOST_BUNDLES)
        owners = (random.permutation(sample.size) % size)[sample.owners]
        placed = np.arange(len(owners)), owners, sample.copies
    elif draws is Draws.NORMAL:
        return Resampled(_normal_errors(sample, key, plan, random), cases)
    else:
        units = int(sample.copies.sum())
        require_enough(units, phrases.plural(sample.setup.unit), plan)
        size = min(units, MOST_BUNDLES)
        placed = _place_units(sample, size, plan.seed)
    found = sample.resampled(key, Bundles(*placed, draw_bundles(size, plan, random)))
    errors = (found[1:] - found[0]) * corrections.for_few_units(size, plan)
    if load_groups and not np.any(np.abs(errors) > 0):  # a group's units may all be copies
        cases = min(cases, sample.size)
    return Resampled(corrections.without_bias(errors, errors), cases)


def draws_of_classes(sample: Sample, key: Key, plan: Plan) -> Array | None:
    """Each class's value, if the task draws those, in the same draws as `resample` makes."""
    plan, size = plan._replace(most_draws=sample.most_draws), min(sample.copies.sum(), MOST_BUNDLES)
    if size < FEW_CASES:
        return None
    times = draw_bundles(size, plan, np.random.default_rng(plan.seed))
    found = sample.resampled_classes(key, Bundles(*_place_units(sample, size, plan.seed), times))
    return None if found is None else found[1:]


def closed_form(data: Sample, key: Key, plan: Plan) -> Interval | None:
    """Wilson's interval, if the value is a share of the units."""
    if not (sides := data.as_share(key)):
        return None
    low, high = wilson(*sides, plan.z)
    return low.item(), high.item()


def _normal_errors(sample: Sample, key: Key, plan: Plan, random: "np.random.Generator") -> Array:
    """Those of Student's interval. They are the normal quantiles, so they add no noise to it."""
    if sample.is_weighted:
        raise NeedsGroups(WEIGHTED)
    size = int(sample.cases(key))
    require_enough(size, phrases.plural(sample.setup.unit), plan)
    levels = np.linspace(0, 1, plan.draws).clip(0.25 / plan.draws, 1 - 0.25 / plan.draws)
    deviates = random.permutation([normal_quantile(level) for level in levels.tolist()])
    found = sample.shifted(key, np.append(0, deviates * corrections.for_few_units(size, plan)))
    return np.asarray(found[1:] - found[0])


def _place_units(sample: Sample, size: int, seed: int) -> tuple[Array, Array, Array]:
    """The records, owners and copies of `size` random bundles.

    The units stand in a line by their `pairing`, and a place in that line decides the bundle. So a
    unit and its counterpart in another sample get the same one. Units whose pairing is equal cannot
    be told apart, and each sample shuffles those in its own way, which leaves them unpaired.
    """
    copies, pairing = sample.copies, sample.pairing
    random = np.random.default_rng([seed, sample.fingerprint])
    kinds = np.zeros(len(copies), np.int64)
    if pairing is not None:
        kinds = np.unique(pairing, return_inverse=True)[1]
    of_kind = np.bincount(kinds, copies).astype(np.int64)

    # A record with more copies than there are bundles is dealt out at once.
    common = np.flatnonzero(copies > size)
    dealt = random.multinomial(copies[common], np.full(size, 1 / size))
    rows, their_owners = dealt.nonzero()

    records = random.permutation(np.arange(len(copies)).repeat(copies * (copies <= size)))
    records = records[kinds[records].argsort(kind="stable")]
    line, own = np.arange(len(records)), kinds[records]
    places = (of_kind.cumsum() - of_kind)[own] + line - np.maximum.accumulate(line * changes(own))
    owners = places if copies.sum() == size else _scrambled(places, seed) % size

    records, owners = np.append(records, common[rows]), np.append(owners, their_owners)
    order = records.argsort(kind="stable")
    taken = np.append(np.ones(len(line), np.int64), dealt[rows, their_owners])
    return records[order], owners[order], taken[order]


def _scrambled(numbers: Array, seed: int) -> Array:
    """A random number that is not negative for each, by the mixing function of SplitMix64."""
    bits = (numbers.astype(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits >> np.uint64(32)).astype(np.int64)
