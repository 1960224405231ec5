"""The recorded releases, and what it means to keep their promises."""

import inspect
import json
from pathlib import Path

import pytest
from released_library import describe

FOLDERS = sorted((Path(__file__).parents[1] / "golden").glob("release-*"))
assert FOLDERS
SURFACES = {folder.name: json.loads((folder / "surface.json").read_text()) for folder in FOLDERS}
each_release = pytest.mark.parametrize("folder", FOLDERS, ids=list(SURFACES))


def each(section, only=None):
    """Runs a test with each `name` in that section of each release, and what was `recorded`."""
    cases = [
        pytest.param(name, recorded, id=f"{release}-{name}")
        for release, surface in SURFACES.items()
        for name, recorded in surface[section].items()
        if only is None or name in only
    ]
    return pytest.mark.parametrize(("name", "recorded"), cases)


def parameters(signature):
    return inspect.signature(eval(f"lambda {signature[1:-1]}: None")).parameters


def signature_breaks(recorded, function, defaults=True):
    """How a call that fitted the recorded signature could fail, or mean something else."""
    before, now = parameters(recorded), inspect.signature(function).parameters
    order = [name for name, one in now.items() if one.kind <= one.POSITIONAL_OR_KEYWORD]
    for position, (name, old) in enumerate(before.items()):
        if old.kind in (old.VAR_POSITIONAL, old.VAR_KEYWORD):
            if not any(one.kind == old.kind for one in now.values()):
                yield f"{old} is gone"
        elif old.kind == old.POSITIONAL_ONLY:
            if position >= len(order):
                yield f"{name} is gone"
        elif name not in now or now[name].kind not in (old.kind, old.POSITIONAL_OR_KEYWORD):
            yield f"{name} is gone, or is passed in another way"
        elif old.kind != old.KEYWORD_ONLY and order.index(name) != position:
            yield f"{name} has moved"
        elif defaults and old.default is not old.empty and now[name].default != old.default:
            yield f"the default of {name} was {old.default!r}"
    by_position = sum(one.kind == one.POSITIONAL_ONLY for one in before.values())
    for name, new in now.items():
        optional = new.default is not new.empty or new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
        was_required = name in before and before[name].default is new.empty
        if not (optional or was_required or name in order[:by_position]):
            yield f"{name} is required"


def breaks(thing, recorded, free_defaults=()):
    """Each way in which a module or an object falls short of its recorded members."""
    found = []
    for name, kind in recorded.items():
        if not hasattr(thing, name):
            problems = ["it is gone"]
        elif isinstance(kind, list):
            problems = [
                f"it is no {base}" for base in set(kind) - set(describe(getattr(thing, name)))
            ]
        elif kind.startswith("("):
            problems = signature_breaks(kind, getattr(thing, name), name not in free_defaults)
        else:
            types = [base.__name__ for base in type(getattr(thing, name)).__mro__]
            fits = kind == "anything" or (kind in types and "generic" not in types)
            problems = [] if fits else [f"it was a {kind}, and is a {types[0]}"]
        found += [f"{name}: {problem}" for problem in problems]
    return found
