"""The recorded releases, and what it means to keep their promises."""

import inspect
import re
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[1] / "golden"


def each(pattern):
    """Runs a test with each `path` of that name in the folders of the releases."""
    paths = sorted(GOLDEN.glob(f"release-*/{pattern}"))
    assert paths, pattern
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(GOLDEN)) for p in paths])


def words(text):
    """The names in a text. A key such as `recall_at_fpr_0.01` or `f1/cat` is one name."""
    return set(re.findall(r"[a-zA-Z](?:\w|\.\d|/cat)*", text))


def parameters(signature):
    return inspect.signature(eval(f"lambda {signature[1:-1]}: None")).parameters


def signature_breaks(recorded, function):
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
        elif old.default not in (old.empty, ...) and now[name].default != old.default:
            yield f"the default of {name} was {old.default!r}"
    by_position = sum(one.kind == one.POSITIONAL_ONLY for one in before.values())
    for name, new in now.items():
        optional = new.default is not new.empty or new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
        was_required = name in before and before[name].default is new.empty
        if not (optional or was_required or name in order[:by_position]):
            yield f"{name} is required"


def broken(recorded, facts):
    """The recorded lines that no longer hold. `facts` maps a line to its function, if any."""
    functions = {line.partition("(")[0]: function for line, function in facts.items() if function}
    found = []
    for line in recorded:
        name, bracket, rest = line.partition("(")
        if bracket and name in functions:
            found += [f"{line}: {how}" for how in signature_breaks(f"({rest}", functions[name])]
        elif line not in facts:
            found.append(line)
    return found
