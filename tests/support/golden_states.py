"""The rows behind the files in golden/. Those files are never written again."""

import math

import numpy as np

import streameval as se

_ROWS = np.arange(60)
_LABELS = (_ROWS * 7 % 5 < 2).astype(int)
_SCORES = (_ROWS * 37 % 53) / 64
_MATRIX = np.stack([_SCORES, _SCORES[::-1], (_ROWS % 7) / 10], axis=1)
_TIMES = 1_700_000_000 + _ROWS * 11 % 60 * 7
_NAMES = np.array(["cat", "dog", "émeu"])


def _fed(accumulator, *columns, **keywords):
    accumulator.update(*columns, **keywords)
    return accumulator


def states():
    with_missed = _fed(
        se.Binary(positive="émeu", threshold=-math.inf), _NAMES[1 + _LABELS], _SCORES / 3
    )
    with_missed.add_missed(4)
    return {
        "window": _fed(se.Window(se.Binary(), span="3m", step="1m"), _LABELS, _SCORES, time=_TIMES),
        "window-grouped": _fed(
            se.Window(se.Grouped(se.Confusion()), span="1h", step="2m"),
            _NAMES[_LABELS],
            _NAMES[2 - _ROWS % 3],
            time=_TIMES,
            group=_ROWS % 4,
        ),
        "recent": _fed(se.Recent(se.Multiclass(_NAMES), rows=25), _NAMES[_ROWS % 3], _MATRIX),
        "alarms": _fed(se.Alarms(), _SCORES, time=_TIMES, source=_NAMES[2 - _ROWS % 3]),
        "empty": se.Binary(),
        "binary": _fed(se.Binary(), _LABELS, _SCORES),
        "binary-missed": with_missed,
        "binary-weighted": _fed(se.Binary(), _LABELS, _SCORES, sample_weight=_ROWS / 8),
        "binary-bounded": _fed(
            se.Binary(threshold=0, max_bytes=512, adaptive=False), _LABELS, 4 * _SCORES - 1
        ),
        "confusion": _fed(
            se.Confusion(), _NAMES[2 - _ROWS % 3], _NAMES[_LABELS], sample_weight=_ROWS
        ),
        "multiclass": _fed(se.Multiclass(3, top_k=[2], ignore=-100), _ROWS % 3, _MATRIX),
        "multilabel": _fed(
            se.Multilabel(_NAMES, threshold=[0.25, 0.5, 0.75]), _MATRIX[::-1] > 0.3, _MATRIX
        ),
        "grouped": _fed(se.Grouped(se.Binary()), _LABELS, _SCORES, group=_NAMES[2 - _ROWS % 3]),
        "grouped-bounded": _fed(
            se.Grouped(se.Multiclass(3, max_bytes=768, adaptive=False)),
            _ROWS % 3,
            _MATRIX,
            group=_ROWS % 2,
        ),
    }


def states_with_new_settings():
    """Those of format 2 that are not compressed."""
    truth, logits, classes = _MATRIX[::-1] > 0.3, 8 * _MATRIX - 3, _ROWS % 3
    return {
        "multiclass-background": _fed(
            se.Multiclass(3, top_k=2, background=0, ignore=[-100, 255]), _ROWS % 3, _MATRIX
        ),
        "binary-logits": _fed(se.Binary(from_logits=True), _LABELS, logits[:, 0]),
        "multilabel-logits": _fed(se.Multilabel(3, from_logits=True), truth, logits),
        "multilabel-per-row": _fed(
            se.Multilabel(_NAMES, per_row=True), truth, _MATRIX, sample_weight=_ROWS / 8
        ),
        "multiclass-confidence": _fed(se.Multiclass(3, confidence=True), classes, _MATRIX),
        "grouped-bounded-confidence": _fed(
            se.Grouped(se.Multiclass(3, confidence=True, max_bytes=1024, adaptive=False)),
            classes,
            _MATRIX,
            group=_ROWS % 2,
        ),
        "window-per-row": _fed(
            se.Window(se.Multilabel(3, per_row=True), span="3m", step="1m"),
            truth,
            _MATRIX,
            time=_TIMES,
        ),
        "recent-logits": _fed(
            se.Recent(se.Binary(from_logits=True), rows=25), _LABELS, logits[:, 0]
        ),
    }


def states_to_compress():
    """Each has arrays that are long enough to be packed."""
    rows = np.arange(1500)
    labels, times = (rows * 7 % 5 < 2).astype(int), 1_700_000_000 + rows * 11 % 1500
    scores = rows * rows % 9973 / 9973
    matrix = np.stack([scores, scores[::-1], rows % 256 / 256], axis=1).astype(np.float32)
    logits = np.concatenate([[-math.inf, math.inf], 8 * matrix[2:, 0] - 3]).astype(np.float32)
    many = np.arange(70_000)
    return {
        "binary": _fed(se.Binary(from_logits=True), labels, logits),
        "binary-float64": _fed(se.Binary(), labels, scores),
        "binary-weighted": _fed(se.Binary(), labels, matrix[:, 0], sample_weight=rows / 8),
        "binary-whole-weights": _fed(se.Binary(), labels, matrix[:, 0], sample_weight=rows % 300),
        "binary-two-chunks": _fed(se.Binary(), many % 1000 == 0, many / 2**17),
        "binary-bounded": _fed(se.Binary(max_bytes=1 << 16, adaptive=False), labels, matrix[:, 0]),
        "confusion": _fed(se.Confusion(300), rows % 300, rows * rows % 293, sample_weight=rows),
        "multiclass": _fed(se.Multiclass(_NAMES, confidence=True), _NAMES[rows % 3], matrix),
        "multilabel": _fed(se.Multilabel(3, per_row=True), matrix[::-1] > 0.3, matrix),
        "grouped": _fed(se.Grouped(se.Binary()), labels, matrix[:, 0], group=rows % 7),
        "window": _fed(
            se.Window(se.Binary(), span="15m", step="5m"), labels, matrix[:, 0], time=times
        ),
        "recent": _fed(se.Recent(se.Binary(), rows=1200), labels, matrix[:, 0]),
        "alarms": _fed(se.Alarms(step="2s"), matrix[:, 0], time=times, source=_NAMES[rows % 2]),
    }


def states_with_own_formulas():
    grades, scores = (_ROWS * 7 % 5 // 2).reshape(12, 5), _SCORES.round(1).reshape(12, 5)
    names = [f"émeu {query}" for query in range(12)]
    values = np.append(_SCORES[1:] / 3 - 0.1, math.inf)
    window = se.Window(se.Grouped(se.Ranking()), span="5m", step="1m")
    tags = ["O", "B-émeu", "I-émeu", "B-kiwi", "I-kiwi"]
    numbers = (_ROWS**2 // 7 % 5).reshape(12, 5), (_ROWS**2 // 8 % 5).reshape(12, 5)
    texts = np.array(tags)[np.array(numbers)]
    return {
        "spans": _fed(se.Spans(tags, scheme="IOB2"), *numbers),
        "spans-grouped": _fed(se.Grouped(se.Spans()), *texts, group=_ROWS[:12] % 2),
        "mean": _fed(se.Mean(), _SCORES * 1e20 - 0.1, sample_weight=_ROWS % 4 / 3),
        "mean-grouped": _fed(se.Grouped(se.Mean()), values, group=_NAMES[_ROWS % 3]),
        "ranking": _fed(se.Ranking(), np.tile(grades, (2, 1)), np.tile(scores, (2, 1))),
        "ranking-ids": _fed(
            se.Ranking(min_relevance=1.5, empty="skip"),
            [{1: 2, 9: 0.1 * query} for query in range(12)],
            ranked=np.argsort(scores, kind="stable"),
            query=names,
        ),
        "ranking-window": _fed(
            window, grades, scores, query=_ROWS[:12] - 5, group=_ROWS[:12] % 2, time=_TIMES[:12]
        ),
    }
