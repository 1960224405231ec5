"""The description of a comparison."""

import math
from collections.abc import Mapping, Sequence

from streameval.formatting import spell
from streameval.formatting.description import Description, Note, TextTable, figures_of
from streameval.formatting.units import ranking
from streameval.formatting.worse import blocks_of_changes
from streameval.metrics.keys import Key
from streameval.results.comparison import LETTERS, Comparison, Difference, keys_of_difference
from streameval.results.groups import GroupedResult
from streameval.results.pairing import Side
from streameval.results.units.ranking import RankingResult
from streameval.uncertainty.resamplers import FEW_GROUPS

_MOST_RANGES_SHOWN = 6
_LONGEST_HEADING = 24


def side_names(origins: Sequence[str]) -> Mapping[Side, str]:
    """Short names for the two columns or files that a and b came from."""
    if origins[0] == origins[1]:
        return LETTERS
    return dict(zip(LETTERS, spell.short_names(origins, _LONGEST_HEADING), strict=True))


def description_of(
    compared: Comparison, keys: Sequence[str] = (), origins: Sequence[str] = ()
) -> Description:
    """`origins` are the whole names of the columns or files that a and b came from."""
    of_parts = (b for one in compared.changes for b in blocks_of_changes(one, compared))
    return overview(compared, keys, origins).with_blocks(*of_parts)


def overview(compared: Comparison, keys: Sequence[str], origins: Sequence[str] = ()) -> Description:
    """Without the changes in each slice and class."""
    each, (a, b) = compared.verdicts(keys), compared.names.values()
    keyed = [text for one in compared.differences(keys) for text in keys_of_difference(one.key)]
    # A key may share its line with another of the same meaning.
    is_search = all(isinstance(side, RankingResult) for side in (compared.a, compared.b))
    aliases = ranking.macro_keys(compared.a) if is_search else []
    others = [*keys, *aliases, "f1"] if is_search else keys
    asked = (Key.parse(key).but(side=None, end=None, bounds=False) for key in others)
    keyed += [text for key in asked for text in keys_of_difference(key)]
    figures = figures_of(compared, keyed)
    heading = ["", a, b, f"{b} - {a}", f"{100 * compared.level:g}% interval", ""]
    lines = [[one.title, *numbers(one), _verdict(one, compared.names)] for one in each]
    verdicts = {str(one.key): _verdict(one, LETTERS) for one in each}
    verdicts |= {key: verdicts[key.removeprefix("macro_")] for key in aliases}
    wins = [{"from": low, "to": high, "side": side} for low, high, side in compared.wins]
    facts = {"dominant": compared.dominant, "wins": wins, **dict(zip("ab", origins, strict=False))}
    reasons = dict.fromkeys(f"Undefined: {f.reason}." for f in figures() if f.reason)
    blocks = (
        TextTable(heading, lines, facts={"verdicts": verdicts}.copy),
        other_resampling(compared, keys),
        Note(
            "\n".join([*reasons, *_threshold_remarks(compared), *_curve_remarks(compared)]),
            facts.copy,
        ),
    )
    sides = "a is {}, and b is {}.\n".format(*map(spell.name, origins)) if origins else ""
    return Description(sides + _method(compared), figures, blocks)


def other_resampling(compared: Comparison, keys: Sequence[str]) -> Note:
    """Groups may be all the sites there are, or a sample of users, and the rows do not say which.

    So the intervals of the reading that does not decide are told too.
    """
    pairs = [(one, rows) for one in compared.differences(keys) if (rows := compared.over_rows(one))]
    if not pairs:
        return Note("")
    ends = {
        str(end): value
        for one, rows in pairs
        for end, value in zip(one.key.but(side="delta").both_ends, rows[-2:], strict=True)
    }
    facts = {"over_rows": ends, "resampled": "rows" if compared.is_judged_by_rows else "groups"}
    if compared.is_judged_by_rows:
        listed = "; ".join(f"{rows.title} {numbers(one)[-1]}" for one, rows in pairs)
        words = (
            "If the slices are a sample, such as users, the intervals come from resampling them "
            f"whole, as those of gates do: {listed}."
        )
        if len(compared.a) < FEW_GROUPS:
            words += " So few slices make those rough."
        return Note(words, facts.copy)
    sharper = "; ".join(
        f"{_verdict(rows, compared.names)} in {rows.title}, {numbers(rows)[-1]}"
        for one, rows in pairs
        if rows.better and not one.better
    )
    words = f"If these are all the groups there are, and their rows are independent: {sharper}."
    return Note(words if sharper else "", facts.copy)


def numbers(one: Difference) -> list[str]:
    """Each side's value, their difference and its interval."""
    a, b = (spell.number(side.value, side.unit) for side in (one.a, one.b))
    interval = "n/a" if math.isnan(one.low) else " to ".join(map(spell.signed, (one.low, one.high)))
    return [a, b, spell.signed(one.delta.value, one.delta.unit), interval]


def _verdict(one: Difference, names: Mapping[Side, str]) -> str:
    if math.isnan(one.low) or not one.key.metric.better:
        return ""
    return f"{names[one.better]} is better" if one.better else "unsure"


def _method(compared: Comparison) -> str:
    setup = compared.a.data.setup
    if compared.has_buckets:
        return "Paired, since both were judged on the same rows."
    left_out = "".join(
        f" Left out: {lost:,} that only {compared.names[side]} has."
        for side, lost in compared.left_out.items()
        if lost
    )
    if compared.is_judged_by_rows:
        pairing = "paired" if compared.of_rows.paired else "unpaired"
        slices = spell.counted(len(compared.a), "slice")
        return f"Over all rows of the {slices}, by resampling the rows, {pairing}.{left_out}"
    if not compared.paired:
        if all(isinstance(side, GroupedResult) for side in (compared.a, compared.b)):
            return (
                'Unpaired, since the groups differ. groups="common" (--groups common) pairs those '
                "that both have."
            )
        rows = spell.plural(setup.unit)
        return (
            f"Unpaired. If both were judged on the same {rows}, pairing them would be far sharper."
        )
    if not compared.has_slices:
        return f"Paired, by resampling {spell.rows(compared.a.data.count.item(), setup.unit)}."
    words = f"Paired, by resampling {spell.counted(len(compared.a), 'group')}.{left_out}"
    if len(compared.a) < FEW_GROUPS:
        words += (
            "\nSo few groups make the intervals wide. If the rows are independent, group them "
            "by a hash of their id or, if --by made the groups, leave out --by."
        )
    return words


def _threshold_remarks(compared: Comparison) -> list[str]:
    a, b = (side.data.setup.thresholds for side in (compared.a, compared.b))
    if not compared.a.data.setup.is_binary or a is None or b is None or a[0] == b[0]:
        return []
    return [f"F1 is at each side's own threshold: {a.item()!r} and {b.item()!r}."]


def _curve_remarks(compared: Comparison) -> list[str]:
    if compared.curves is None:
        return []
    remarks = []
    if not all(side.data.parts.exact.all() for side in (compared.a, compared.b)):
        remarks.append("The curves are those of the cells, so a narrow lead may not be real.")
    has_groups = isinstance(compared.a, GroupedResult) and not compared.has_buckets
    curve = "pooled interpolated curve" if has_groups else "interpolated curve"
    if compared.dominant:
        name = compared.names[compared.dominant]
        return [*remarks, f"The {curve} of {name} dominates: it is nowhere lower."]
    if not compared.wins:
        return [*remarks, f"The {curve}s are the same."]
    remarks.append(f"Neither {curve} dominates.")
    for side, name in compared.names.items():
        own = [(low, high) for low, high, winner in compared.wins if winner == side]
        widest = sorted(sorted(own, key=lambda r: r[0] - r[1])[:_MOST_RANGES_SHOWN])
        listed = ", ".join(" to ".join(map(spell.rate, ends)) for ends in widest)
        rest = f" and {len(own) - len(widest):,} narrower" if len(own) > len(widest) else ""
        share = spell.percent(sum(high - low for low, high in own))
        remarks.append(f"{name} is higher over {share} of recall: {listed}{rest}.")
    return remarks
