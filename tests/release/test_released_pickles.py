"""What users pickled with a release opens whole."""

import pickle
from datetime import UTC, datetime

from golden_states import states
from releases import each_release

import streameval as se


def unpickled(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


@each_release
def test_accumulators(folder):
    stored, expected = unpickled(folder, "accumulators"), states()
    assert len(stored) >= 14
    assert stored == {name: expected[name] for name in stored}


@each_release
def test_state_dicts(folder):
    expected = states()
    for name, stored in unpickled(folder, "state-dicts").items():
        restored = expected[name].copy()
        restored.reset()
        restored.load_state_dict(stored)
        assert restored == expected[name], name


@each_release
def test_incidents(folder):
    start, end = (datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in (10, 11))
    stored = unpickled(folder, "incidents")
    assert stored == [se.Incident(0), se.Incident(start, end, "pump")]
    alarms = se.Alarms()
    alarms.update(0.9, time=start, source="pump")
    assert alarms.compute(stored).at_threshold(0.5).caught == 2
