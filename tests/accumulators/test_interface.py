"""Settings as attributes, and states that declare many classes."""

import os
import stat
import tracemalloc
from datetime import timedelta

import pytest

import streameval as se


@pytest.mark.parametrize(
    ("total", "name", "value", "same", "other"),
    [
        (se.Binary(threshold=0), "threshold", 0.0, 0, 0.3),
        (se.Binary(), "positive", 1, True, "yes"),
        (se.Confusion(), "classes", None, None, 2),
        (se.Multiclass(3), "classes", range(3), 3, "nonsense"),
        (se.Multiclass(3, top_k=[2, 1]), "top_k", (1, 2), [2, 1], 2),
        (se.Multilabel(2, threshold=[0.1, 0.2]), "threshold", (0.1, 0.2), [0.1, 0.2], 0.1),
        (se.Grouped(se.Binary()), "template", se.Binary(), se.Binary(), se.Binary(ignore=2)),
        (se.Grouped(se.Binary(), max_groups=3), "max_groups", 3, 3, 4),
        (se.Window(se.Binary(), span="1h", step="1m"), "span", timedelta(hours=1), "60m", "2h"),
        (se.Recent(se.Binary(), rows=5), "rows", 5, 5, 6),
        (se.Alarms(), "step", timedelta(minutes=1), "60s", "1s"),
    ],
)
def test_a_setting_can_be_read_but_not_changed(total, name, value, same, other):
    setattr(total, name, same)
    with pytest.raises(AttributeError, match=name):
        setattr(total, name, other)
    assert getattr(total, name) == value


def test_a_merge_lowers_the_budget_of_the_template():
    exact, bounded = (
        se.Window(se.Grouped(se.Binary(max_bytes=budget)), span="1h", step="1m")
        for budget in (None, 512)
    )
    assert (exact + bounded).template.template.max_bytes == 512


def test_copies_do_not_see_the_labels_that_the_other_meets():
    one = se.Confusion()
    one.update([0], [0])
    other = one.copy()
    one.update([1], [1])
    other.update([2, 1], [2, 0])
    assert one.compute().matrix.tolist() == [[1, 0], [0, 1]]
    assert other.compute().matrix.tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("task", [se.Confusion, se.Multiclass, se.Multilabel])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda task: task,
        se.Grouped,
        lambda task: se.Window(se.Grouped(task), span="1h", step="1m"),
        lambda task: se.Recent(task, rows=9),
    ],
)
def test_declared_classes_take_no_memory(task, wrap):
    wrap(task(2)).to_bytes()  # so that imports are not counted
    tracemalloc.start()
    try:
        data = wrap(task(2**31 - 1)).to_bytes()
        total = se.from_bytes(data)
        if not isinstance(total, se.Recent):
            total += total
        assert total.to_bytes() == data
        assert "2147483647" in repr(total)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_save_syncs_the_file_and_then_its_directory(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(stat.S_ISDIR(os.fstat(fd).st_mode)))
    se.Binary().save(tmp_path / "state.sev")
    assert synced == [False, True]
