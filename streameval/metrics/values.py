"""The value of a key in each dataset, and why it is undefined where it is NaN.

Values are a flat array, or rows of certain bounds where they come from cells: see `midpoints`.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from streameval import phrases
from streameval.errors import InputError, Unsupported, warn_if_unsupported
from streameval.inputs.arrays import Array, describe
from streameval.metrics import widths
from streameval.metrics.counts import are_too_wide, estimates
from streameval.metrics.datasets import CONFIDENCE, Datasets, Setup
from streameval.metrics.families import probabilities
from streameval.metrics.families.amounts import COUNT, EXACT
from streameval.metrics.families.detection import MAP
from streameval.metrics.families.rates import RECALL, TOP_K_ACCURACY
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.metrics.record import ROWS, Formula, Need

# Gives all rows as one dataset, and a dataset for each of their groups.
LoadGroups: TypeAlias = Callable[[], tuple[Datasets, Datasets]]


class Estimate(NamedTuple):
    """A key in one dataset. With `groups`, an interval resamples those in place of rows."""

    data: Datasets
    key: Key
    groups: LoadGroups | None = None


def is_of_parts(setup: Setup, key: Key) -> bool:
    """Whether the key reads the formula for a binary problem, and not that for all classes."""
    return setup.is_binary or bool(key.average or key.confidence) or key.part is not None


def formula_of(setup: Setup, key: Key) -> Formula:
    """Raises `InputError` if this task cannot answer the key."""
    found: Formula | str | None = setup.formulas.get(key)
    if found is None:
        found = _formula_or_reason(setup, key)
        if key.part is None and not key.parameter:  # or the cache could grow without limit
            setup.formulas[key] = found
    if isinstance(found, str):
        raise InputError(f"cannot read {describe(str(key))}: {found}")
    return found


def can_answer(setup: Setup, key: Key) -> bool:
    return not isinstance(_formula_or_reason(setup, key), str)


def _formula_or_reason(setup: Setup, key: Key) -> Formula | str:
    metric, of_parts = key.metric, is_of_parts(setup, key)
    formula = metric.of_part if of_parts else metric.of_whole
    if key.side or key.pooled or key.groupwise:
        return f"only {'a comparison' if key.side else 'the result of Grouped'} has such keys"
    if own := setup.own_formula(key):
        return cast(Formula | str, own)
    if metric.task:
        advice = ". The mean of the classes' AP is macro_average_precision" if metric is MAP else ""
        return f"it is a figure of {metric.task}{advice}"
    if _is_top_k_of_classes(setup, key):
        return _formula_or_reason(setup, key.but(metric=RECALL, parameter=""))
    if key.confidence:
        if setup.confidence:
            return _formula_or_reason(CONFIDENCE, key.but(confidence=False))
        return "it needs each row's top score: create Multiclass with confidence=True"
    if setup.is_binary and (key.average or key.part is not None):
        return "one binary problem has no averages and no parts"
    if key.average and key.part is not None:
        return "it names both an average and a part"
    if not metric.of_part and (of_parts or not metric.whole_tasks.include(setup)):
        return f"it is a figure of all the classes of {metric.whole_tasks.names} together"
    if metric.setting and not getattr(setup, metric.setting):
        return f"it was not counted: create {setup.name} with {metric.setting}=True"
    if not setup.has_scores and (either := formula or metric.of_part) and either.reads_scores:
        return "it needs scores, which Confusion and an operating point do not keep"
    if key.average and metric.of_top_ranks and not setup.parts_are_groups:
        return (
            f"that would rank the rows within each {setup.noun}. To rank the "
            f"{phrases.plural(setup.noun)} within each row, as search and recommendation do, use "
            "Ranking"
        )
    if key.average in ("macro", "weighted") and not metric.in_averages:
        return f"it has no {key.average} average"
    if formula is None or not (of_parts or metric.whole_tasks.include(setup)):
        if metric.of_top_ranks and not setup.parts_are_groups:
            return _formula_or_reason(setup, key.but(average="macro"))
        average = key.but(average="macro" if metric.in_averages else "micro")
        part = key.but(part=str(next(iter(setup.classes), "name")))
        top = setup.exclusive and metric is probabilities.CALIBRATION_ERROR
        advice = f". That of the top label is {key.but(confidence=True)}" if top else ""
        return f"it needs an average or a {setup.noun}, as in {average} or {part}{advice}"
    if key.bounds and not formula.bounds:
        return "it has no bounds, since " + (
            "on cells it is that of true points" if formula.reads_scores else "it is always exact"
        )
    return formula


def _is_top_k_of_classes(setup: Setup, key: Key) -> bool:
    is_of_classes = key.metric is TOP_K_ACCURACY and (key.average or key.part is not None)
    return bool(is_of_classes) and key.metric.whole_tasks.include(setup)


def restated(data: Datasets, key: Key) -> tuple[Datasets, Key]:
    """For the top-k accuracy of classes: the data in which that is their recall, and that key."""
    if _is_top_k_of_classes(data.setup, key):
        return data.within_top(int(key.parameter)), key.but(metric=RECALL, parameter="")
    return data, key


def narrowed(data: Datasets, key: Key) -> tuple[Datasets, Key]:
    """For a key that names one binary problem within the data: that, and the bare key."""
    data, key = restated(data, key)
    if key.confidence:
        return data.confidence, key.but(confidence=False)
    if key.part is not None:
        return data.of_class(data.setup.index_of(key.part)), key.but(part=None)
    if key.average == "micro":
        return data.micro, key.but(average=None)
    return data, key


def of_parts(parts: Parts, key: Key) -> Array:
    """The metric in each part, whatever average the key names."""
    formula = key.metric.of_part
    assert formula
    if not formula.reads_scores:
        return formula.values(parts, *key.arguments)
    if (name := (key.metric.name, key.arguments)) not in parts.memo:
        compute = formula.bounds if formula.bounds and parts.cells else formula.values
        parts.memo[name] = compute(parts, *key.arguments)
    return parts.memo[name]


def _are_zero_filled(data: Datasets, key: Key) -> bool:
    return key.metric.in_averages == "zero" and not data.setup.parts_are_groups


def to_average(data: Datasets, key: Key) -> Array:
    """What each part adds to an average, and NaN where it is left out."""
    found = of_parts(data.parts, key)
    return np.where(found == found, found, 0) if _are_zero_filled(data, key) else found


def values(data: Datasets, key: Key) -> Array:
    """With no warnings."""
    formula = formula_of(data.setup, key)
    return _computed(*narrowed(data, key), formula)


def unsupported(data: Datasets, key: Key) -> Unsupported | None:
    """Why the input cannot support the key in any of the datasets, if it cannot."""
    formula = formula_of(data.setup, key)
    if key.metric is COUNT or key.metric is EXACT:  # they describe the state, and not the model
        return None
    data, key = restated(data, key)
    findings = (data.confidence if key.confidence else data).parts.unsupported
    needs_negatives = key.metric.needs_true_negatives and is_of_parts(data.setup, key)
    if needs_negatives and "true negatives" in findings:
        return findings["true negatives"]
    if key.metric in probabilities.METRICS:
        return findings.get("probabilities")
    return findings.get("ranking" if formula.reads_scores else "predictions")


def _computed(data: Datasets, key: Key, formula: Formula) -> Array:
    if key.metric is not COUNT and data.parts.unsupported and unsupported(data, key):
        return np.full(data.size, np.nan)
    if not key.average:
        if data.setup.is_binary:
            return of_parts(data.parts, key)
        return formula.values(data, *key.arguments)
    if key.metric.in_averages == "all":
        return np.asarray(data.sums(~of_parts(data.parts, key)) == 0)
    each = of_parts(data.parts, key)
    mean = data.mean(each, data.weights(key.average), nan_is_zero=_are_zero_filled(data, key))
    return np.where(data.sums(_spoilers(data, key)) > 0, np.nan, mean) if formula.spoils else mean


def _needs_are_met(parts: Parts, formula: Formula) -> Array:
    return np.asarray(np.all([need.holds(parts) for need in (ROWS, *formula.needs)], axis=0))


def _spoilers(data: Datasets, key: Key) -> Array:
    """Flag the parts that make an average undefined."""
    assert key.average and key.metric.of_part
    counted = _needs_are_met(data.parts, key.metric.of_part) & (data.weights(key.average) > 0)
    return np.asarray(counted & np.isnan(estimates(to_average(data, key))))


def left_out(data: Datasets, key: Key) -> Array:
    """Flag the parts that an average leaves out because the metric is undefined in them."""
    data, key = restated(data, key)
    formula = key.metric.of_part
    assert key.average and formula
    if unsupported(data, key):
        return np.zeros(len(data.parts), bool)
    lacking = ~_needs_are_met(data.parts, formula) & (not _are_zero_filled(data, key))
    if formula.reads_scores:
        return np.asarray(lacking & data.counted_classes)
    return np.asarray(lacking & (data.weights(key.average) > 0))


def why_undefined(data: Datasets, key: Key) -> str | None:
    """For one dataset. Where the counts can tell, no scores are sorted."""
    if (reason := _why_unknown(data, key)) or key.bounds or not formula_of(data.setup, key).bounds:
        return reason
    cells = data.parts.cells
    return cells and widths.reason(cells, values(data, key), 0)


def _why_unknown(data: Datasets, key: Key) -> str | None:
    """Why the key has neither a value nor bounds."""
    formula = formula_of(data.setup, key)
    if (finding := unsupported(data, key)) or key.metric.is_amount:
        return finding
    data, key = narrowed(data, key)
    if not is_of_parts(data.setup, key):
        has_rows = Need(
            lambda data: data.count > 0, f"there are no {phrases.plural(data.setup.unit)}"
        )
        return _first_failure(data, data, key, (has_rows, *formula.needs), formula)
    if not key.average:
        return _first_failure(data, data.parts, key, (ROWS, *formula.needs), formula)
    weights, noun = data.weights(key.average), data.setup.noun
    if not data.parts.counts.total.any():
        return ROWS.reason
    if not weights.any():
        return "there are no positives to weigh by"
    if not weights[~left_out(data, key)].any():
        return f"it is undefined for every {noun}"
    for index in data.part_classes[_spoilers(data, key)][:1].tolist() if formula.spoils else ():
        reason = _why_unknown(data.of_class(index), key.but(average=None))
        return reason and type(reason)(
            f"for {noun} {describe(data.setup.classes[index])}, {reason}"
        )
    return None


def reasons_of_parts(parts: Parts, key: Key) -> list[str]:
    """`why_undefined` for all parts at once. An entry means nothing unless its value is NaN."""
    formula = key.metric.of_part
    assert formula
    needs = (ROWS, *formula.needs, *formula.limits)
    holds = [np.broadcast_to(need.holds(parts), len(parts)) for need in needs]
    reasons = [needs[first].reason for first in np.argmin(holds, axis=0).tolist()]
    if formula.bounds and parts.cells:
        found = of_parts(parts, key)
        for part in np.flatnonzero(are_too_wide(found)).tolist():
            reasons[part] = widths.reason(parts.cells, found, part) or reasons[part]
    return reasons


def _first_failure(
    data: Datasets, source: Datasets | Parts, key: Key, needs: tuple[Need, ...], formula: Formula
) -> str | None:
    for need in needs:
        if not np.all(need.holds(source)):
            return need.reason
    if formula.limits and np.isnan(values(data, key)).any():
        return next(limit.reason for limit in formula.limits if not np.all(limit.holds(source)))
    return None


def read(data: Datasets, key: Key) -> Array:
    """`values`, with a warning if they are imprecise, or the input cannot support them."""
    formula, asked = formula_of(data.setup, key), key
    data, key = narrowed(data, key)
    found = _computed(data, key, formula)
    may_lack_support = key.metric is not COUNT and (data.parts.unsupported or formula.limits)
    if may_lack_support and np.isnan(found).any():
        for reason in _reasons(data, key, found):
            warn_if_unsupported(reason)
    if found.ndim == 2 and not key.bounds and found.size and data.parts.cells:
        widths.warn_of_widest(data.parts.cells, asked, found)
    return found


def _reasons(data: Datasets, key: Key, found: Array) -> list[str | None]:
    """The distinct reasons for the NaNs among these values."""
    if data.size == 1:
        return [why_undefined(data, key)]
    if (finding := unsupported(data, key)) or not data.setup.is_binary:
        return [finding]
    each, undefined = reasons_of_parts(data.parts, key), np.isnan(estimates(found))
    return list(dict.fromkeys(each[part] for part in np.flatnonzero(undefined).tolist()))
