"""What `import streameval` loads, and what it leaves until it is used."""

import pickle
import subprocess
import sys

import pytest

import streameval as se

FED = "acc = se.Binary(); acc.update([0, 1, 1], [0.2, 0.9, 0.4]); result = acc.compute()"
ON_DEMAND = "formatting", "uncertainty", "alarms", "firings", "incidents", "report", "cli"


def fresh(code, given=b""):
    """What the code prints in a new interpreter."""
    program = (
        f"import sys, pickle, numpy; before = set(sys.modules); import streameval as se\n{code}"
    )
    return subprocess.check_output([sys.executable, "-c", program], input=given).decode().strip()


def loaded_by(code):
    return fresh(f"{code}\nprint(*set(sys.modules) - before)").split()


def on_demand(modules):
    return {word for name in modules for word in name.split(".") if word in ON_DEMAND}


def test_importing_loads_the_core_and_no_other_package():
    loaded = loaded_by("")
    packages = {name.split(".")[0] for name in loaded if name[0] != "_"} - sys.stdlib_module_names
    assert packages <= {"numpy", "sortedcontainers", "streameval"}
    assert "streameval.core" in loaded and not on_demand(loaded)
    assert not {"zipfile", "hashlib", "statistics", "difflib", "html"} & set(loaded)


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("result.to_dict(), result.figure('f1'), repr(result), repr(acc)", set()),
        ("se.from_bytes(acc.to_bytes())", set()),
        ("result.interval('f1')", {"uncertainty"}),
        ("str(result)", {"formatting"}),
    ],
)
def test_a_use_loads_only_what_it_needs(code, needed):
    assert on_demand(loaded_by(f"{FED}; {code}")) == needed


def test_every_public_name_is_listed_before_it_is_loaded():
    code = "print(set(se.__all__) - set(dir(se)), hasattr(se, 'Ternary')); from streameval import *"
    assert fresh(code) == "set() False"


def test_a_pickle_loads_the_classes_that_it_needs():
    kept = [se.Alarms(), se.Window(se.Grouped(se.Confusion()), span="1h", step="1m")]
    assert fresh("print(pickle.load(sys.stdin.buffer))", pickle.dumps(kept)) == str(kept)


def test_a_setting_of_a_class_that_is_not_loaded_is_still_refused():
    code = "try: se.Binary().span = '1h'\nexcept AttributeError as error: print(error)"
    assert fresh(code) == "Binary has no setting span: it is given when Window is created"
