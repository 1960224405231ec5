"""`Alarms` and `Incident`. The conformance suite checks every point against the oracle too."""

import json
import math
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import close, is_recent, judge_alarms, reaching, span_of

import streameval as se

HOUR = 3600
SOURCES = st.sampled_from(["a", "b", "c"])
TIMES = st.integers(-300, 900)


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(SOURCES, TIMES, st.integers(0, 6)), min_size=1, max_size=40),
    spans=st.lists(
        st.tuples(TIMES, st.integers(0, 200) | st.none(), SOURCES | st.none()), max_size=5
    ),
    rearm=st.sampled_from([60, 90, 300]),
    tolerance=st.sampled_from([0, 1, 100]),
    share=st.sampled_from([0, 0.3, 0.5, 1]),
)
def test_every_point_and_choice_against_the_oracle(rows, spans, rearm, tolerance, share):
    incidents = [
        (start, None if length is None else start + length, source)
        for start, length, source in spans
    ]
    total = se.Alarms()
    sources, times, scores = zip(*rows, strict=True)
    total.update(scores, time=times, source=sources)
    result = total.compute(
        [se.Incident(*i) for i in incidents], rearm=f"{rearm}s", tolerance=f"{tolerance}s"
    )
    points = list(result.curve())
    for point in points:
        assert point == result.at_threshold(point.threshold)
        for name, value in judge_alarms(
            rows, incidents, point.threshold, 60, rearm, tolerance
        ).items():
            assert close(getattr(point, name), value), name

    # Always firing has the most false alarms, and is chosen only if nothing else catches as much.
    always = points[-1]
    assert [p.false_alarms for p in points] == sorted(p.false_alarms for p in points)
    assert len(result.silent) == always.missed
    start, end = span_of(rows, 60)
    judged = reaching(incidents, start, end, tolerance)
    assert result.incidents == tuple(se.Incident(*i) for i in judged)
    assert result.unobserved == tuple(se.Incident(*i) for i in incidents if i not in judged)
    assert result.pending == tuple(se.Incident(*i) for i in judged if is_recent(i, end, rearm))
    options = [result.at_threshold(math.inf), *points]
    if judged and not math.isnan(budget := share * always.false_alarms_per_day):
        within = [p for p in options if p.false_alarms_per_day <= budget + 1e-9]
        best = max(within, key=lambda p: (p.caught, -p.false_alarms, p.threshold)).threshold
        chosen = result.threshold_for(max_false_alarms_per_day=budget)
        assert chosen.threshold == (None if best == math.inf else best)
    enough = [(-p.false_alarms, p.caught) for p in options if p.incident_recall >= share]
    chosen = result.threshold_for(min_incident_recall=share)
    assert (chosen and (-chosen.false_alarms, chosen.caught)) == max(enough, default=None)


def hourly(hours, firing):
    total = se.Alarms()
    total.update(np.isin(np.arange(hours), firing), time=HOUR * np.arange(hours))
    return total


def test_incidents_before_the_first_row_and_after_the_last_are_unobserved():
    before, within, after = (se.Incident(hour * HOUR, hour * HOUR + 60) for hour in (-5, 3, 24))
    result = hourly(24, [3, 23]).compute([before, within, after])
    assert (result.unobserved, result.silent, result.incident_count) == ((before, after), (), 1)
    assert result.at_threshold(0.5).incident_recall == 1
    warned = hourly(24, [3, 23]).compute([after], tolerance="1h").at_threshold(0.5)
    assert (warned.caught, warned.time_to_detect) == (1, -HOUR)
    nothing = hourly(24, [3]).compute([before]).at_threshold(0.5)
    assert "outside the observed time" in nothing.undefined["incident_recall"]


@pytest.mark.parametrize("end", [None, 30 * HOUR])
def test_an_incident_is_pending_for_its_first_rearm(end):
    old, new = se.Incident(3 * HOUR, 4 * HOUR), se.Incident(23 * HOUR - 600, end)
    result = hourly(24, [3]).compute([old, new])
    point = result.at_threshold(0.5)
    assert (result.pending, point.missed, point.incident_recall) == ((new,), 0, 1)
    assert result.missed_incidents(0.5) == () and result.outcomes(0.5)[1].pending
    assert result.threshold_for(min_incident_recall=1).threshold == 1
    assert hourly(24, [3, 23]).compute([old, new]).at_threshold(0.5).caught == 2
    assert hourly(25, [3]).compute([old, new]).at_threshold(0.5).incident_recall == 0.5


def test_time_under_an_open_incident_is_reported_and_not_observed():
    total = hourly(240, range(0, 240, 2))
    for observed in (None, (0, 240 * HOUR)):
        result = total.compute([se.Incident(48 * HOUR)], observed=observed)
        assert (result.observed_days, result.open_days) == (2, 8)
        assert result.at_threshold(0.5).false_alarms_per_day == 12
        assert "8.000 days under incidents that have no end" in str(result)
    hidden = total.compute([se.Incident(0)]).at_threshold(0.5)
    assert "open incident" in hidden.undefined["false_alarms_per_day"]


def test_a_bare_date_ends_an_incident_with_its_day():
    last = datetime(2024, 3, 1, 23, 59, 59, 999_999, UTC)
    for end in ("2024-03-01", " 20240301 ", date(2024, 3, 1), np.datetime64("2024-03-01")):
        assert se.Incident("2024-03-01 10:00", end).end == last
    for end in ("2024-03-01 00:00", datetime(2024, 3, 1), pd.Timestamp("2024-03-01"), 1709251200):
        incident = se.Incident("2024-03-01", end)
        assert incident.end == incident.start


def test_incidents_that_name_only_other_sources_give_no_recall():
    total = se.Alarms()
    total.update([0.9, 0.1], time=[0, HOUR], source="pump-1")
    point = total.compute([se.Incident(0, 60, "Pump 1")]).at_threshold(0.5)
    assert "check the names" in point.undefined["incident_recall"]


def test_always_firing_never_wins():
    minutes = np.arange(3 * 1440)
    good, always = se.Alarms(), se.Alarms()
    good.update(np.isin(minutes, [100, 2000, 4000]), time=60 * minutes)
    always.update(np.ones(len(minutes)), time=60 * minutes)
    incidents = [se.Incident(60 * 90, 60 * 110), se.Incident(60 * 1995, 60 * 2010)]
    sharp, blunt = (total.compute(incidents).at_threshold(0.5) for total in (good, always))
    assert (sharp.caught, sharp.false_alarms, sharp.time_to_detect) == (2, 1, 7.5 * 60)
    assert (blunt.caught, blunt.false_alarms_per_day) == (2, 24)
    assert good.compute(incidents).threshold_for(min_incident_recall=1).threshold == 1
    assert always.compute(incidents).threshold_for(max_false_alarms_per_day=23).threshold is None
    assert good.compute().threshold_for(max_false_alarms_per_day=1).threshold == 1


def test_there_is_no_point_adjustment():
    scores, rows, total = np.arange(100) == 40, se.Binary(), se.Alarms()
    rows.update(np.ones(100), scores)
    total.update(scores, time=60 * np.arange(100))
    point = total.compute([se.Incident(0, 99 * 60)]).at_threshold(0.5)
    assert (rows.compute().recall, point.incident_recall, point.time_in_alarm) == (0.01, 1, 0.01)


def test_an_incident_with_no_data_is_missed_and_named():
    total = se.Alarms()
    total.update([0.9, 0.9], time=[0, 7200], source="pump")
    gap, other = se.Incident(3000, 4000, "pump"), se.Incident(0, 60, "fan")
    result = total.compute([gap, se.Incident(0, 60, "pump"), other])
    assert (result.silent, result.at_threshold(0.5).missed) == ((gap, other), 2)
    assert (
        "sent nothing: 2 incidents\n  1970-01-01 00:50 to 1970-01-01 01:06:40, source pump"
        in str(result)
    )
    assert (
        total.compute().at_threshold(0.5).undefined["incident_recall"] == "there are no incidents"
    )


def test_drop_before_keeps_the_step_that_holds_the_time():
    total, rest = se.Alarms(), se.Alarms()
    total.update([0.1, 0.2, 0.3, 0.4], time=[0, 59, 60, 200], source=["gone", "b", "b", "a"])
    rest.update([0.3, 0.4], time=[60, 200], source=["b", "a"])
    earlier = total.compute()
    total.drop_before("1970-01-01T00:01:30")
    assert (total, earlier.observed_steps) == (rest, 4)


def test_refusals():
    named, unnamed = se.Alarms(), se.Alarms()
    named.update(0.5, time=0, source="a")
    unnamed.update(0.5, time=0)
    for refused, message in [
        (lambda: named.update(0.5, time=0), "source"),
        (lambda: named.update(0.5, time=0, source=1), "not both"),
        (lambda: named.update([0.5, 0.5], time=[0, 1, 2], source="a"), "time has shape"),
        (lambda: named.compute([(0, 60)]), "Incident"),
        (lambda: named.compute([se.Incident(0, 60, 7)]), "not both"),
        (lambda: unnamed.compute([se.Incident(0, 60, "a")]), "no source"),
        (lambda: named.compute(rearm="10s"), "at least the step"),
        (lambda: named.compute().threshold_for(), "either"),
        (lambda: se.Incident(60, 0), "before it starts"),
        (lambda: se.Incident("yesterday"), "start: 'yesterday' is not a time"),
        (lambda: named + unnamed, "source"),
    ]:
        with pytest.raises(se.StreamevalError, match=message):
            refused()
    assert named.compute().observed_steps == 1


@pytest.mark.parametrize("name", ["ambient", "ec2", "machine"])
def test_nab_incidents(data, name):
    (path,) = (data / "nab").glob(f"numenta_{name}*.csv")
    rows = pd.read_csv(path)
    windows = json.loads((data / "nab/combined_windows.json").read_text())
    spans = windows["realKnownCause/" + path.name.removeprefix("numenta_")]
    total = se.Alarms()
    total.update(rows.anomaly_score, time=rows.timestamp)
    point = total.compute([se.Incident(*span) for span in spans]).at_threshold(0.542187690735)

    seconds = [int(pd.Timestamp(t).timestamp()) for t in rows.timestamp]
    incidents = [(*(int(pd.Timestamp(t).timestamp()) for t in span), None) for span in spans]
    triples = list(zip([None] * len(rows), seconds, rows.anomaly_score, strict=True))
    for key, value in judge_alarms(triples, incidents, 0.542187690735, 60, 3600, 0).items():
        assert close(getattr(point, key), value), key
    assert point.caught > 0


def test_many_sources_at_a_fine_step_are_judged_and_too_many_steps_are_refused():
    sources, year = np.arange(20_000), 365 * 86_400
    alarms = se.Alarms(step=timedelta(microseconds=1))
    alarms.update(np.ones(len(sources)), time=sources % 2 * year, source=sources)
    points = alarms.compute([se.Incident(0, 1), se.Incident(year, year, 7)]).by_source(1)
    assert [points[source].caught for source in (0, 1, 7)] == [1, 0, 1]
    alarms.update(1.0, time=50 * year, source=0)
    with pytest.raises(se.InputError, match="use a longer step"):
        alarms.compute().at_threshold(1)


def test_an_end_that_a_table_holds_as_missing_leaves_the_incident_open():
    for end in pd.NaT, pd.NA, np.nan, np.datetime64("NaT", "s"):
        assert se.Incident("2024-03-02", end).end is None
