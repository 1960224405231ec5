"""Times, `Window` and `Recent`. The conformance suite checks a window's values too."""

import time
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from subjects import SUBJECTS

import streameval as se
from streameval.accumulators.wrappers import recent
from streameval.state.state import State

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


def window(template=None, **options):
    return se.Window(
        se.Binary() if template is None else template, **({"span": "3m", "step": "1m"} | options)
    )


@pytest.mark.parametrize(
    "stamp",
    [
        NOON,
        NOON.replace(tzinfo=None),
        [NOON.astimezone(timezone(timedelta(hours=-5)))],
        "2024-03-01T12:00:00Z",
        ["2024-03-01 13:00:59.9+01:00"],
        np.array(["2024-03-01 12:00"]),
        np.datetime64("2024-03-01T12"),
        np.array(["2024-03-01T12:00:59.999999999"], "datetime64[ns]"),
        pd.Timestamp(NOON),
        pd.Series([NOON]).dt.tz_convert("Asia/Tokyo"),
        pd.DatetimeIndex([NOON]),
        pl.Series([NOON]).dt.convert_time_zone("Asia/Tokyo"),
        pa.array([NOON]),
        int(NOON.timestamp()),
        np.uint32([NOON.timestamp()]),
        np.nextafter(NOON.timestamp() + 60, 0),
    ],
    ids=lambda stamp: type(stamp).__name__,
)
def test_every_form_of_a_time(stamp):
    total = window()
    total.update(1, 0.9, time=stamp)
    assert [start for start, _ in total.series()] == [NOON]


def test_dates_fractions_and_durations():
    total = window(span="1s", step="100ms")
    total.update([1, 1, 1], [0.9] * 3, time=[date(1970, 1, 1), 0.3, -0.05])
    assert [start.timestamp() for start, _ in total.series()] == [-0.1, 0, 0.3]
    spellings = [
        "90m",
        "1.5h",
        "1h30m",
        timedelta(minutes=90),
        np.timedelta64(5400, "s"),
        pd.Timedelta("90min"),
    ]
    assert {window(span=span).to_bytes() for span in spellings} == {window(span="90m").to_bytes()}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([0, np.nan], "is missing"),
        (pd.Series([NOON, None]), "is missing"),
        ([NOON, pd.NaT], "is not a time"),
        ([0, None], "is not a time"),
        (["2024-03-01", "03/04/2024"], "is not a time"),
        (["2024-03-01", "1701011200000"], "is not a time"),
        ([0, 1_709_294_400_000], "milliseconds"),
        (["2024-03-01", "2024-03-01+02:00"], "is not a time"),
        (["2024-03-01", "2024-03-01T10.5"], "is not a time"),
        (np.float32([0, 1_709_335_830]), "lost seconds to float32"),
        ([0, np.inf], "years 1 to 9999"),
        ([0, time.time() + 86_400], "max_future=10m"),
    ],
)
def test_bad_times_change_nothing(bad, message):
    total = window()
    with pytest.raises(se.InputError, match=f"time at position 1: .*{message}"):
        total.update([0, 1], [0.1, 0.9], time=bad)
    assert total.to_bytes() == window().to_bytes()
    total.update([0, 1], [0.1, 0.9], time=bad, mask=[True, False])
    assert total.compute().count == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: window(span="90s"),
        lambda: window(step="0s"),
        lambda: window(step=60),
        lambda: window(span="1M"),
        lambda: window(window()),
        lambda: window(se.Alarms()),
        lambda: se.Grouped(window()),
        lambda: se.Recent(se.Grouped(se.Binary()), rows=5),
        lambda: se.Recent(se.Binary(max_bytes=4096), rows=5),
        lambda: se.Recent(se.Binary(), rows=0),
        lambda: se.Recent(se.Binary(), rows=5).update(1, 0.9, sample_weight=2),
        lambda: window().update(1, 0.9, time=0, group="a"),
        lambda: window(se.Grouped(se.Binary())).update(1, 0.9, time=0),
    ],
)
def test_refused_settings(make):
    with pytest.raises(se.InputError):
        make()


def test_a_stray_stamp_displaces_one_step():
    total = window()
    total.update([1] * 4, [0.9] * 4, time=[0, 60, 60, 120], sample_weight=[5, 1, 1, 1])
    assert total.compute().count == 8
    total.update(1, 0.9, time=10**9)
    assert (total.compute().count, total.expired) == (1, 5)
    assert total.compute(now=180).count == 3
    with pytest.warns(se.StreamevalWarning, match="before 1970-01-01 00:01 have expired"):
        assert np.isnan(total.compute(now=120).recall)
    total.update(1, 0.9, time=-600)
    assert se.from_bytes(total.to_bytes()).expired == 6


def test_a_third_label_is_refused_across_steps_and_hosts():
    here, there = window(), window()
    here.update(0, 0.1, time=0)
    there.update(-1, 0.1, time=600)
    with pytest.raises(se.InputError, match="third label"):
        here.update(2, 0.1, time=600)
    with pytest.raises(se.MergeError, match="third label"):
        here + there
    with pytest.raises(se.MergeError, match="step"):
        here + window(step="30s")


@pytest.mark.sampled(2)
@pytest.mark.filterwarnings("ignore:.* is only known")
@pytest.mark.parametrize("max_bytes", [None, 2048])
def test_a_long_slide_with_late_rows_equals_a_fresh_accumulator(max_bytes):
    random = np.random.default_rng(0)
    y, s = random.random(6000) < 0.3, random.random(6000)
    t = np.arange(6000) / 20 - random.exponential(30, 6000) * (random.random(6000) < 0.2)
    total = window(se.Binary(max_bytes=max_bytes, adaptive=False), span="100s", step="1s")
    for end in range(50, 6001, 50):
        total.update(y[end - 50 : end], s[end - 50 : end], time=t[end - 50 : end])
        inside = np.flatnonzero(t[:end] // 1 > t[:end].max() // 1 - 100)
        fresh = se.Binary(max_bytes=max_bytes, adaptive=False)
        fresh.update(y[inside], s[inside])
        keys = [*fresh.compute().to_dict(), "average_precision_bounds", "roc_auc_bounds"]
        assert repr(total.compute().to_dict(keys)) == repr(fresh.compute().to_dict(keys))
    assert total.expired + sum(result.count for _, result in total.series()) == 6000


def test_budgets_merge_to_the_smaller():
    exact, bounded = window(), window(se.Binary(max_bytes=256))
    for total in (exact, bounded):
        total.update(np.arange(100) % 2, np.linspace(0, 1, 100), time=np.arange(100))
    assert (
        exact + window(se.Binary(max_bytes=256))
        == window(se.Binary(max_bytes=256)) + exact
        == bounded
    )


def test_reads_do_not_merge_every_step(monkeypatch):
    total = window(span="1000s", step="1s")
    total.update(np.arange(1000) % 2, np.linspace(0, 1, 1000), time=np.arange(1000))
    total.compute()
    merged, joined = [], State.joined
    monkeypatch.setattr(
        State, "joined", lambda self, others: merged.extend(others) or joined(self, others)
    )
    total.update(1, 0.9, time=500)
    assert total.compute().count == total.compute().count == 1001
    assert len(merged) <= 2
    total.update(1, 0.9, time=1000)
    assert total.compute().count == 1001
    assert len(merged) < 130


def test_rows_keep_their_groups_while_expired_ones_are_forgotten():
    total = window(se.Grouped(se.Binary(), max_groups=4))
    for minute, group in enumerate("abzy"):
        total.update(0, 0.1, time=60 * minute, group=group)
    total.update([1, 1], [0.9, 0.1], time=180, group=["z", "new"])
    result = total.compute()
    assert {group: result[group].counts for group in result} == {
        "b": (0, 0, 0, 1),
        "new": (0, 0, 1, 0),
        "y": (0, 0, 0, 1),
        "z": (1, 0, 0, 1),
    }


def test_groups_are_forgotten_with_their_steps():
    total = window(se.Grouped(se.Binary(), max_groups=5))
    for minute in range(40):
        total.update(1, 0.9, time=60 * minute, group=f"version {minute}")
    assert total.compute().groups == ("version 37", "version 38", "version 39")
    with pytest.raises(se.InputError, match="max_groups"):
        total.update([1] * 3, [0.9] * 3, time=60 * 39, group=["a", "b", "c"])


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "name", ["binary", "confusion-declared", "confusion-found", "multiclass", "multilabel"]
)
@settings(max_examples=15)
@given(data=st.data(), size=st.integers(1, 14))
def test_recent_is_the_template_on_the_last_rows(name, data, size):
    subject, rows = SUBJECTS[name], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recent, "_LEAST_CHUNK", 3)
        total = se.Recent(subject.make(), rows=size)
        for batch in data.draw(
            st.lists(st.lists(subject.rows("none"), max_size=9), min_size=3, max_size=8)
        ):
            if len(batch) < 4:
                for row in batch:
                    subject.feed_event(total, row)
            else:
                subject.feed(total, batch)
            rows = (rows + subject.counted(batch))[-size:]
            fresh = subject.make()
            subject.feed(fresh, rows)
            assert repr(total.compute().to_dict()) == repr(fresh.compute().to_dict())
            if data.draw(st.booleans()):
                total = se.from_bytes(total.to_bytes())
        only_those = se.Recent(subject.make(), rows=size)
        subject.feed(only_those, rows)
        # Binary remembers its other label, even once no row has it.
        if name != "binary" or any(row["y"] == 0 for row in rows):
            assert only_those.to_bytes() == total.to_bytes()


def test_recent_stays_small_and_cannot_merge():
    total = se.Recent(se.Binary(), rows=10_000)
    for step in range(30_000):
        total.update(step % 2, step / 30_000)
    earlier, restored = total.compute(), se.Recent(se.Binary(), rows=10_000)
    total.update(np.ones(10**6), np.ones(10**6))
    assert (earlier.tp, earlier.fp, total.compute().tp) == (5000, 5000, 10_000)
    assert total.nbytes <= 9 * (10_000 + 2048)
    restored.load_state_dict(total.state_dict())
    assert restored == total
    with pytest.raises(se.MergeError, match="cannot merge"):
        total + restored
