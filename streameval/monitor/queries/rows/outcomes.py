"""The outcome of each row, which is the count of `metrics` that it belongs to."""

from typing import Literal

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.labels.delay import labelled_to
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import UNLABELLED

Outcome = Literal["tp", "fp", "fn", "tn", "right", "wrong", "pending"]

# An outcome's number is 2 * label + fired, or one of these. A row with a class always fired.
_PENDING, _NOT_JUDGED = 4, 5
_OF_SCORES = "tn", "fp", "fn", "tp", "pending", None
_OF_CLASSES = None, "wrong", None, "right", "pending", None


def names(settings: Settings) -> tuple[str | None, ...]:
    """By the outcomes' numbers."""
    return _OF_CLASSES if settings.classes else _OF_SCORES


def number_of(outcome: Outcome, settings: Settings) -> int:
    if outcome in names(settings):
        return names(settings).index(outcome)
    if settings.classes:
        raise InputError(
            "in a stream of classes, outcome is right, wrong or pending. With outcome=wrong, "
            "label= gives the misses of a class, and predicted= its false positives"
        )
    raise InputError("in a stream without classes, outcome is tp, fp, fn, tn or pending")


def are_undecided(rows: Array, stream: Stream) -> Array:
    """Flag the rows of which it is unknown whether they fired: see `Progress.undecided`."""
    if not (undecided := stream.progress.undecided):
        return np.zeros(len(rows), bool)
    origins = [number for number, own in stream.origins.pairs.items() if own.version in undecided]
    return np.asarray(rows["is_guess"] & np.isin(rows["origin"], origins))


def numbers(rows: Array, stream: Stream) -> Array:
    """The rows must have the labels that count."""
    settings, labels, fired = stream.settings, rows["label"].copy(), rows["fired"]
    if settings.unlabelled == "negative":
        due = labelled_to(stream)
        labels[(labels == UNLABELLED) & (due is None or rows["time"] < due)] = 0
    found = 2 * labels + fired
    found[are_undecided(rows, stream)] = _NOT_JUDGED
    found[labels == UNLABELLED] = _PENDING
    if settings.truth == "verdicts":
        found[~fired] = _NOT_JUDGED
    return np.asarray(found)


def may_have(counts: Array, number: int | None, settings: Settings) -> Array:
    """Flag the entries of `OUTCOME`'s counts in which a row may have this outcome."""
    if number is None:
        return np.ones(len(counts), bool)
    if number == _PENDING:
        return np.asarray(counts[:, 0].any(axis=(1, 2)))
    label, fired = divmod(number, 2)
    first = 0 if settings.unlabelled == "negative" and not label else label + 1
    return np.asarray(counts[:, first : label + 2, fired].any(axis=(1, 2)))
