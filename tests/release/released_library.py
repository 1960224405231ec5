"""What a program can see of the library, as lines of the record.

Each function asks only about the `names` that it is given: those in the manual when a release is
recorded, and those in the record when it is checked. A line with a signature comes with its
function, since a signature may grow.
"""

import importlib
import inspect
import warnings
from contextlib import suppress
from functools import cache

import numpy as np

import streameval as se

# Each part of the library, and the package that it needs.
MODULES = {"streameval": "numpy", "results": "numpy", "client": "urllib3", "report": "matplotlib"}
INTEGRATIONS = {name: name for name in ("dask", "keras", "lightgbm", "lightning", "sklearn")}
INTEGRATIONS |= {name: name for name in ("torch", "transformers", "xgboost")}
INTEGRATIONS |= {"prometheus": "prometheus_client", "spark": "pyspark"}
NEEDS = MODULES | INTEGRATIONS | {"keys": "numpy"}
OPERATORS = ["__add__", "__radd__", "__call__", "__iter__", "__getitem__", "_repr_html_"]
TYPES = ["bool", "int", "float", "ndarray", "timedelta"]

# NumPy promises that RandomState, unlike Generator, draws the same numbers in every version.
# The golden checkpoints hold these rows, so they must not change.
_RANDOM, _ROWS = np.random.RandomState(0), 600
CLASSES = np.array(["cat", "dog", "yak"])
_CLASS = _RANDOM.choice(3, _ROWS, p=[0.45, 0.35, 0.2])
LABELS, HOT = CLASSES[_CLASS], np.eye(3, dtype=int)[_CLASS]
_ODDS = np.exp(HOT + _RANDOM.randn(_ROWS, 3))
SCORES = (_ODDS / _ODDS.sum(axis=1, keepdims=True)).round(6)
PREDICTED = CLASSES[SCORES.argmax(axis=1)]
BINARY = {"y_true": HOT[:, 0], "y_score": SCORES[:, 0]}
_TIMES = 1_700_000_000 + 60 * np.arange(_ROWS)


def fed(accumulator, *columns, **keywords):
    accumulator.update(*columns, **keywords)
    return accumulator


@cache
def results():
    """One of every kind."""
    binary = fed(se.Binary(), **BINARY).compute()
    confusion = fed(se.Confusion(), LABELS, PREDICTED).compute()
    multiclass = fed(se.Multiclass(CLASSES, top_k=[2], confidence=True), LABELS, SCORES).compute()
    grouped = fed(se.Grouped(se.Binary()), **BINARY, group=np.arange(_ROWS) % 12).compute()
    incidents = [se.Incident(*_TIMES[[30, 90]])]
    alarms = fed(se.Alarms(), SCORES[:, 0], time=_TIMES, source="pump").compute(incidents)
    firings = se.evaluate_firings(_TIMES[::50], _TIMES[5::50], source="pump", incidents=incidents)
    return {
        "binary": binary,
        "binary.at_rank": binary.at_rank(10),
        "binary.at_threshold": binary.at_threshold(0.5),
        "binary.calibration_curve": binary.calibration_curve(),
        "binary.pr_curve": binary.pr_curve(),
        "binary.roc_curve": binary.roc_curve(),
        "confusion": confusion,
        "confusion[class]": confusion["cat"],
        "multiclass": multiclass,
        "multiclass.macro": multiclass.macro,
        "multilabel": fed(se.Multilabel(CLASSES, per_row=True), HOT, SCORES).compute(),
        "grouped": grouped,
        "grouped.macro": grouped.macro,
        "compare": se.compare(binary, binary),
        "alarms": alarms,
        "alarms.at_threshold": alarms.at_threshold(0.5),
        "alarms.curve": alarms.curve(),
        "alarms.outcomes": alarms.outcomes(0.5)[0],
        "firings": firings,
        "firings.by_source": firings.by_source()["pump"],
    }


def signature(function, names):
    """Only the parameters among the names. A default of ... is one that is free to change."""
    shown = []
    for one in inspect.signature(function).parameters.values():
        # The manual gives the effect of these defaults, and not their spelling.
        is_free = one.name in ("threshold", "level", "seed") and one.default is None
        one = one.replace(annotation=one.empty, default=... if is_free else one.default)
        if one.name in names or one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            shown.append(one)
        elif one.default is one.empty:  # a caller can only have passed it by position
            shown = [each.replace(kind=one.POSITIONAL_ONLY) for each in [*shown, one]]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def members(subject, thing, names, only=None):
    found = {f"{subject} has {name}": None for name in OPERATORS if name in dir(type(thing))}
    for name in names if only is None else names & set(only):
        try:
            value, line = getattr(thing, name), f"{subject} has {name}"
        except (AttributeError, se.InputError):
            continue
        found[line] = None
        if isinstance(value, type) and issubclass(value, Exception):
            bases = {base.__name__ for base in value.__mro__[1:]} & {"Exception", "Warning", *names}
            found |= dict.fromkeys(f"{line}, a kind of {base}" for base in bases)
        elif inspect.isroutine(value) or isinstance(value, type):
            found[line + signature(value, names)] = value
        elif type(value).__name__ in TYPES:
            found[f"{line}, of type {type(value).__name__}"] = None
    return found


def _accumulators(names):
    found, binary = {}, se.Binary()
    for thing in [
        binary,
        se.Confusion(),
        se.Multiclass(3),
        se.Multilabel(3),
        se.Grouped(binary),
        se.Window(binary, span="1d", step="1h"),
        se.Recent(binary, rows=9),
        se.Alarms(),
        se.Incident(0),
    ]:
        found |= members(f"streameval {type(thing).__name__}", thing, names)
    for thing in (binary, se.Multilabel(1)):
        default = np.ravel(thing.threshold)[0]
        found[f"streameval {type(thing).__name__} defaults to the threshold {default}"] = None
    return found


def _keys(names):
    found = []
    for name in names:
        for kind in ("binary", "confusion", "multiclass", "multilabel", "grouped", "compare"):
            with suppress(se.InputError):
                results()[kind].to_dict([name])
                found.append(f"keys {kind} takes {name}")
    for kind, result in results().items():
        for method in ("to_dict", "to_columns"):
            if hasattr(result, method):
                found += [
                    f"keys {kind} {method}() gives {key}" for key in getattr(result, method)()
                ]
    return dict.fromkeys(found)


def _instances(part, module):
    """Those whose members the manual shows, without what a framework's base class brings."""
    if part == "client":
        with module.Client("http://127.0.0.1:0", "s") as client:  # it has no rows to send
            yield client, None
    elif part == "torch":
        yield module.DeviceBuffer(se.Binary()), ["update", "flush", "compute"]
    elif part == "lightning":
        yield module.MetricsCallback(se.Binary()), ["results"]
    elif part == "transformers":
        yield module.ComputeMetrics(se.Binary()), ["result", "reset"]
    elif part == "keras":
        rows = BINARY["y_score"], BINARY["y_true"]
        yield module.MetricsCallback(se.Binary(), ["f1"], validation_data=rows), ["result"]
    elif part == "sklearn":
        yield module.scorer("f1"), ["set_score_request"]


def facts(part, names):
    with warnings.catch_warnings(action="ignore", category=se.StreamevalWarning):
        if part == "keys":
            return _keys(names)
        package = "streameval.integrations" if part in INTEGRATIONS else "streameval"
        module = se if part == "streameval" else importlib.import_module(f"{package}.{part}")
        if part == "results":  # they are exported for annotations, so their constructors are free
            found = dict.fromkeys(f"results has {name}" for name in names & set(module.__all__))
            for kind, result in results().items():
                found |= members(f"results {kind}", result, names)
            return found
        found = members(part, module, names, module.__all__)
        for thing, only in _instances(part, module):
            subject = "scorer" if part == "sklearn" else type(thing).__name__
            found |= members(f"{part} {subject}", thing, names, only)
        return found | (_accumulators(names) if module is se else {})
