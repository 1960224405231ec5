"""Spans by their definitions: every range of tokens is tried against a scheme's pattern."""

import re
from collections import Counter

PREFIXES = {
    None: "BIES",
    "IOB1": "BI",
    "IOB2": "BI",
    "IOE1": "IE",
    "IOE2": "IE",
    "IOBES": "BIES",
    "BILOU": "BILU",
}
# The token before a span, its own, and the token after. A tag of its type is a capital letter, and
# any other tag is a small one.
PATTERNS = {
    None: r"(.<B|[^BI]<I)I*(>[^IE]|E>.)|[^BI]<E>.|.<S>.",
    "IOB1": r"[BI]<B>[^Ib]|[BI]<BI+>[^I]|[^BI]<I+>[^I]|-<I+>[^I]",
    "IOB2": r".<BI*>[^I]",
    "IOE1": r"[^I]<I+>[^IE]|([^I]<I+E|E<E)>[IE]",
    "IOE2": r"[^I]<I*E>.",
    "IOBES": r".<(S|BI*E)>.",
    "BILOU": r".<(U|BI*L)>.",
}


def spans_of(tags, scheme):
    found = set()
    for kind in {tag[2:] for tag in tags if tag != "O"}:
        letters = ["o", *(t[0] if t[2:] == kind else t[0].lower() for t in tags), "o"]
        for first in range(1, len(tags) + 1):
            before = letters[first - 1]
            # In IOB1, a B that follows no tag of its type starts nothing, so an I after it may.
            if scheme == "IOB1" and before == "B" and letters[first - 2] not in "BI":
                before = "-" if letters[first] == "I" else before
            for end in range(first + 1, len(tags) + 2):
                text = f"{before}<{''.join(letters[first:end])}>{letters[end]}"
                if re.fullmatch(PATTERNS[scheme], text):
                    found.add((kind, first, end))
    return found


def outcomes(truth, predicted, scheme=None):
    """Counts by type and by "tp", "fp" or "fn"."""
    counts = Counter()
    for pair in zip(truth, predicted, strict=True):
        true, guessed = (spans_of(tags, scheme) for tags in pair)
        for name, spans in ("tp", true & guessed), ("fp", guessed - true), ("fn", true - guessed):
            counts.update((kind, name) for kind, _, _ in spans)
    return counts
