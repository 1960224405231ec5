"""What a program can see of the library, through public names alone."""

import importlib
import inspect
import math
import warnings
from functools import cache

import numpy as np

import streameval as se

MODULES = ["streameval", "streameval.report", "streameval.integrations.prometheus"]
FRAMEWORKS = {
    "streameval.integrations.dask": "dask",
    "streameval.integrations.lightning": "lightning",
    "streameval.integrations.spark": "pyspark",
    "streameval.integrations.torch": "torch",
    "streameval.integrations.transformers": "transformers",
}
PROTOCOLS = ["__add__", "__radd__", "__iadd__", "__call__", "_repr_html_"]
PROTOCOLS += ["__len__", "__iter__", "__getitem__", "__contains__"]
# These build results from private states, and the manual never offered them.
INTERNAL = {"of_state", "of_found_labels"}

# NumPy promises that RandomState, unlike Generator, draws the same numbers in every version.
_RANDOM, _ROWS = np.random.RandomState(0), 600
CLASSES = ["cat", "dog", "yak"]
_CLASS = _RANDOM.choice(3, _ROWS, p=[0.45, 0.35, 0.2])
_HOT = np.eye(3, dtype=int)[_CLASS]
_LOGITS = {side: _HOT * gain + _RANDOM.randn(_ROWS, 3) for side, gain in [("a", 1), ("b", 1.4)]}
_TIMES = 1_700_000_000 + 60 * np.arange(_ROWS)
_GROUPS, _WEIGHTS = np.arange(_ROWS) % 12, _RANDOM.randint(1, 9, _ROWS) / 2


def batches(side):
    """Keywords for the `update` of each task, from the worse model "a" or the better one "b"."""
    odds, labels = np.exp(_LOGITS[side]), np.array(CLASSES)[_CLASS]
    scores = (odds / odds.sum(axis=1, keepdims=True)).round(6)
    return {
        "binary": {"y_true": _HOT[:, 0], "y_score": scores[:, 0]},
        "confusion": {"y_true": labels, "y_pred": np.array(CLASSES)[scores.argmax(axis=1)]},
        "multiclass": {"y_true": labels, "y_score": scores},
        "multilabel": {"y_true": _HOT, "y_score": scores},
    }


def _fed(accumulator, batch, **keywords):
    accumulator.update(**batch, **keywords)
    return accumulator


@cache
def classifiers(side="a"):
    rows, found = batches(side), {}
    for name, template in {
        "binary": se.Binary(),
        "bounded binary": se.Binary(max_bytes=2048),
        "confusion": se.Confusion(),
        "multiclass": se.Multiclass(CLASSES, top_k=[2]),
        "bounded multiclass": se.Multiclass(CLASSES, max_bytes=6144),
        "multilabel": se.Multilabel(CLASSES, threshold=0.4),
    }.items():
        batch = rows[name.removeprefix("bounded ")]
        found[name] = _fed(template.copy(), batch)
        found[f"grouped {name}"] = _fed(se.Grouped(template), batch, group=_GROUPS)
    found["weighted grouped binary"] = _fed(
        se.Grouped(se.Binary()), rows["binary"], group=_GROUPS, sample_weight=_WEIGHTS
    )
    return found


@cache
def accumulators():
    rows = batches("a")["binary"]
    return classifiers() | {
        "window": _fed(se.Window(se.Binary(), span="1d", step="1h"), rows, time=_TIMES, mask=True),
        "recent": _fed(se.Recent(se.Binary(), rows=99), rows, mask=True),
        "alarms": _fed(se.Alarms(), {"y_score": rows["y_score"]}, time=_TIMES, source="pump"),
    }


@cache
def results():
    """One of every kind."""
    found = {name: one.compute() for name, one in accumulators().items()}
    found["alarms"] = accumulators()["alarms"].compute([se.Incident(*_TIMES[[30, 90]])])
    for name in ("confusion", "multiclass", "bounded multiclass", "multilabel", "grouped binary"):
        found[f"part of {name}"] = found[name][next(iter(found[name]))]
        found |= {f"{a} of {name}": getattr(found[name], a) for a in ("macro", "weighted", "micro")}
    for name in ("binary", "confusion", "multiclass", "grouped binary"):
        found[f"comparison of {name}"] = se.compare(found[name], classifiers("b")[name])
    return found | {
        "pooled": found["grouped multiclass"].pooled,
        "operating point": found["binary"].precision_at_recall(0.8),
        "bounded operating point": found["bounded binary"].best_fbeta(),
        "rank": found["binary"].at_rank(10),
        "macro rank": found["grouped binary"].macro.at_rank(10),
        "pr curve": found["binary"].pr_curve(),
        "roc curve": found["binary"].roc_curve(),
        "alarm point": found["alarms"].at_threshold(0.5),
        "alarm curve": found["alarms"].curve(),
    }


def instances():
    return (
        {f"{name} accumulator": one for name, one in accumulators().items()}
        | {f"{name} result": one for name, one in results().items()}
        | {"incident": se.Incident(0, 60, "pump")}
    )


def signature(function):
    """Its parameters in order, as "name", "name=default" and the usual markers."""
    found = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in found.parameters.values()]
    return str(inspect.Signature(bare))


def describe(value):
    """The signature of what can be called, and the type of the rest as far as it is public."""
    if isinstance(value, type) and issubclass(value, BaseException):
        return sorted(base.__name__ for base in value.__mro__)
    if inspect.isroutine(value) or isinstance(value, type):
        return signature(value)
    public = type(value).__module__.partition(".")[0] in ("builtins", "numpy", "datetime")
    return type(value).__name__ if public and value is not None else "anything"


def members(thing):
    names = [name for name in dir(thing) if name[0] != "_" and name not in INTERNAL]
    names += [name for name in PROTOCOLS if name in dir(thing)]
    if hasattr(thing, "paired"):  # a comparison also answers to its keys
        names += list(thing.to_dict())
    # Operators pass their argument by position, so its name is free to change.
    return {
        name: "anything" if name in PROTOCOLS else describe(getattr(thing, name)) for name in names
    }


def exports(module):
    module = importlib.import_module(module)
    return {name: describe(getattr(module, name)) for name in module.__all__}


def integration_instance(module, name):
    made = getattr(importlib.import_module(module), name)
    return made({"doors": se.Binary()} if name == "Collector" else se.Binary())


def integration_members(module):
    """Those of each class, without the hooks that only the framework calls."""
    return {
        name: {
            member: kind
            for member, kind in members(integration_instance(module, name)).items()
            if not any(
                hasattr(base, member) and not base.__module__.startswith("streameval")
                for base in made.__mro__
            )
        }
        for name in importlib.import_module(module).__all__
        if isinstance(made := getattr(importlib.import_module(module), name), type)
    }


def sampled(name):
    """The result, or with "paired" or "unpaired" before its name, its comparison with model b."""
    how, _, task = name.partition(" ")
    if how not in ("paired", "unpaired"):
        return results()[name]
    return se.compare(classifiers("a")[task], classifiers("b")[task], seed=3)


def _intervals(name):
    metrics = ["accuracy", "precision", "recall", "f1", "specificity", "balanced_accuracy", "mcc"]
    metrics += ["average_precision", "roc_auc", "top_2_accuracy"]
    result, found = sampled(name), {}
    start = "delta_" if hasattr(result, "paired") else ""
    for average in ("", "macro_", "weighted_", "micro_", "pooled_"):
        for metric in metrics:
            try:
                ends = result.interval(key := start + average + metric)
            except se.InputError:
                continue
            if not math.isnan(ends[0]):
                found[key] = ends
    return found


def intervals():
    names = [*classifiers(), "operating point", "part of multiclass", "macro of multiclass"]
    names += [("paired " if "grouped" in name else "unpaired ") + name for name in classifiers()]
    return {name: _intervals(name) for name in names}


def snapshot():
    with warnings.catch_warnings(action="ignore", category=se.StreamevalWarning):
        return {
            "exports": {module: exports(module) for module in [*MODULES, *FRAMEWORKS]},
            "members": {name: members(one) for name, one in instances().items()},
            "integration members": {
                module: integration_members(module) for module in [MODULES[-1], *FRAMEWORKS]
            },
            **{
                method: {
                    name: list(getattr(one, method)())
                    for name, one in results().items()
                    if hasattr(one, method)
                }
                for method in ("to_dict", "to_columns")
            },
            "intervals": intervals(),
            "intervals at level 0.9 and seed 7": {
                name: results()[name].interval(key, 0.9, 7)
                for name, key in [("binary", "f1"), ("grouped binary", "f1")]
            },
            "comparisons": {
                name: result.to_dict() | {"dominant": result.dominant}
                for name, result in results().items()
                if name.startswith("comparison")
            },
        }
