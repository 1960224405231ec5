"""What is particular to `Grouped`. The conformance suite checks its values."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streameval as se
from streameval.state import state

pytestmark = pytest.mark.filterwarnings("ignore:.* is only known")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("max_bytes", [None, 16384])
@pytest.mark.parametrize("groups", [3, 70_000])
def test_each_group_is_exactly_what_the_template_gives(max_bytes, groups):
    random = np.random.default_rng(0)
    y, s, g = (
        random.random(200_000) < 0.3,
        random.random(200_000),
        random.integers(groups, size=200_000),
    )
    total = se.Grouped(se.Binary(max_bytes=max_bytes, adaptive=False))
    for rows in np.array_split(np.arange(200_000), 7):
        total.update(y[rows], s[rows], group=g[rows])
    result = total.compute()
    table = pd.DataFrame(result.to_columns()).set_index("group")
    for name, rows in [(None, slice(None)), *((name, g == name) for name in g[:5].tolist())]:
        alone = se.Binary(max_bytes=max_bytes, adaptive=False)
        alone.update(y[rows], s[rows])
        expected = alone.compute().to_dict()
        assert repr((result.pooled if name is None else result[name]).to_dict()) == repr(expected)
        if name is not None:
            np.testing.assert_array_equal(table.loc[name, list(expected)], list(expected.values()))
    assert result.macro.average_precision == pytest.approx(table.average_precision.mean())


def test_averages_name_the_groups_they_leave_out():
    total = se.Grouped(se.Binary())
    total.update([1, 0], [0.9, 0.1], group="easy")
    total.update([0, 0], [0.2, 0.1], group="empty")
    total.add_missed(2, group="lost")
    result = total.compute()
    assert (result.macro.average_precision, result.macro.precision, result.count) == (0.5, 1, 6)
    assert result.macro.left_out["average_precision"] == ["empty"]
    assert result.macro.left_out["precision"] == ["empty", "lost"]
    assert pl.DataFrame(result.to_columns())["group"].to_list() == ["easy", "empty", "lost"]


def test_a_runaway_key_is_refused():
    total, other = (se.Grouped(se.Confusion(), max_groups=3) for _ in range(2))
    total.update([0, 1], y_pred=[0, 1], group=[10, 11])
    other.update([5, 5], [5, 5], group=[12, 13])
    before = total.to_bytes()
    with pytest.raises(se.InputError, match=r"group at position 2: 13 .*max_groups=3"):
        total.update([7, 7, 7], [7, 7, 7], group=[10, 12, 13])
    with pytest.raises(se.MergeError, match="max_groups=3"):
        total += other
    assert total.to_bytes() == before


@pytest.mark.parametrize("group", [[1, "a"], [1, None], [1, 0.5], [1, 2, 3]])
def test_bad_groups(group):
    with pytest.raises(se.InputError, match="group"):
        se.Grouped(se.Binary()).update([0, 1], [0.1, 0.9], group=group)


def test_templates():
    template = se.Binary()
    total = se.Grouped(template)
    total.update(1, 0.9, group=0)
    assert template == se.Binary()
    template.update(1, 0.9)
    for bad in (template, se.Grouped(se.Binary()), se.Binary):
        with pytest.raises(se.InputError, match="template"):
            se.Grouped(bad)
    with pytest.raises(se.InputError, match="for Binary,"):
        se.Grouped(se.Confusion()).add_missed(1, group=0)
    with pytest.raises(se.MergeError, match="threshold"):
        total + se.Grouped(se.Binary(threshold=0.7))
    assert not hasattr(se.Grouped(se.Confusion()).compute(), "macro")


def test_saved_shards_of_one_group_each():
    random, shards = np.random.default_rng(0), [se.Grouped(se.Binary()) for _ in range(7)]
    for shard, name in zip(shards, "aaaaaab", strict=True):
        shard.update(random.random(50_000) < 0.01, random.random(50_000, np.float32), group=name)
    expected = se.merge(shards).compute().to_dict()
    assert se.merge(shard.to_bytes() for shard in shards).compute().to_dict() == expected


def test_bounded_groups_are_joined_in_bulk(monkeypatch):
    joins, join = [], state.join_cells
    monkeypatch.setattr(
        state, "join_cells", lambda *given, **rule: joins.append(1) or join(*given, **rule)
    )
    total = se.Grouped(se.Binary(max_bytes=4096))
    for query in range(300):
        total.update(np.arange(20) % 2, np.linspace(0, 1, 20), group=query)
        total.add_missed(2, group=query)
    assert len(joins) < 20
    shards = [total.copy() for _ in range(30)]
    joins.clear()
    assert se.merge(shards).compute().count == 30 * 300 * 22
    assert len(joins) < 15


def test_a_read_lets_go_of_the_order_in_which_groups_came():
    def kept(groups):
        tracemalloc.start()
        try:
            total = se.Grouped(se.Binary())
            total.update(groups % 2, groups / len(groups), group=groups)
            total.compute()
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    groups = np.arange(20_000)
    assert kept(groups[::-1]) < 1.2 * kept(groups)
