"""`evaluate_firings`, `observed=`, and what results say of each source and incident."""

import math
import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import (
    are_misnamed,
    close,
    incident_figures,
    judge_alarms,
    overlaps,
    ratio,
    reaching,
    span_of,
)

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


def first_minutes(firings, incident, rearm, tolerance):
    """By source, the first minute in which one of these (source, start, length) catches it."""
    found = {}
    for source, start, length in firings:
        # To the step, a firing may begin `rearm` before the tolerance does.
        is_fresh = (start + rearm) // 60 >= (incident[0] - tolerance) // 60
        for minute in minutes_of(start, length):
            if is_fresh and overlaps(source, 60 * minute, incident, 60, tolerance):
                found[source] = min(minute, found.get(source, minute))
    return found


def minutes_of(start, length):
    return range(start // 60, max(start, start + length - 1) // 60 + 1)


def check_outcomes(outcomes, firings, incidents, rearm, tolerance):
    for outcome, incident in zip(outcomes, incidents, strict=True):
        minutes = first_minutes(firings, incident, rearm, tolerance)
        assert outcome.caught_by == tuple(sorted(minutes, key=lambda name: (minutes[name], name)))
        assert outcome.caught == bool(minutes)
        if minutes:
            assert outcome.caught_at.timestamp() == 60 * min(minutes.values())
            assert outcome.time_to_detect == 60 * (min(minutes.values()) - incident[0] // 60)


def by_definition(firings, incidents, names, observed, present, rearm, tolerance):
    """The figures of the sources in `names`, which is "abc" for all of them."""
    (start, end), own = observed, [firing for firing in firings if firing[0] in names]
    sources = {firing[0] for firing in own} or {names}

    def first_alarm(incident):
        minutes = first_minutes(own, incident, rearm, tolerance).values()
        return 60 * min(minutes) if minutes else None

    judged = [i for i in reaching(incidents, start, end) if names == "abc" or i[2] in (None, names)]
    found = incident_figures(judged, first_alarm, present, 60, rearm)
    seen = {(s, 60 * m) for s, *times in own for m in minutes_of(*times) if start <= 60 * m < end}
    if names == "abc" and seen and are_misnamed(incidents, sources):
        found["incident_recall"] = None
    false = {
        (source, at // rearm)
        for source, at in seen
        if not any(overlaps(source, at, incident, 60, tolerance) for incident in incidents)
    }
    still_open = [incident for incident in incidents if incident[1] is None]
    seconds = sum(
        not any(overlaps(source, second, incident, 1, tolerance) for incident in still_open)
        for source in sources
        for second in range(start, end)
    )
    return found | {
        "false_alarms": len(false),
        "false_alarms_per_day": ratio(len(false) * DAY, seconds),
        "time_in_alarm": ratio(60 * len(seen), len(sources) * (end - start)),
    }


@settings(max_examples=100)
@given(
    firings=st.lists(st.tuples(SOURCES, TIMES, st.integers(0, 400)), min_size=1, max_size=12),
    spans=SPANS,
    window=st.tuples(st.integers(-6, 10), st.integers(1, 25)),
    **TIMING,
)
def test_firings_and_observed_scores_against_the_oracle(firings, spans, window, rearm, tolerance):
    incidents, (low, minutes) = with_ends(spans), window
    observed = 60 * low, 60 * (low + minutes)
    timing = {"rearm": f"{rearm}s", "tolerance": f"{tolerance}s", "observed": observed}
    listed = [se.Incident(*incident) for incident in incidents]
    sources, starts, lengths = zip(*firings, strict=True)
    logged = se.evaluate_firings(
        starts, np.add(starts, lengths), source=sources, incidents=listed, **timing
    )
    # With scores, each step that fires is a firing of its own.
    steps = [(s, 60 * minute, 0) for s, *times in firings for minute in minutes_of(*times)]
    total = se.Alarms()
    total.update([1] * len(steps), time=[one[1] for one in steps], source=[one[0] for one in steps])
    scored = total.compute(listed, **timing)
    judged = reaching(incidents, *observed)
    assert len(logged.unobserved) == len(scored.unobserved) == len(incidents) - len(judged)

    for fired, whole, by_source, outcomes in [
        (firings, logged, logged.by_source(), logged.outcomes()),
        (steps, scored.at_threshold(1), scored.by_source(1), scored.outcomes(1)),
    ]:
        last_to_catch = max(min(at + max(length - 1, 0), at + rearm) for _, at, length in fired)
        present = max(observed[1], last_to_catch // 60 * 60 + 60)
        for names, found in [("abc", whole), *by_source.items()]:
            expected = by_definition(fired, incidents, names, observed, present, rearm, tolerance)
            for key, value in expected.items():
                assert close(getattr(found, key), value), (names, key)
        check_outcomes(outcomes, fired, judged, rearm, tolerance)
    assert len(logged.pending) == len(judged) - logged.caught - logged.missed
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
    span, fired = span_of(rows, 60), [(s, time, 0) for s, time, score in rows if score >= 1]
    judged = reaching(incidents, *span, tolerance)
    check_outcomes(result.outcomes(1), fired, judged, rearm, tolerance)
    assert len(result.missed_incidents(1)) == result.at_threshold(1).missed
    for source, point in result.by_source(1).items():
        concerned = [incident for incident in incidents if incident[2] in (None, source)]
        own = [row for row in rows if row[0] == source]
        for key, value in judge_alarms(own, concerned, 1, 60, rearm, tolerance, span).items():
            assert close(getattr(point, key), value), key


def test_a_rule_that_is_always_on_catches_nothing():
    incidents = [se.Incident(day * DAY, day * DAY + 600) for day in (1, 2, 3)]
    assert se.evaluate_firings([0], [9 * DAY], incidents=incidents).incident_recall == 0
    for early, caught in [(4200, 1), (4201, 0)]:
        found = se.evaluate_firings([DAY - early], [2 * DAY], incidents=incidents, tolerance="10m")
        assert found.caught == caught


def test_an_incident_that_opened_just_before_the_log_ends_is_pending():
    old, new = se.Incident(0, 60), se.Incident(DAY - 300, source="quiet")
    result = se.evaluate_firings([0, DAY], source="loud", incidents=[old, new])
    assert (result.pending, result.missed_incidents(), result.incident_recall) == ((new,), (), 1)


def test_a_bare_date_ends_a_firing_with_its_day():
    for ends in (["2024-03-01"], np.array(["2024-03-01"], "datetime64[D]")):
        assert se.evaluate_firings(["2024-03-01 18:00"], ends).false_alarms == 6


def test_a_log_of_firings_is_measured_against_calendar_time():
    firings = [600, *(DAY * np.arange(5, 85, 10))]
    incidents = [se.Incident(day * DAY, day * DAY + 3600) for day in (0, 22, 44, 66)]
    total = se.Alarms()
    total.update(np.ones(9), time=firings)
    as_scores = total.compute(incidents)
    point = as_scores.at_threshold(0.5)
    assert (point.false_alarms, math.isnan(point.false_alarms_per_day)) == (8, True)
    assert "evaluate_firings or observed=" in point.undefined["false_alarms_per_day"]
    assert "evaluate_firings" in str(as_scores)
    with pytest.raises(se.InputError, match="evaluate_firings"):
        as_scores.threshold_for(max_false_alarms_per_day=1)
    scored = total.compute(incidents, observed=(0, 90 * DAY))
    logged = se.evaluate_firings(firings, incidents=incidents, observed=(0, 90 * DAY))
    for found in (scored.at_threshold(0.5), logged):
        assert (found.false_alarms_per_day, found.incident_recall) == (8 / 90, 0.25)
    assert logged.missed_incidents() == scored.missed_incidents(0.5) == tuple(incidents[1:])
    assert (scored.silent, "evaluate_firings" in str(scored)) == ((), False)
    assert logged.undefined == {"time_in_alarm": "a firing has no end, so its length is unknown"}


def test_the_observed_time_is_inferred_and_said_to_be():
    before, within, after = (se.Incident(at, at + 60) for at in (-DAY, 9000, 2 * DAY))
    result = se.evaluate_firings([600, DAY - 60], incidents=[before, within, after])
    assert (result.observed_days, result.missed, result.false_alarms_per_day) == (1, 1, 2)
    assert result.unobserved == (before, after)
    assert "from 1970-01-01 00:00 to 1970-01-02 00:00" in str(result)
    assert "Only the time that the firings span" in str(result)
    empty = se.evaluate_firings([], incidents=[within])
    assert empty.unobserved == (within,) and "observed=" in str(empty)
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
