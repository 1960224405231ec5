"""`evaluate_firings`, `observed=`, and what results say of each source and incident."""

import math
import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import close, judge_alarms

import streameval as se
from streameval.formatting import as_json
from streameval.formatting.alarms import description_of

DAY = 86_400
SOURCES = st.sampled_from(["a", "b", "c"])
TIMES = st.integers(-300, 900)
SPANS = st.lists(st.tuples(TIMES, st.integers(0, 200) | st.none(), SOURCES | st.none()), max_size=5)
TIMING = {"rearm": st.sampled_from([60, 90, 300]), "tolerance": st.sampled_from([0, 1, 100])}


def with_ends(spans):
    return [(start, None if length is None else start + length, s) for start, length, s in spans]


def first_firings(rows, incident, tolerance):
    """By source, the first minute in which a row of score 1 catches the incident."""
    start, end, source = incident
    found = {}
    for name, time, score in sorted(rows, key=lambda row: row[1]):
        within = (start - tolerance) // 60 <= time // 60 <= (10**9 if end is None else end) // 60
        if score >= 1 and within and source in (None, name):
            found.setdefault(name, time // 60)
    return found


def check_outcomes(outcomes, rows, incidents, tolerance):
    for outcome, incident in zip(outcomes, incidents, strict=True):
        minutes = first_firings(rows, incident, tolerance)
        assert outcome.caught_by == tuple(sorted(minutes, key=lambda name: (minutes[name], name)))
        assert outcome.caught == bool(minutes)
        if minutes:
            assert outcome.caught_at.timestamp() == 60 * min(minutes.values())
            assert outcome.time_to_detect == 60 * (min(minutes.values()) - incident[0] // 60)


@settings(max_examples=50)
@given(
    firings=st.lists(st.tuples(SOURCES, TIMES, st.integers(0, 400)), min_size=1, max_size=12),
    spans=SPANS,
    window=st.tuples(st.integers(-6, 10), st.integers(1, 25)),
    **TIMING,
)
def test_firings_and_observed_scores_against_the_oracle(firings, spans, window, rearm, tolerance):
    incidents, (low, minutes) = with_ends(spans), window
    start, end = 60 * low, 60 * (low + minutes)
    rows = [
        (source, 60 * minute, 1)
        for source, time, length in firings
        for minute in range(time // 60, max(time, time + length - 1) // 60 + 1)
    ]
    timing = {"rearm": f"{rearm}s", "tolerance": f"{tolerance}s", "observed": (start, end)}
    listed = [se.Incident(*incident) for incident in incidents]
    sources, starts, lengths = zip(*firings, strict=True)
    logged = se.evaluate_firings(
        starts, np.add(starts, lengths), source=sources, incidents=listed, **timing
    )
    total = se.Alarms()
    total.update([1] * len(rows), time=[row[1] for row in rows], source=[row[0] for row in rows])
    scored = total.compute(listed, **timing)
    judged = [i for i in incidents if i[0] < end and (i[1] is None or i[1] >= start)]
    assert len(logged.unobserved) == len(scored.unobserved) == len(incidents) - len(judged)

    def expected(names):
        own = [row for row in rows if row[0] in names]
        concerned = [i for i in judged if len(names) > 1 or i[2] in (None, *names)]
        seen = {row for row in own if start <= row[1] < end}
        # A row that never fires spares the oracle an empty log.
        idle, count = [("z", 0, 0)], len(set(names) & set(sources)) or 1
        noise = judge_alarms([*seen, *idle], incidents, 1, 60, rearm, tolerance)["false_alarms"]
        return judge_alarms(own + idle, concerned, 1, 60, rearm, tolerance) | {
            "false_alarms": noise,
            "false_alarms_per_day": noise * DAY / (count * (end - start)),
            "time_in_alarm": len(seen) / (count * minutes),
        }

    cases = [("abc", logged), ("abc", scored.at_threshold(1))]
    for names, found in [*cases, *logged.by_source().items(), *scored.by_source(1).items()]:
        for key, value in expected(names).items():
            assert close(getattr(found, key), value), (names, key)
    assert logged.outcomes() == scored.outcomes(1)
    check_outcomes(logged.outcomes(), rows, judged, tolerance)
    for source, own in logged.by_source().items():
        assert own.caught_alone == sum(one.caught_by == (source,) for one in logged.outcomes())


@settings(max_examples=30)
@given(
    rows=st.lists(st.tuples(SOURCES, TIMES, st.integers(0, 2)), min_size=1, max_size=30),
    spans=SPANS,
    **TIMING,
)
def test_sources_and_outcomes_of_scores_against_the_oracle(rows, spans, rearm, tolerance):
    incidents, total = with_ends(spans), se.Alarms()
    sources, times, scores = zip(*rows, strict=True)
    total.update(scores, time=times, source=sources)
    listed = [se.Incident(*incident) for incident in incidents]
    result = total.compute(listed, rearm=f"{rearm}s", tolerance=f"{tolerance}s")
    check_outcomes(result.outcomes(1), rows, incidents, tolerance)
    assert len(result.missed_incidents(1)) == result.at_threshold(1).missed
    for source, point in result.by_source(1).items():
        concerned = [incident for incident in incidents if incident[2] in (None, source)]
        if own := [row for row in rows if row[0] == source]:
            for key, value in judge_alarms(own, concerned, 1, 60, rearm, tolerance).items():
                assert close(getattr(point, key), value), key
        else:
            assert (point.missed, math.isnan(point.time_in_alarm)) == (len(concerned), True)


def test_a_log_of_firings_is_measured_against_calendar_time():
    firings = [600, *(DAY * np.arange(5, 85, 10))]
    incidents = [se.Incident(day * DAY, day * DAY + 3600) for day in (0, 22, 44, 66)]
    total = se.Alarms()
    total.update(np.ones(9), time=firings)
    assert "Every row fires" in str(total.compute(incidents))
    scored = total.compute(incidents, observed=(0, 90 * DAY))
    logged = se.evaluate_firings(firings, incidents=incidents, observed=(0, 90 * DAY))
    for found in (scored.at_threshold(0.5), logged):
        assert (found.false_alarms_per_day, found.incident_recall) == (8 / 90, 0.25)
    assert logged.missed_incidents() == scored.missed_incidents(0.5) == tuple(incidents[1:])
    assert (scored.silent, "Every row fires" in str(scored)) == ((), False)
    assert logged.undefined == {"time_in_alarm": "a firing has no end, so its length is unknown"}


def test_the_observed_time_is_inferred_and_said_to_be():
    result = se.evaluate_firings([600], incidents=[se.Incident(DAY - 60, DAY + 9000)])
    assert (result.observed_days, result.missed, result.false_alarms_per_day) == (1, 1, 1)
    assert "from 1970-01-01 00:00 to 1970-01-02 00:00" in str(result)
    assert "That time spans the firings and incidents" in str(result)
    quiet = se.evaluate_firings([], source=[], incidents=[se.Incident(0, 9, "a")], observed=(0, 60))
    assert (quiet.missed, quiet.false_alarms_per_day, quiet.time_in_alarm) == (1, 0, 0)
    assert "never fired: 'a'" in str(quiet)


@pytest.mark.parametrize(
    "ends",
    [
        [120, None],
        [120, np.nan],
        ["1970-01-01 00:02", None],
        pd.Series(["1970-01-01 00:02", None], dtype="string"),
        pd.to_datetime(["1970-01-01 00:02", None], utc=True),
        np.ma.array([120, 0], mask=[False, True]),
    ],
)
def test_a_missing_end_leaves_only_its_own_source_undefined(ends):
    result = se.evaluate_firings([0, 600], ends, source=["a", "b"], observed=(0, 1200))
    shares = [own.time_in_alarm for own in (*result.by_source().values(), result)]
    np.testing.assert_equal(shares, [0.1, np.nan, np.nan])


def test_a_firing_of_centuries_costs_no_more_than_another():
    result = se.evaluate_firings("1000-01-01", "9000-01-01", step="1us", rearm="1d")
    assert (result.time_in_alarm, result.false_alarms_per_day) == (1, 1)


def test_every_missed_incident_is_named_in_text_and_json():
    incidents = [se.Incident(3600 * n, 3600 * n + 60, title=f"outage {n}.") for n in range(70)]
    total = se.Alarms()
    total.update(np.arange(70) / 100, time=3600 * np.arange(70), source="pump")
    result = total.compute(incidents)
    at_threshold = as_json.render(description_of(result, 0.69))
    assert at_threshold["missed_incidents"] == [vars(incident) for incident in incidents[:69]]
    assert at_threshold["incidents"][69] == vars(incidents[69]) | {
        "caught": True,
        "caught_at": datetime(1970, 1, 3, 21, tzinfo=UTC),
        "time_to_detect": 0,
        "caught_by": ("pump",),
    }
    assert as_json.render(description_of(result))["incidents"][3]["highest_score"] == 0.03
    for text in (str(result), str(se.evaluate_firings([0], incidents=incidents))):
        assert all(incident.title in text for incident in incidents)


def test_titles_and_results_survive_pickling():
    titled = se.Incident(0, 60, title="disk full")
    assert pickle.loads(pickle.dumps(titled)).title == "disk full"
    assert (se.Incident(0).title, list(vars(se.Incident(0)))) == (None, ["start", "end", "source"])
    result = se.evaluate_firings([0], [60], incidents=[titled])
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_refusals():
    for refused, message in [
        (
            lambda: se.evaluate_firings([0, 0, 60], [None, 5, 30]),
            r"end at position 2.* before its start",
        ),
        (lambda: se.evaluate_firings([0, 60], [None, "soon"]), r"end at position 1.* not a time"),
        (lambda: se.evaluate_firings([0, 60], [90]), "end has shape"),
        (lambda: se.evaluate_firings([[0]]), "start must have shape"),
        (lambda: se.evaluate_firings([]), "observed time is unknown"),
        (lambda: se.evaluate_firings([0], incidents=[se.Incident(0, 1, "a")]), "no source"),
        (lambda: se.Alarms().compute(observed=(60, 60)), "must end"),
        (lambda: se.Alarms().compute(observed="2024"), "pair of times"),
        (lambda: se.Incident(0, title=7), "title must be text"),
    ]:
        with pytest.raises(se.InputError, match=message):
            refused()
