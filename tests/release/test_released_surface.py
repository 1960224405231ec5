"""A program written against a release keeps working. Additions pass, and removals fail."""

import importlib

import pytest
import released_library as library
import released_programs as programs
from releases import SURFACES, breaks, each, parameters, signature_breaks

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")

# Accumulators can be compared, so their defaults are held to their effect and not their spelling.
REQUIRED = {
    "Alarms": {},
    "Binary": {},
    "Confusion": {},
    "Grouped": {"template": se.Binary()},
    "Multiclass": {"classes": 3},
    "Multilabel": {"classes": 3},
    "Recent": {"template": se.Binary(), "rows": 9},
    "Window": {"template": se.Binary(), "span": "1d", "step": "1h"},
}


@each("exports", library.MODULES)
def test_exports(name, recorded):
    module = importlib.import_module(name)
    assert set(recorded) <= set(module.__all__)
    assert breaks(module, recorded, free_defaults=REQUIRED) == []


@pytest.mark.parametrize("release", SURFACES)
@pytest.mark.parametrize("name", REQUIRED)
def test_default_settings(release, name):
    recorded = parameters(SURFACES[release]["exports"]["streameval"][name])
    defaults = {key: one.default for key, one in recorded.items()}
    plain, explicit = (
        getattr(se, name)(**given) for given in (REQUIRED[name], defaults | REQUIRED[name])
    )
    assert plain == explicit
    assert plain.to_bytes() == explicit.to_bytes()


@each("members")
def test_members(name, recorded):
    assert breaks(library.instances()[name], recorded) == []


@each("integration members", library.MODULES)
def test_members_of_the_collector(name, recorded):
    assert breaks(library.integration_instance(name, "Collector"), recorded["Collector"]) == []


@each("to_dict")
def test_default_keys_are_the_same_and_in_order(name, recorded):
    assert list(library.results()[name].to_dict()) == recorded


@each("to_columns")
def test_columns(name, recorded):
    assert [key for key in library.results()[name].to_columns() if key in recorded] == recorded


@pytest.mark.sampled(4)
@each("intervals")
def test_seeded_intervals(name, recorded):
    result = library.sampled(name)
    found = {key: list(result.interval(key)) for key in recorded}
    assert found == {key: pytest.approx(ends, abs=1e-9) for key, ends in recorded.items()}


@each("intervals at level 0.9 and seed 7")
def test_another_level_and_seed(name, recorded):
    assert library.results()[name].interval("f1", 0.9, 7) == pytest.approx(recorded, abs=1e-9)


@each("comparisons")
def test_comparisons(name, recorded):
    result = library.results()[name]
    assert {key: getattr(result, key) for key in recorded} == pytest.approx(recorded, abs=1e-9)


@each("flags")
def test_flags(name, recorded):
    assert {flag: programs.flag_kind(name, flag) for flag in recorded} == recorded


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return programs.command_outputs(tmp_path_factory.mktemp("commands"))


@each("commands")
def test_json_of_commands(outputs, name, recorded):
    assert set(recorded) - outputs[name] == set()


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return programs.monitor_answers(tmp_path_factory.mktemp("monitor"))


@each("monitor")
def test_routes_json_and_prometheus_names(answers, name, recorded):
    assert set(recorded) - answers[name] == set()


@pytest.mark.parametrize(
    ("function", "is_break"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a=0, b=1, c=2, d=3, *, e=4: 0, False),
        (lambda b=1, a=0, *, c=2: 0, True),
        (lambda x, b=1, *, c=2: 0, True),
        (lambda a, /, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, b, *, c=2: 0, True),
        (lambda a, b=1, *, c=3: 0, True),
        (lambda a, b=1, *, c=2, d: 0, True),
        (lambda a, b=1: 0, True),
    ],
)
def test_what_breaks_a_signature(function, is_break):
    assert any(signature_breaks("(a, b=1, *, c=2)", function)) == is_break
