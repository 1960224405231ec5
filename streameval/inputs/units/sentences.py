"""Sentences of tags or of scores, padded or ragged, as flat arrays with an entry per token."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from streameval import core
from streameval.errors import InputError, Problem, RowError
from streameval.inputs.argmax import Argmax, argmax
from streameval.inputs.arrays import Array, describe, first, is_plain, to_array
from streameval.inputs.labels import as_label
from streameval.inputs.shapes import read_class_axis

# Integers this close together are all taken to occur, which spares sorting them.
_WIDEST_RANGE = 512
_BAD_MASK = Problem("bad_mask", "is neither True nor False")


class Sentences(NamedTuple):
    """Token i has the value `distinct[places[i]]`. Sentence j starts at token `starts[j]`."""

    argument: str
    starts: Array
    places: Array
    distinct: Sequence[Any]
    hidden: Array | None = None  # flags the tokens that a masked array hides

    def spread(self, per_distinct: Sequence[int]) -> Array:
        """For each token, the number that is given for its value."""
        return np.array(per_distinct, np.int32).take(self.places)

    def value_at(self, token: int) -> Any:
        return self.distinct[self.places[token]]

    def refuse(self, token: int, problem: Problem) -> NoReturn:
        sentence = int(self.starts.searchsorted(token, "right")) - 1
        position = sentence, token - int(self.starts[sentence])
        raise RowError(self.argument, position, problem, describe(self.value_at(token)))

    def require_shape_of(self, truth: "Sentences") -> None:
        if len(self.starts) != len(truth.starts):
            sizes = len(truth.starts) - 1, len(self.starts) - 1
            fault = f"y_true has {sizes[0]:,} sentences, but {self.argument} has {sizes[1]:,}"
            raise InputError(Problem("bad_shape", fault))
        if (differs := self.starts != truth.starts).any():
            at = first(differs) - 1
            own, true = (side.starts[at + 1] - side.starts[at] for side in (self, truth))
            fault = f"y_true[{at}] has {true:,} tokens, but {self.argument}[{at}] has {own:,}"
            raise InputError(Problem("bad_shape", fault))


def _is_nested(item: object) -> bool:
    is_sequence = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping)
    return is_sequence and getattr(item, "ndim", 1) > 0


def _items(argument: str, given: Any) -> list[Any]:
    if type(given) is list:
        return given
    if not _is_nested(given) or isinstance(given, set | frozenset):
        fault = (
            f"{argument} must have a list of tags for each sentence, and {describe(given)} is none"
        )
        raise InputError(Problem("bad_shape", fault, "put a single sentence into a list too"))
    return given.to_pylist() if hasattr(given, "to_pylist") else list(given)


def _sentence(argument: str, given: Any) -> list[Any]:
    is_array = getattr(given, "ndim", 0) > 0
    return to_array(argument, given).tolist() if is_array else _items(argument, given)


def _of_matrix(argument: str, matrix: Array) -> Sentences:
    values = np.ma.getdata(matrix)
    hidden = np.ma.getmaskarray(matrix).ravel() if np.ma.is_masked(matrix) else None
    if not is_plain(values):
        return read_tokens(argument, values.tolist())._replace(hidden=hidden)
    starts, flat = np.arange(len(values) + 1) * values.shape[1], values.ravel()
    if flat.dtype.kind != "f" and flat.size:
        low, high = int(flat.min()), int(flat.max())
        if high - low < _WIDEST_RANGE and high < 2**63:
            places = np.subtract(flat, low, dtype=np.intp, casting="unsafe")
            return Sentences(argument, starts, places, range(low, high + 1), hidden)
    distinct, places = np.unique(flat, return_inverse=True)
    return Sentences(argument, starts, places, distinct.tolist(), hidden)


def read_tokens(argument: str, given: Any) -> Sentences:
    """From an array of shape (sentences, tokens), or from anything that has a list per sentence."""
    if getattr(given, "ndim", None) == 2:
        return _of_matrix(argument, to_array(argument, given))
    items = _items(argument, given)
    try:
        found = core.number_items(items) or core.number_items(
            [_sentence(argument, one) for one in items]
        )
    except TypeError as error:  # such as a list, which has no hash
        fault = f"{argument} must have one tag for each token of each sentence ({error})"
        raise InputError(Problem("bad_shape", fault)) from None
    assert found
    return Sentences(argument, *found)


def as_sentences(argument: str, given: Any) -> Any:
    """Something that can be read more than once: an array as it is, and otherwise a list."""
    is_array = isinstance(given, Argmax) or getattr(given, "ndim", 0) > 1
    return given if is_array else _items(argument, given)


def holds_scores(sentences: Any) -> bool:
    """Whether each token of what `as_sentences` gave has a score per tag, and not one tag."""
    if isinstance(sentences, Argmax) or not isinstance(sentences, list):
        return len(sentences.shape) > 2
    tokens = (token for one in sentences if _is_nested(one) for token in one)
    return _is_nested(next(tokens, None))


def read_best_tags(sentences: Any, tags: Sequence[object], class_axis: object) -> Sentences:
    """The tag of each token's highest score, or NaN if one of its scores is."""
    if isinstance(sentences, list):
        if class_axis not in (None, -1, 2):
            raise InputError("class_axis is for an array: in lists, each token has its scores")
        each = [to_array("y_score", one) for one in sentences]
        for one in each:
            _require_width(one.shape if len(one) else (0, len(tags)), 2, -1, len(tags))
        starts = np.cumsum([0, *map(len, each)])
        best = argmax(np.concatenate([one.reshape(-1, len(tags)) for one in each]), None).best
    else:
        best, shape = argmax(sentences, class_axis)
        axis = read_class_axis(class_axis, shape)
        _require_width(shape, 3, axis, len(tags))
        count, length = np.delete(shape, axis).tolist()
        starts = np.arange(count + 1) * length
    best = to_array("y_score", best).ravel()
    hidden = np.ma.getmaskarray(best) if np.ma.is_masked(best) else None
    # The place of a NaN is -1, and so the last.
    return Sentences("y_score", starts, np.ma.getdata(best), [*tags, math.nan], hidden)


def _require_width(shape: tuple[int, ...], axes: int, class_axis: int, tags: int) -> None:
    if len(shape) != axes or shape[class_axis] != tags:
        fault = f"y_score needs a score for each of {tags:,} tags at each token, not shape {shape}"
        raise InputError(Problem("bad_shape", fault))


def read_kept(mask: Any, truth: Sentences) -> Array:
    """Flag the tokens that count, from a mask with an entry per token, per sentence or for all."""
    if _is_nested(mask):
        mask = as_sentences("mask", mask) if getattr(mask, "ndim", 0) != 1 else mask
    if not _is_nested(mask) or not any(map(_is_nested, mask[:1])):
        sizes, per_sentence = np.diff(truth.starts), to_array("mask", mask)
        if per_sentence.shape not in ((), sizes.shape):
            fault = f"y_true has {len(sizes):,} sentences, but mask has {len(per_sentence):,}"
            raise InputError(Problem("bad_shape", fault))
        column = np.broadcast_to(per_sentence, sizes.shape)[:, None]
        return _flags(read_tokens("mask", column)).repeat(sizes)
    tokens = read_tokens("mask", mask)
    tokens.require_shape_of(truth)
    return _flags(tokens)


def _flags(mask: Sentences) -> Array:
    labels = map(as_label, mask.distinct)
    flags = mask.spread([int(label) if label in (0, 1) else 2 for label in labels])
    if (is_bad := flags == 2).any():
        mask.refuse(first(is_bad), _BAD_MASK)
    return np.asarray(flags == 1)
