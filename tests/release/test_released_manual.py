"""A program that follows a released manual keeps working. Additions pass, and removals fail."""

import pytest
import released_library as library
import released_programs as programs
from releases import broken, each, signature_breaks, words

PROGRAMS = ["command", "gauges", "route", "setting"]
_OF_TOP = "average_precision", "hit_rate", "ndcg", "precision", "recall", "reciprocal_rank"
_RANKS = ["r_precision", "reciprocal_rank", *(f"{n}_at_{k}" for n in _OF_TOP for k in (2, 10))]
# Breaks that were made on purpose. Each has its upgrade step in the changelog.
INTENDED = {
    "transformers has ComputeMetrics(template, keys=None, *, shift=False): "
    "the default of shift was False",
    'setting horizon defaults to "7d"',
    # The top of a class's rows is not the top of a query's list.
    *(f"keys {task} takes macro_{key}" for task in ("multiclass", "multilabel") for key in _RANKS),
    "results multiclass.macro has r_precision, of type float",
    "results multiclass.macro has reciprocal_rank, of type float",
    *(
        f"streameval has {start}, max_bytes=None, adaptive=False, ignore=None): "
        "the default of adaptive was False"
        for start in (
            "Binary(*, positive=1, threshold=..., from_logits=False",
            "Multiclass(classes, *, from_logits=None, top_k=(), confidence=False",
            "Multilabel(classes, *, threshold=..., from_logits=False, per_row=False",
        )
    ),
}


def recorded(path, part):
    return [line for line in path.read_text().splitlines() if line.split()[0] == part]


@each("manual.txt")
def test_the_record_is_sorted_and_all_of_it_is_checked(path):
    lines = path.read_text().splitlines()
    assert lines == sorted(set(lines))
    assert {line.split()[0] for line in lines} <= {*library.NEEDS, *PROGRAMS}


@each("manual.txt")
@pytest.mark.parametrize("part", library.NEEDS)
def test_the_library(path, part, monkeypatch, tmp_path):
    if part == "keras":
        pytest.importorskip("torch")
        monkeypatch.setenv("KERAS_BACKEND", "torch")
        monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    pytest.importorskip(library.NEEDS[part])
    lines = recorded(path, part)
    assert set(broken(lines, library.facts(part, words(" ".join(lines))))) - INTENDED == set()


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    return programs.facts(tmp_path_factory.mktemp("programs"))


@each("manual.txt")
@pytest.mark.parametrize("part", PROGRAMS)
def test_the_commands_and_the_monitor(path, part, facts):
    assert set(broken(recorded(path, part), facts)) - INTENDED == set()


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
