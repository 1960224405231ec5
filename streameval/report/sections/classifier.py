"""The sections on one classifier."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from streameval.formatting import as_json, spell
from streameval.formatting.classifiers import left_out_note
from streameval.formatting.description import Note
from streameval.metrics import values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.families import probabilities
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.metrics.families.rates import ACCURACY, F1
from streameval.metrics.keys import Key, headline, overall, shown
from streameval.metrics.record import Shown
from streameval.report import curves, figures, matrices
from streameval.report.blocks import Block, Choice, Pictures, Section, Subject, Tiles
from streameval.report.figures import Judged
from streameval.report.plots import drawing_of, size_of
from streameval.report.sections import listings, over_time
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult, MatrixResult
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import GroupedBinaryResult, GroupedResult, pooled
from streameval.uncertainty.plan import FEW_CASES, normal_quantile, wilson
from streameval.uncertainty.resamplers import FEW_GROUPS
from streameval.uncertainty.shares import RISK

# Pooling the scores of more classes is slow, and nearly all of those scores are close to 0.
_MOST_CALIBRATED_CLASSES = 100
_BASELINES = (
    "Under each figure is its baseline: what a model gets that cannot tell one row from another. "
    "Guessing at random gives each answer as often as this model does."
)


def sections(subject: Subject, result: ClassifierResult) -> Iterator[Section]:
    whole, asked = pooled(result), _asked(subject, result)
    setup = whole.data.setup
    keys = [*shown(Shown.AVERAGED), Key(ACCURACY)] if setup.is_binary else headline(setup)
    keys = list(dict.fromkeys([*keys, *asked]))
    yield _how_good(subject, result, keys)
    if subject.series:
        yield over_time.section(subject, subject.series)
    # The listings of slices and classes judge by the predictions.
    has_predictions = "predictions" not in whole.data.parts.unsupported
    if isinstance(result, GroupedResult) and has_predictions:
        finding, blocks, _ = listings.slices(result, subject.least_slice)
        curve = [Pictures([drawing_of(result)])] if isinstance(result, GroupedBinaryResult) else []
        yield Section("Which slices are worse?", [*blocks, *curve], [finding])
    if whole.data.count.any():
        if isinstance(whole, ClassesResult) and has_predictions:
            yield from _of_classes(subject, whole)
        if isinstance(whole, BinaryResult) and whole.counts.positives:
            yield _which_threshold(subject, whole)
        yield from _calibration(result, keys)
    yield _other_figures(whole, keys)
    if not subject.series:
        yield Section("All figures", [subject.description])


def _asked(subject: Subject, result: ClassifierResult) -> list[Key]:
    """The keys of --metric that name a value of all rows."""
    keys = (Key.parse(text).but(pooled=False) for text in subject.metrics)
    own = [k for k in keys if not (k.end or k.bounds) and values.can_answer(result.data.setup, k)]
    # On `Grouped`, a part is a group and no class of the whole.
    return [key for key in own if key.part is None or not isinstance(result, GroupedResult)]


def _resamples_slices(result: ClassifierResult) -> bool:
    """Weighted rows have no interval of their own, but enough slices of them do."""
    has_enough = isinstance(result, GroupedResult) and len(result) >= FEW_GROUPS
    return has_enough and bool(result.data.parts.weighted.any())


def _judged(result: ClassifierResult, keys: Sequence[Key]) -> list[Judged]:
    whole, by_slices = pooled(result), _resamples_slices(result)
    source = result if by_slices else whole
    return [Judged.of(whole, k, figures.interval(source, k.but(pooled=by_slices))) for k in keys]


def _tiles(judged: Sequence[Judged]) -> Tiles:
    return Tiles([one.tile() for one in judged])


def _how_good(subject: Subject, result: ClassifierResult, keys: Sequence[Key]) -> Section:
    whole, setup = pooled(result), result.data.setup
    judged = _judged(result, keys)
    for key in map(Key.parse, subject.metrics):
        if key.groupwise and not (key.end or key.bounds):
            judged.append(Judged.of(result, key, figures.interval(result, key)))
    blocks: list[Block] = [_tiles(judged), Note(_BASELINES), Note(_interval_method(result))]
    if isinstance(whole, ClassesResult):
        averaged = [str(key.but(average=None)) for key in keys if key.average == "macro"]
        macro = f"A macro figure is the plain mean over the {spell.plural(setup.noun)}."
        blocks += [Note(macro), left_out_note(whole.macro, averaged)]
    if not whole.data.count.any():
        return Section("How good is it?", blocks, ["There are no rows."])
    leading = [] if setup.overlapping else [Key(ACCURACY)]
    if not setup.is_binary:
        leading.append(overall(setup, F1))
    if not setup.exclusive:
        leading.append(overall(setup, AVERAGE_PRECISION))
    told = [judged[keys.index(key)] for key in leading]
    if reason := whole.data.parts.unsupported.get("predictions"):
        standing = " ".join(one.sentence() for one in told if not one.figure.reason)
        undefined = f"Its counts and rates are undefined, since {reason}."
        return Section("How good is it?", blocks, [undefined, standing])
    compared = " ".join(one.sentence() for one in told)
    outcome = _outcome(whole, subject.scale)
    if whole.data.parts.weighted.any():
        outcome = f"Each row counts by its weight, so these counts are sums of weights. {outcome}"
    return Section("How good is it?", blocks, [outcome, compared])


def _outcome(whole: ClassifierResult, scale: str) -> str:
    data, rows = whole.data, f"{spell.amount(whole.data.count.item())} rows"
    counts = data.parts.counts
    tp, fp, fn, positives = (spell.amount(n.sum().item()) for n in (*counts[:3], counts.positives))
    among = spell.counted(len(data.parts), data.setup.noun)
    if data.setup.exclusive:
        return f"Among {among}, it is right on {tp} of {rows}, and wrong on {fn}."
    found = f"It finds {tp} of the {positives} positives and misses {fn}, with {fp} false"
    found += " positive." if fp == "1" else " positives."
    if isinstance(whole, ClassesResult):
        return f"It is judged on {among} in {rows}. {found}"
    assert data.parts.thresholds is not None
    flagged = spell.amount(counts.flagged.item())
    rule = f"each {scale} of {data.parts.thresholds.item()!r} or more"
    return f"It flags {rule}, which is {flagged} of {rows}. {found}"


def _interval_method(result: ClassifierResult) -> str:
    if _resamples_slices(result):
        return "The rows have weights, so the intervals come from resampling the slices."
    if result.data.parts.weighted.any():
        return (
            "The rows have weights, so there are no intervals. To get them, use --by with "
            f"{FEW_GROUPS} or more independent groups, such as a column of user ids."
        )
    words = "An interval says where the figure may lie on new rows, if rows are independent."
    if result.data.setup.overlapping:
        words += " Those of averages over labels err on the wide side."
    if isinstance(result, GroupedResult):
        words += (
            " These figures are of all slices together. A gate on a key such as pooled_recall_low "
            "resamples whole slices in place of rows, so its ends differ from these."
        )
    return words


def _of_classes(subject: Subject, whole: ClassesResult[Any, Any]) -> Iterator[Section]:
    setup, (finding, blocks, order) = whole.data.setup, listings.classes(whole)
    if isinstance(whole, MatrixResult):
        matrix = Pictures([partial(matrices.of_confusions, result=whole)], size_of(whole))
        table = listings.confusions(whole)
        commonest = [
            f"Most often it mistakes '{true}' for '{predicted}': in {share} of that class's rows."
            for true, predicted, _, share in table.lines[:1]
        ]
        yield Section("What is mistaken for what?", [table, matrix], commonest)
    yield Section(f"Which {spell.plural(setup.noun)} are worse?", blocks, [finding])
    if setup.has_scores and "ranking" not in whole.data.parts.unsupported:
        words = f"The threshold of best F1 for each {setup.noun} against the rest."
        points = [Note(words), *listings.best_points(whole, order), _threshold_advice(subject)]
        yield Section("Which thresholds?", [*points, Pictures([drawing_of(whole.macro)])])


def _which_threshold(subject: Subject, whole: BinaryResult) -> Section:
    pictures = Pictures([drawing_of(whole), partial(curves.roc_result, result=whole)])
    assert whole.data.parts.thresholds is not None
    first = {}
    if "predictions" not in whole.data.parts.unsupported:
        first["as evaluated"] = whole.at_threshold(whole.data.parts.thresholds.item())
    points = listings.operating_points(whole, first)
    blocks = [*points, _threshold_advice(subject), pictures]
    best, findings = whole.best_fbeta(), []
    if best and best.f1 > whole.f1:
        findings.append(
            f"On these rows F1 is best at a threshold of {best.threshold!r}: "
            f"{spell.short(best.f1)}, against {spell.short(whole.f1)} as evaluated."
        )
    return Section("Which threshold?", blocks, findings)


def chosen(subject: Subject, result: BinaryResult, choice: Choice) -> Iterator[Section]:
    """The sections of the command `threshold`."""
    goal, point = choice
    finding = f"No threshold gives {goal}."
    if point and point.threshold is None:
        finding = f"Flagging no row gives {goal}."
    elif point:
        # Where the scores were negated, the command tells the threshold for those as written.
        told = as_json.render(subject.description)["threshold"]
        rule = repr(told) if told == point.threshold else f"{told!r} or less"
        finding = (
            f"A threshold of {rule} gives {goal}. On these rows its precision is "
            f"{spell.short(point.precision)}, and its recall {spell.short(point.recall)}."
        )
    blocks: list[Block] = [Note("" if point else finding), subject.description]
    if result.counts.positives:
        marked = partial(curves.pr_result, result=result, point=point)
        blocks.append(Pictures([marked if point else drawing_of(result.pr_curve())]))
    yield Section("Which threshold?", blocks, [finding])
    if result.counts.positives:
        points = listings.operating_points(result, {"as asked": point})
        advice = _threshold_advice(subject, "one of the other goals")
        yield Section("What would other goals give?", [*points, advice])


def _threshold_advice(subject: Subject, goal: str = "a goal") -> Note:
    assert isinstance(subject.result, ClassifierResult)
    parts = subject.result.data.parts
    words = f"A row is flagged if its {subject.scale} is at least the threshold."
    if not parts.exact.all():
        words += " The counts are exact, but a better threshold may lie within a cell."
    words += " A threshold chosen on these rows does somewhat worse on new ones."
    if not parts.weighted.any():
        words += (
            f" In parentheses are 95% intervals. To make {goal} hold on new rows, run "
            "streameval threshold with --confidence."
        )
    return Note(words)


def _calibration(result: ClassifierResult, shown_above: Sequence[Key]) -> Iterator[Section]:
    """Nothing if the scores cannot be probabilities."""
    whole, setup = pooled(result), result.data.setup
    error = Key(probabilities.CALIBRATION_ERROR)
    if setup.confidence:
        which, error = "each row's top score", error.but(confidence=True)
    elif setup.is_binary:
        which = "the scores"
    elif setup.has_scores and setup.width <= _MOST_CALIBRATED_CLASSES:
        which, error = f"the scores of all {spell.plural(setup.noun)}", error.but(average="micro")
    else:
        return
    judged = BinaryResult(values.narrowed(whole.data, error)[0])
    if not (curve := judged.calibration_curve()).count.size:
        return
    # The losses of `Multiclass` are those of the whole row.
    losses = (Key(metric) for metric in probabilities.METRICS if metric is not error.metric)
    keys = [*(k if values.can_answer(setup, k) else k.but(average="micro") for k in losses), error]
    words = (
        f"This takes {which} for probabilities. Of the rows with a score near 0.8, about 80% "
        "should be positive: a dot below the diagonal promises too much. Large dots hold many rows."
    )
    tiles = _tiles(_judged(result, [key for key in keys if key not in shown_above]))
    # Weights hide how many rows a bin has, and the scores of one row's classes are not independent.
    is_testable = curve.exact and error.average is None and not whole.data.parts.weighted.any()
    answer = Note(_worst_bin(curve) if is_testable else "")
    blocks = answer, tiles, Note(words), Pictures([drawing_of(curve)])
    yield Section("Can the scores be read as probabilities?", blocks)


def _worst_bin(curve: probabilities.CalibrationCurve) -> str:
    """Where most rows score near 0, the calibration error is small however wrong the rest are."""
    count, scores, shares = curve.count, curve.mean_score, curve.positive_share
    z = normal_quantile(1 - RISK / (2 * len(count)))
    # Wilson's interval is too sure of a count near 0, so each end gives up one case.
    positives, negatives = shares * count, (1 - shares) * count
    low, _ = wilson((positives - 1).clip(min=0), negatives + 1, z)
    _, high = wilson(positives + 1, (negatives - 1).clip(min=0), z)
    gaps = np.maximum(low - scores, scores - high) * (count >= FEW_CASES)
    if gaps[at := gaps.argmax()] <= TOLERANCE:
        return "These rows do not show otherwise: no bin is surely off the diagonal."
    return (
        f"Not everywhere. Of {spell.rows(int(count[at]))} with scores near "
        f"{spell.short(scores[at])}, {spell.percent(shares[at])} are positive, which chance does "
        "not explain."
    )


def _other_figures(whole: ClassifierResult, shown_above: Sequence[Key]) -> Section:
    keys = [key for key in map(Key.parse, whole.default_keys) if key not in shown_above]
    blocks: list[Block] = [figures.explained([Judged.of(whole, key) for key in keys])]
    if isinstance(whole, ClassesResult):
        noun = whole.data.setup.noun
        words = (
            f"A weighted figure weighs each {noun} by its positives, and a micro figure pools the "
            f"decisions of every {noun}."
        )
        blocks.append(Note(words))
    return Section("What do the other figures mean?", blocks)
