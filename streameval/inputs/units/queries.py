"""The forms in which `Ranking` takes its queries, each to flat lists of candidates."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set, ValuesView
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import numpy as np

from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, column_names, describe, first, to_array
from streameval.inputs.labels import as_label
from streameval.inputs.numbers import as_numbers, score_problem

MOST_GRADE = float(np.finfo(np.float32).max)  # so that no sum of grades overflows
_BAD_GRADE = Problem("bad_truth", "is not a grade, which is a finite number that is not negative")
_PAD = "pad the queries to one length, and drop the padding with mask="
# What pads a list of ids: in a masked array, in a vector index's answer, and in torch's labels.
_MARKS = frozenset({None, -1, -100})


class Queries(NamedTuple):
    """Query i has the candidates `starts[i]:starts[i + 1]`. Without scores they are best first.

    The grades of the items that it did not retrieve are `missed`, under starts of their own.
    """

    starts: Array
    grades: Array
    scores: Array | None
    missed_starts: Array | None = None
    missed: Array | None = None
    is_query: Array | None = None  # false for a row that is all padding
    # Words the error for the candidate at a position, whose grade or score is bad.
    refuse: Callable[[int], NoReturn] | None = None


def _starts(sizes: Any) -> Array:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _matrix(argument: str, value: object) -> Array:
    try:
        return to_array(argument, value)
    except InputError:
        rows = _plain(value)
        if not isinstance(rows, list | tuple):
            raise
        sizes = {len(row) for row in map(_plain, rows) if isinstance(row, list | tuple)}
        if len(sizes) < 2:
            raise
    fault = f"has rows of {min(sizes)} to {max(sizes)} candidates"
    raise InputError(Problem("bad_shape", fault, _PAD).about(argument))


def _kept(mask: object, shape: tuple[int, ...]) -> Array:
    flags = _matrix("mask", mask)
    if flags.shape not in (shape, shape[:1]):
        fault = f"has shape {flags.shape}, but the candidates have shape {shape}"
        raise InputError(Problem("bad_shape", fault).about("mask"))
    kept = as_numbers(flags) == 1
    if flags.dtype != bool and (bad := ~kept & (as_numbers(flags) != 0)).any():
        _refuse("mask", flags, first(bad), Problem("bad_mask", "is neither True nor False"))
    return np.broadcast_to(kept if kept.ndim == 2 else kept[:, None], shape)


def _refuse(argument: str, values: Array, at: int, problem: Problem) -> NoReturn:
    position = tuple(map(int, np.unravel_index(at, values.shape)))
    raise RowError(argument, position, problem, describe(values.flat[at]))


def scored(y_true: object, y_score: object, mask: object) -> Queries:
    """A row of scores per query, with a row of grades or the position of the one relevant item."""
    truth, scores = _matrix("y_true", y_true), _matrix("y_score", y_score)
    if truth.shape == scores.shape == (0,):
        truth = scores = scores.reshape(0, 0)
    if scores.ndim != 2:
        fault = f"has shape {scores.shape}, but must have a row of candidates for each query"
        advice = (
            "for one query pass [grades] and [scores], and for a row per candidate reshape them"
        )
        raise InputError(Problem("bad_shape", fault, advice).about("y_score"))
    queries, width = scores.shape
    kept = None if mask is None else _kept(mask, scores.shape)
    for array in truth, scores:
        if np.ma.is_masked(array) and array.shape == scores.shape:
            kept = ~np.ma.getmaskarray(array) & (True if kept is None else kept)
    if truth.shape != scores.shape:
        truth = _one_relevant(truth, scores.shape, kept)
    truth, scores = np.ma.getdata(truth), np.ma.getdata(scores)
    grades, numbers = (
        as_numbers(a.reshape(-1) if kept is None else a[kept]) for a in (truth, scores)
    )

    def refuse(index: int) -> NoReturn:
        at = index if kept is None else int(np.flatnonzero(kept)[index])
        if 0 <= float(grades[index]) <= MOST_GRADE:
            _refuse("y_score", scores, at, score_problem(scores.flat[at : at + 1]))
        advice = "if it marks padding, drop it with mask=" if grades[index] < 0 else ""
        _refuse("y_true", truth, at, _BAD_GRADE._replace(advice=advice))

    if kept is None:
        return Queries(np.arange(queries + 1) * width, grades, numbers, refuse=refuse)
    sizes = kept.sum(axis=1)
    return Queries(_starts(sizes), grades, numbers, is_query=sizes > 0, refuse=refuse)


def _one_relevant(truth: Array, shape: tuple[int, ...], kept: Array | None) -> Array:
    """The grades, from the position of the one relevant candidate of each query."""
    queries, width = shape
    if truth.shape not in ((queries,), (queries, 1)):
        raise InputError(
            f"y_true has shape {truth.shape}, but must be grades of shape {shape} like y_score, "
            f"or {queries:,} positions of the relevant candidate"
        )
    index = np.ma.filled(as_numbers(truth.reshape(-1)).astype(np.float64), np.nan)
    counts = np.ones(queries, bool) if kept is None else kept.any(axis=1)
    is_position = (index >= 0) & (index < width) & (index == np.floor(index))
    if (bad := counts & ~is_position).any():
        fault = f"is not the position of one of the {width:,} candidates"
        _refuse("y_true", truth.reshape(-1), first(bad), Problem("bad_truth", fault))
    grades = np.zeros(shape, bool)
    grades[np.flatnonzero(counts), index[counts].astype(np.intp)] = True
    if kept is not None and (bad := (grades > kept).any(axis=1)).any():
        problem = Problem("bad_truth", "is the position of a candidate that mask drops")
        _refuse("y_true", truth.reshape(-1), first(bad), problem)
    return grades


def _plain(value: Any) -> Any:
    """An array, a tensor or a table as lists of Python's own values, which hash by their value."""
    if column_names(value):
        return to_array("ranked", value).tolist()
    for method in "tolist", "to_pylist", "to_list":
        if hasattr(value, method):
            return getattr(value, method)()
    return list(value) if isinstance(value, range | ValuesView | Iterator) else value


def _per_query(argument: str, value: object) -> list[Any]:
    rows = _plain(value)
    if not isinstance(rows, list | tuple):
        raise InputError(
            f"{argument} must be a list with an entry for each query, not {describe(value)}"
        )
    return [row if type(row) in (list, set, dict) else _plain(row) for row in rows]


def listed(y_true: object, ranked: object, mask: object, min_relevance: float) -> Queries:
    """Per query, the relevant ids and the retrieved ones: best first, or with their scores."""
    judged, lists = _per_query("y_true", y_true), _per_query("ranked", ranked)
    if len(judged) != len(lists):
        raise InputError(f"y_true has {len(judged):,} queries, but ranked has {len(lists):,}")
    for query, ids in enumerate(lists):
        if not isinstance(ids, list | tuple | Mapping):
            problem = Problem("bad_shape", "is not a list of ids, best first")
            raise RowError("ranked", (query,), problem, describe(ids))
    is_query = None
    if mask is not None and _matrix("mask", mask).ndim == 1:  # the lists may then be ragged
        is_query = _kept(mask, (len(lists), 1))[:, 0]
        for query in np.flatnonzero(~is_query).tolist():
            judged[query], lists[query] = [], []
    elif mask is not None:
        kept = _kept(mask, _matrix("ranked", lists).shape)
        lists = [
            [one for one, keep in zip(*pair, strict=True) if keep]
            for pair in zip(lists, kept.tolist(), strict=True)
        ]
    if getattr(y_true, "ndim", None) == 2:
        _refuse_trailing_zeros(judged)
    # A plain collection says that its ids are relevant, whatever grade that takes.
    grades, missed, examples = [], [], {}
    for query, (truth, ids) in enumerate(zip(judged, lists, strict=True)):
        try:
            own = _graded(query, truth, max(1, min_relevance))
            if _is_padded(ids, distinct := set(ids)) and not isinstance(ids, Mapping):
                lists[query] = ids = [one for one in ids if one in own or not _is_mark(one)]
                distinct = set(ids)
            if len(distinct) < len(ids):
                _refuse_repeat(query, ids)
        except TypeError:  # an entry has no hash
            raise RowError(
                "y_true or ranked", (query,), "an id is not a number or a string"
            ) from None
        if own and ids:
            examples[type(next(iter(own))), type(next(iter(ids)))] = query
        grades.append([own.pop(one, 0) for one in ids])
        missed.append(own.values())
    for query in examples.values():
        _require_alike(query, _graded(query, judged[query], 1), lists[query])
    found = Queries(
        _starts(list(map(len, grades))),
        _grades(grades, "y_true"),
        None,
        _starts(list(map(len, missed))),
        _grades(missed, "y_true"),
        is_query,
    )
    return (
        found._replace(scores=_scores(lists))
        if any(isinstance(ids, Mapping) for ids in lists)
        else found
    )


def _is_mark(one: object) -> bool:
    return one in _MARKS or (isinstance(one, float) and math.isnan(one))


def _is_padded(ids: Collection[Any], distinct: Set[Any]) -> bool:
    """A table pads with NaN, which a set cannot look up, and only at the end of a row."""
    if not _MARKS.isdisjoint(distinct):
        return True
    return isinstance(ids, list | tuple) and bool(ids) and _is_mark(ids[-1])


def _refuse_trailing_zeros(judged: Sequence[Sequence[Any]]) -> None:
    """0 may be an id, so it cannot be skipped. A row of only 0s and 1s has an error of its own."""
    for query, ids in enumerate(judged):
        if ids[-2:] == [0, 0] and any(one not in (0, 1) for one in ids):
            problem = Problem("bad_truth", "seems to be padded with the id 0", "pad it with -1")
            raise RowError("y_true", (query,), problem, describe(ids))


def _graded(query: int, truth: Any, grade: float) -> dict[Any, Any]:
    if isinstance(truth, Mapping):
        return dict(truth)
    if not isinstance(truth, list | tuple | Set):
        if as_label(truth) is None or truth in _MARKS:
            problem = Problem(
                "bad_truth",
                "is neither an id, a collection of ids, nor a dict of grades",
                "if it marks padding, drop it with mask=",
            )
            raise RowError("y_true", (query,), problem, describe(truth))
        return {truth: grade}
    own = dict.fromkeys(truth, grade)
    if _is_padded(truth, own.keys()):
        truth = [one for one in truth if not _is_mark(one)]
        own = dict.fromkeys(truth, grade)
    if len(own) < len(truth) and own.keys() <= {0, 1}:
        problem = Problem("bad_truth", "looks like flags", "with ranked=, list the relevant ids")
        raise RowError("y_true", (query,), problem, describe(truth))
    return own


def _refuse_repeat(query: int, ids: Sequence[Any]) -> NoReturn:
    seen: set[Any] = set()
    rank = next(rank for rank, one in enumerate(ids) if one in seen or seen.add(one))  # type: ignore[func-returns-value]
    problem = Problem("other", "is retrieved twice", "pad with -1, or drop padding with mask=")
    raise RowError("ranked", (query, rank), problem, describe(ids[rank]))


def _is_fraction(one: object) -> bool:
    return isinstance(one, float) and not one.is_integer()


def _require_alike(query: int, relevant: Collection[Any], ids: Collection[Any]) -> None:
    """Ids that cannot be equal, such as "7" and 7, would score 0 in silence."""
    one, other = next(iter(relevant)), next(iter(ids))
    if any(hasattr(each, "detach") for each in (one, other)):
        raise RowError("y_true or ranked", (query,), "the ids are a list of tensors: stack them")
    if isinstance(other, tuple) and not isinstance(one, tuple):
        advice = "pass the ids alone, or a dict of their scores"
        problem = Problem("bad_shape", "is not an id", advice)
        raise RowError("ranked", (query, 0), problem, describe(other))
    for rank, each in enumerate(() if any(map(_is_fraction, relevant)) else ids):
        if _is_fraction(each):
            advice = "pass the ids, such as the indices of topk"
            problem = Problem("other", "is not whole, so it looks like a score", advice)
            raise RowError("ranked", (query, rank), problem, describe(each))
    if isinstance(one, str) != isinstance(other, str):
        fault = f"can never equal a relevant id such as {describe(one)}"
        problem = Problem("mixed_kinds", fault, "use numbers or strings, not both")
        raise RowError("ranked", (query, 0), problem, describe(other))


def _flat(each: Sequence[Collection[Any]], argument: str) -> tuple[Array, Array]:
    """The values as given, and as numbers."""
    given = to_array(argument, list(chain.from_iterable(each)))
    if given.ndim > 1:
        raise InputError(f"{argument} must have one number for each id")
    return given, as_numbers(given).astype(np.float64)


def _query_at(each: Sequence[Collection[Any]], index: int) -> tuple[int]:
    return (int(_starts(list(map(len, each))).searchsorted(index, "right")) - 1,)


def _grades(each: Sequence[Collection[Any]], argument: str) -> Array:
    given, grades = _flat(each, argument)
    if (bad := ~((grades >= 0) & (grades <= MOST_GRADE))).any():
        at = first(bad)
        raise RowError(argument, _query_at(each, at), _BAD_GRADE, describe(given[at]))
    return grades


def _scores(lists: Sequence[Any]) -> Array:
    each = [ids.values() if isinstance(ids, Mapping) else range(0, -len(ids), -1) for ids in lists]
    given, scores = _flat(each, "ranked")
    if (bad := np.isnan(scores)).any():
        at = first(bad)
        raise RowError(
            "ranked", _query_at(each, at), score_problem(given[at:]), describe(given[at])
        )
    return scores
