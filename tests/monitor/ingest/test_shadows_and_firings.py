"""What is stored of shadows, firings and titles."""

import time
from itertools import permutations

import pytest
from serving import DAY, HOUR, START, row

from streameval.errors import InputError
from streameval.inputs.times import EARLIEST, LATEST


def pairs(api, a, b):
    stream = api.registry.streams[api.stream]
    sides = stream.paired(*(stream.origins.matching({"version": v}) for v in (a, b)), EARLIEST)
    return [side[["score", "label"]].tolist() for side in sides]


def test_one_label_serves_an_id_in_every_order_of_arrival(monitor):
    api = monitor()
    for id, order in enumerate(permutations(range(4))):
        live, *shadows = (row(id, 0, n / 4, version=f"v{n}", shadow=n > 1) for n in (1, 2, 3))
        for turn in order:
            api.label((id, 1)) if turn == 3 else api.predict([live, *shadows][turn])
        assert api.predict(live, *shadows, *shadows)["accepted"] == 0
    api.predict(row("alone", 0, 0.5, version="v2", shadow=True))
    assert pairs(api, "v1", "v2") == [[(0.25, 1)] * 24, [(0.5, 1)] * 24]
    api.label(*((id, 0, 1) for id in range(24)))
    for _ in range(2):
        assert pairs(api, "v3", "v2") == [[(0.75, 0)] * 24, [(0.5, 0)] * 24]
        stream = api.registry.streams["s"]
        assert (
            sorted(stream.tables.chunks.between(range(9), EARLIEST, LATEST)["label"])
            == [-1] + [0] * 72
        )
        totals = stream.progress
        assert (totals.predictions, totals.shadows, totals.fired) == (24, 49, 0)
        assert (totals.labels, totals.waiting_labels) == (48, 0)
        api = monitor()
    api = monitor(horizon="7d")
    api.advance(9 * DAY)
    assert pairs(api, "v1", "v2") == [[], []]
    assert api.registry.streams["s"].progress.expired == 0


def test_an_id_has_each_version_once(monitor):
    api = monitor()
    api.predict(row(1, 0, 0.5, version="v1"), row(1, 0, 0.6, version="v2", shadow=True))
    api.predict(row(2, 0, 0.6, version="v2", shadow=True))
    for bad in [
        row(1, 0, 0.5, version="v1", shadow=True),
        row(1, 0, 0.7, version="v2", shadow=True),
        row(1, 0, 0.6, version="v2", shadow=True, source="other"),
        row(1, 0, 0.5, version="v3"),
        row(2, 0, 0.6, version="v2"),
    ]:
        assert api.send("POST", "predictions", [bad])[0] == 409


def firings(api):
    found = api.registry.streams[api.stream].tables.firings(EARLIEST, LATEST)
    return sorted((first // 10**6 - START, last // 10**6 - START) for _, first, last in found)


def test_a_firing_gets_its_end_at_any_time_within_the_retention(monitor):
    api = monitor(signal="firings", retention="100d")
    api.predict({"id": "a", "start": START}, row("b", HOUR, 0.1))
    api.advance(90 * DAY)
    for end in (5, 9, 7, None):
        assert not api.predict({"id": "a", "start": START, "end": end and START + end})["accepted"]
    api.predict({"id": "early", "time": START - DAY, "end": START + 99 * DAY})
    api = monitor()
    assert firings(api)[:3] == [(-DAY, 99 * DAY), (0, 9), (HOUR, HOUR)]
    progress = api.registry.streams["s"].progress
    assert (progress.predictions, progress.fired) == (19, 19)
    assert (progress.oldest, progress.newest) == ((START - DAY) * 10**6, (START + 99 * DAY) * 10**6)
    api.advance(101 * DAY)
    assert len(firings(api)) == 32


def test_bad_firings_are_named(monitor):
    api = monitor(streams={"s": {"signal": "firings"}})
    bad = {
        "start is missing": {},
        "not both": {"start": START, "time": START},
        "ends before it starts": {"start": START, "end": START - 1},
        "end 'later' is not a time": {"start": START, "end": "later"},
        "max_future": {"start": START, "end": time.time() + DAY},
        "only alarms that fired": {"start": START, "fired": False},
    }
    answer = api.ok("POST", "predictions", [{"id": 1} | b for b in bad.values()], on_error="skip")
    assert all(text in found["reason"] for text, found in zip(bad, answer["rejected"], strict=True))
    refusal = api.on("scores").send("POST", "predictions", [{"id": 1, "start": START}])[1]
    assert 'signal = "firings"' in refusal["detail"]


def test_the_signal_is_fixed_by_the_first_row(monitor):
    monitor().ok("PUT", "incidents/1", {"start": START})
    monitor(signal="firings").predict({"id": 1, "start": START})
    with pytest.raises(InputError, match='created with signal = "firings"'):
        monitor(signal="scores")


def test_an_incident_keeps_its_title(monitor):
    monitor().ok("PUT", "incidents/1", {"start": START, "title": "Pump <b>down</b>"})
    api = monitor()
    assert api.get("incidents")[0]["title"] == "Pump <b>down</b>"
    status, refusal = api.send("PUT", "incidents/1", {"start": START, "title": "x" * 1001})
    assert status == 422 and "at most 1,000 characters" in refusal["detail"]
