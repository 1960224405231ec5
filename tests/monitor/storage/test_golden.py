"""A database of each schema version opens whole. `fill` shows what each was given."""

import shutil
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_thread, row

SETTINGS = {
    "horizon": "2d",
    "step": "12h",
    "alarm_step": "1h",
    "max_bytes": 256,
    "exact_rows": 0,
    "streams": {"incidents": {"truth": "incidents"}, "verdicts": {"truth": "verdicts"}},
}
STREAMS = ("rows", "incidents", "verdicts")
ROWS = [
    row(n, n * 1800, n * 37 % 101 / 100, source="aab"[n % 3], version=f"v{n // 150}")
    for n in range(240)
]


def fill(api):
    for name in STREAMS:
        stream = api.on(name)
        stream.ok("PUT", "incidents/open", {"start": START + 4 * DAY, "source": "a"})
        if name != "incidents":
            stream.label(*((n, int(n % 5 < 2), n % 2) for n in range(241) if n % 7))
        stream.predict(*ROWS)
        stream.ok("PUT", "incidents/late", {"start": START, "end": START + 3 * HOUR})


def answers(api):
    found = [api.get("/v1/streams"), api.get("state")]
    for stream in map(api.on, STREAMS):
        found += [
            stream.metrics(by="source"),
            stream.metrics(by="version"),
            stream.get("incidents"),
        ]
    return found


@pytest.mark.parametrize("golden", sorted(Path(__file__).parents[2].glob("golden/*.db")))
def test_it_answers_as_a_new_one_does_and_goes_on(tmp_path, golden):
    shutil.copy(golden, tmp_path / "old.db")
    with in_thread(tmp_path / "old.db") as old, in_thread(tmp_path / "new.db", **SETTINGS) as new:
        old, new = old.on("rows"), new.on("rows")
        fill(new)
        found = old.metrics()
        assert (found["count"], found["fired"], found["pending"] + found["expired"]) == (
            205,
            121,
            35,
        )
        assert answers(old) == answers(new)
        for api in (old, new):
            assert api.predict(*ROWS)["accepted"] == api.label((239, 1, 0))["accepted"] == 0
            api.predict(row(240, 5 * DAY, 0.7))
            api.advance(6 * DAY)
        assert answers(old) == answers(new)
