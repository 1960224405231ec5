"""`Alarms` and `Incident`. The conformance suite checks every point against the oracle too."""

import json
import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import close, judge_alarms

import streameval as se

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
    assert always.time_in_alarm == 1
    assert [p.false_alarms for p in points] == sorted(p.false_alarms for p in points)
    assert len(result.silent) == always.missed
    if incidents:
        options = [(0, 0, math.inf)] + [(p.caught, -p.false_alarms, p.threshold) for p in points]
        budget = share * always.false_alarms_per_day
        within = [o for o in options if -o[1] / result.observed_days <= budget + 1e-9]
        chosen = result.threshold_for(max_false_alarms_per_day=budget)
        assert chosen.threshold == (None if max(within)[2] == math.inf else max(within)[2])
        enough = [
            (cost, caught, t) for caught, cost, t in options if caught >= share * len(incidents)
        ]
        chosen = result.threshold_for(min_incident_recall=share)
        assert (chosen and (-chosen.false_alarms, chosen.caught)) == (
            max(enough)[:2] if enough else None
        )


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
