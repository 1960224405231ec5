"""States that have a good checksum, but that no accumulator wrote."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from fuzzing import is_refused, mutant

import streameval as se
from streameval.state.saving import archive

GOLDEN = Path(__file__).parents[1] / "golden"


def _members(name):
    return archive._unzipped((GOLDEN / f"{name}.sev").read_bytes())


def test_mutants_are_refused_or_work():
    refused = [is_refused(mutant(seed)[1]) for seed in range(150)]
    assert any(refused) and not all(refused)


def test_a_threshold_too_large_for_a_float():
    header, arrays = _members("format-1/binary")
    header["settings"]["threshold"] = 10**400
    assert is_refused(archive._zipped(header, arrays))


@pytest.mark.parametrize(
    ("name", "row", "last_column"),
    [
        *(("format-1/binary", row, 0) for row in (-1, -2, -3, -4, -6)),
        ("format-1/multiclass", -5, 3),
        ("format-2/multiclass-confidence", -7, 3),
        ("format-2/multilabel-per-row", -9, 1 << 16 | 1),
    ],
)
def test_a_column_that_an_extra_count_cannot_have(name, row, last_column):
    header, arrays = _members(name)

    def with_only(column):
        entry = {"rows": row, "columns": column, "weights": 1, "sizes": 1}
        counts = {f"counts.{key}": np.array([value]) for key, value in entry.items()}
        return archive._zipped(header, arrays | counts)

    se.from_bytes(with_only(last_column))
    with pytest.raises(se.StateError, match="extra counts"):
        se.from_bytes(with_only(last_column + 1))


@pytest.mark.parametrize(
    "template", [se.Confusion(3), se.Multiclass(3), se.Multilabel(3)], ids=repr
)
def test_loading_takes_no_memory_for_the_classes_that_a_header_claims(template):
    header, arrays = archive._unzipped(template.to_bytes(compress=True))
    settings = header["settings"]
    settings["classes" if "classes" in settings else "labels"] = 5_000_000
    forged = archive._zipped(header, arrays)
    tracemalloc.start()
    se.from_bytes(forged)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
