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
        "binary-bounded": _fed(se.Binary(threshold=0, max_bytes=512), _LABELS, 4 * _SCORES - 1),
        "confusion": _fed(
            se.Confusion(), _NAMES[2 - _ROWS % 3], _NAMES[_LABELS], sample_weight=_ROWS
        ),
        "multiclass": _fed(se.Multiclass(3, top_k=[2], ignore=-100), _ROWS % 3, _MATRIX),
        "multilabel": _fed(
            se.Multilabel(_NAMES, threshold=[0.25, 0.5, 0.75]), _MATRIX[::-1] > 0.3, _MATRIX
        ),
        "grouped": _fed(se.Grouped(se.Binary()), _LABELS, _SCORES, group=_NAMES[2 - _ROWS % 3]),
        "grouped-bounded": _fed(
            se.Grouped(se.Multiclass(3, max_bytes=768)), _ROWS % 3, _MATRIX, group=_ROWS % 2
        ),
    }
