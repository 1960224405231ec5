"""Listing rows: each list is the count of its name, in pages, as JSON or CSV."""

import csv
import io
import random
from uuid import uuid4

import pytest
from serving import DAY, HOUR, START, row

from streameval.monitor.http import rows as routes
from streameval.monitor.storage.summaries import pages


def listed(api, **query):
    found, after = [], {}
    while True:
        page = api.get("rows", **query, **after)
        found += page["rows"]
        if page["next"] is None:
            return found
        after = {"after": page["next"]}


def shuffled_rows(count):
    draw = random.Random(0)
    return [
        row(
            f"r{n}",
            draw.randrange(100) * HOUR,
            draw.random(),
            label=draw.choice([0, 0, 1, None]),
            source=draw.choice("ab"),
            tags={"country": draw.choice(["DE", "FR"])},
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"label_delay": "1d"},
        {"unlabelled": "negative", "label_delay": "1d"},
        {"truth": "verdicts"},
    ],
)
def test_each_list_is_as_long_as_its_count(monitor, settings):
    api = monitor(**settings)
    api.predict(*shuffled_rows(300), row("r0", 0, 0.9, version="v2", shadow=True))
    for query in (
        {},
        {"window": "2d", "source": "a"},
        {"tag.country": "DE", "to": START + 90 * HOUR},
    ):
        metrics = api.metrics(**query)
        assert len(listed(api, **query)) == metrics["predictions"]
        for outcome in ("tp", "fp", "fn", "tn", "pending"):
            found = listed(api, outcome=outcome, **query)
            assert len(found) == (metrics[outcome] or 0), (query, outcome)
            assert {one["outcome"] for one in found} <= {outcome}


def test_pages_give_each_row_once_in_order_of_time(monitor, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 1)
    api, rows = monitor(), shuffled_rows(700)
    api.predict(*rows)
    in_order = [one["id"] for one in sorted(rows, key=lambda one: one["time"])]
    assert [one["id"] for one in listed(api, limit=175)] == in_order
    assert [one["id"] for one in listed(api, limit=99, order="newest")] == in_order[::-1]
    for query in ({"after": "r5"}, {"limit": 0}, {"outcome": "wrong"}, {"predicted": "a"}):
        assert api.send("GET", "rows", **query)[0] == 422


def test_an_id_gives_its_row_as_it_was_sent_and_its_shadows(monitor):
    api, names = monitor(), [str(uuid4()), str(uuid4()).upper(), uuid4().hex, "a/b ü?", "7"]
    api.predict(
        *(row(n, 0, 0.25, label=1, source="web", weight=9.5, tags={"k": "v"}) for n in names)
    )
    api.predict(row(7, 0, 0.75, version="v2", shadow=True))
    assert (
        [one["id"] for one in listed(api)] == [api.get(f"rows/{n}")["id"] for n in names] == names
    )
    found = api.get("rows/7")
    (shadow,) = found.pop("shadows")
    assert found == {
        "id": "7",
        "time": "2024-01-01T00:00:00+00:00",
        "score": 0.25,
        "fired": False,
        "label": 1,
        "outcome": "fn",
        "source": "web",
        "version": None,
        "shadow": False,
        "weight": 9.5,
        "tags": {"k": "v"},
        "revision": 0,
    }
    assert (shadow["outcome"], shadow["version"], shadow["shadow"]) == ("tp", "v2", True)
    api.label(("waits", 1))
    assert "a label waits" in api.send("GET", "rows/waits")[1]["detail"]


def test_rows_claim_no_more_than_the_figures_do(monitor):
    api = monitor(horizon="1d", streams={"pager": {"signal": "firings", "truth": "incidents"}})
    api.on("logits").predict(row("a", 0, 0.2, label=1), row("b", 0, -3.0, label=1))
    assert [(one["fired"], one["outcome"]) for one in listed(api.on("logits"))] == [
        (None, None)
    ] * 2

    api.predict(row("old", 0, 0.1, label=1))
    api.advance(3 * DAY)
    found = api.get("rows", outcome="fn")
    assert found["rows"] == [] and "folded" in found["notes"][0]
    assert "folded" in api.send("GET", "rows/old")[1]["detail"]

    pager = api.on("pager")
    pager.predict({"id": 1, "start": START, "end": START + 60}, {"id": 2, "start": START + DAY})
    pager.ok("PUT", "incidents/i", {"start": START, "end": START + HOUR})
    assert [(one["end"], one["outcome"]) for one in listed(pager)] == [
        ("2024-01-01T00:01:00+00:00", "tp"),
        (None, "fp"),
    ]


def test_csv_has_every_row_and_no_formula(monitor, monkeypatch):
    monkeypatch.setattr(routes, "_EXPORTED_AT_ONCE", 3)
    api = monitor(threshold=0)
    risky = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\uff1d1", "a;=1", 'a;"=1', "a\n=1"]
    api.predict(*(row(t, n, -1.5, source=t, tags={"=k": t}) for n, t in enumerate(risky)))
    api.predict(row('plain, "ü"', 99, 0.5, label=0))
    text = api.get("rows", format="csv").decode()
    assert api.headers["Content-Type"].startswith("text/csv")
    *lines, last = csv.DictReader(io.StringIO(text, newline=""))
    assert [line["tag.=k"].replace("'", "") for line in lines] == risky
    assert {line["score"] for line in lines} == {"-1.5"}
    assert [last[key] for key in ("id", "fired", "label", "source")] == ['plain, "ü"', "1", "0", ""]
    for delimiter in ",;\t":
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter):
            assert not any(c != "-1.5" and c.strip().startswith(tuple("=+-@\uff1d")) for c in cells)

    assert api.get("rows", format="csv", limit=10).count(b"-1.5") == 10
    after = api.headers["Link"].partition("after=")[2].partition(">")[0]
    assert api.get("rows", format="csv", after=after).decode().count("\r\n") == 2
