"""The examples in docstrings run, and each export has one."""

import doctest
import importlib
from pathlib import Path

import pytest

import streameval as se
from streameval import report, results

ROOT = Path(se.__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "streameval").rglob("*.py"))
    if ">>> " in path.read_text()
]
FRAMEWORKS = {"dask", "lightgbm", "lightning", "spark", "torch", "transformers", "xgboost"}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_hold(name, tmp_path, monkeypatch):
    if (framework := name.removeprefix("streameval.integrations.").split(".")[0]) in FRAMEWORKS:
        pytest.importorskip(framework.replace("spark", "pyspark"))
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS)
    assert attempted and not failed


@pytest.mark.parametrize("module", [se, results, report], ids=lambda module: module.__name__)
def test_each_export_has_an_example(module):
    lacking = {name for name in module.__all__ if ">>> " not in getattr(module, name).__doc__}
    assert not lacking
