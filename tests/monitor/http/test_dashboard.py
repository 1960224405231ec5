"""The dashboard in a headless browser, against the JSON that the monitor gives.

It runs in Chromium, or with `--browser-program firefox-esr` in Debian's Firefox 153. That needs
Playwright 1.58, since 1.66 sends a command that this Firefox lacks.
"""

import os
import re
import subprocess
import threading
import time
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import pytest
import showcase
from serving import DAY, HOUR, in_thread, row
from showcase import LONG, MARKUP

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)  # reached only by a failure, or on a very busy machine

DATA = re.compile("/v1/|/dashboard/")
WEEK = {"window": "7d"}
UNPAIRED = {"a": "v1"}  # v1 shares no row with the shadow, which spares the view a slow bootstrap


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    now = int(time.time()) // 600 * 600
    settings = showcase.SETTINGS | {
        **{name: {"truth": "incidents"} for name in ("rising", "trial", "fleet")},
        "pager": {"signal": "firings"},
        "router": {"classes": ["billing", "sales", MARKUP]},
        "fraud": {"unlabelled": "negative", "label_delay": "2d"},
    }
    with in_thread(tmp_path_factory.mktemp("db") / "m.db", streams=settings) as api:
        showcase.payments(api, now, rows=3000)
        showcase.turbines(api, now)
        showcase.rules(api, now)
        showcase.reviews(api, now - 3 * DAY)
        yield api


def settled(page):
    expect(page.locator("#updated")).to_contain_text("Updated at")
    expect(page.locator("[data-state=loading]")).to_have_count(0)


def visit(page, api, stream, **view):
    """Opens a view, and gives a client of its stream."""
    fragment = urlencode({"stream": stream} | view)
    if page.url.startswith(api.url):
        page.evaluate("fragment => location.hash = fragment", fragment)
    else:
        page.goto(f"{api.url}/#{fragment}")
    expect(page.locator("#subject")).to_contain_text(stream)
    settled(page)
    return api.on(stream)


def view_of(page):
    return dict(parse_qsl(page.evaluate("location.hash")[1:]))


def tile(page, key):
    return page.locator(f"#tiles [data-figure={key}]")


def tiles(page):
    return page.locator("#tiles > div").evaluate_all("all => all.map(tile => tile.dataset.figure)")


def column(page, table, title):
    return page.locator(f"{table} td[data-title='{title}']")


def rate(answer, key, digits=3):
    """JavaScript rounds a tie such as 13/16 up, where Python would round it to even."""
    return str(Decimal(answer[key]).quantize(Decimal(10) ** -digits, ROUND_HALF_UP))


def interval(answer, key, digits=3):
    return f"{rate(answer, f'{key}_low', digits)} to {rate(answer, f'{key}_high', digits)}"


def test_a_labelled_stream_shows_the_figures_of_the_api(page, api):
    api = visit(page, api, "payments", **UNPAIRED)
    found = api.metrics(**WEEK, by="source")
    assert tiles(page)[:3] == ["precision", "recall", "average_precision"]
    for key in ("precision", "recall"):
        expect(tile(page, key)).to_contain_text(f"{rate(found, key)}95% CI: {interval(found, key)}")
    expect(page.locator("#notes li")).to_have_text(found["notes"])
    expect(page.locator("#changes [data-figure=recall]")).to_contain_text("worse")

    parts = sorted(found["parts"], key=lambda part: part["f1"])
    expect(column(page, "#sources", "Source")).to_have_text([part["source"] for part in parts])
    expect(column(page, "#sources", "Recall")).to_have_text(
        [rate(part, "recall") + interval(part, "recall") for part in parts]
    )
    assert all(url.startswith((api.url, "data:")) for url in page.requested)


def test_tags_and_weights_have_sections_only_where_they_are_used(page, api):
    visit(page, api, "reviews")
    expect(page.locator("#tags:visible, #weights:visible")).to_have_count(0)
    rows = [
        row(n, n, 0.9 * (n % 7 < 3 and n % 10 > (7 if n % 3 == 1 else 0)), label=n % 7 < 3)
        | {
            "weight": 9 if n % 3 == 1 else 1,
            "tags": {"app": n // 300, MARKUP: ["DE", MARKUP, ""][n % 3]},
        }
        for n in range(600)
    ]
    api.on("tagged").predict(*rows)
    api = visit(page, api, "tagged")
    expect(page.locator("#weights [data-figure=recall]")).to_have_text(
        [rate(api.metrics(weighted=weighted), "recall") for weighted in (False, True)]
    )
    expect(page.locator("#tag-verdicts li")).to_contain_text(
        [f"{MARKUP}: 1 of 3 values is surely worse", "app: none of 2 values is surely worse"]
    )
    first = column(page, "#tags", "Value").first
    expect(first).to_have_text(f"{MARKUP}misses more positives")
    first.locator("a").click()
    own = api.metrics(**{f"tag.{MARKUP}": MARKUP})
    expect(tile(page, "recall").locator("strong")).to_have_text(rate(own, "recall"))
    expect(page.locator("#tags h3")).to_have_text("By app")
    page.locator("#chosen a").click()
    expect(page.locator("#tag-verdicts li")).to_have_count(2)


def test_charts_mark_versions_and_take_lines_one_at_a_time(page, api):
    api = visit(page, api, "payments", step="1d", **UNPAIRED)
    chart = page.locator("#charts [data-figure=recall]")
    expect(chart.locator(".mark text")).to_have_text(["v2", "v3 (shadow)"])
    expect(chart.locator(".line")).to_have_count(1)
    page.select_option("#add-line", "source:web")
    expect(chart.locator(".line")).to_have_count(2)

    whole, web = (
        api.get("series", **WEEK, step="1d", **only)["points"][2]
        for only in ({}, {"source": "web"})
    )
    chart.locator("svg").click(position={"x": 1, "y": 80})
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(chart.locator(".readout")).to_contain_text(
        f"{whole['from'][:10]}: {rate(whole, 'recall')} ({interval(whole, 'recall')})"
        f" · web {rate(web, 'recall')}"
    )
    chart.locator(".readout a").dispatch_event("click")
    expect(tile(page, "recall").locator("strong")).to_have_text(rate(whole, "recall"))
    page.locator("#legend a").click()
    expect(chart.locator(".line")).to_have_count(1)


def test_a_count_leads_to_its_rows(page, api):
    api = visit(page, api, "reviews", window="all")
    expect(page.locator("#rows")).to_be_hidden()
    tile(page, "precision").locator("a").click()
    newest = [one["id"] for one in api.get("rows", outcome="fp", order="newest", limit=40)["rows"]]
    expect(column(page, "#rows", "Id")).to_have_text(newest[:20])
    expect(page.locator("#rows h2")).to_be_in_viewport()
    page.locator("#rows").get_by_text("Older").click()
    expect(column(page, "#rows", "Id")).to_have_text(newest[20:])
    with page.expect_download() as download:
        page.click("#row-export")
    assert download.value.path().read_text().count("\n") == 1 + api.metrics()["fp"]

    for name, shown in ((newest[0], newest[0]), ("absent", "no row that is kept has this id")):
        page.fill("#row-id", name)
        page.keyboard.press("Enter")
        expect(page.locator("#row-table")).to_contain_text(shown)
        expect(column(page, "#rows", "Id")).to_have_count(int(name == shown))
    page.get_by_text("Hide the rows").click()
    expect(page.locator("#rows")).to_be_hidden()


def test_a_stream_of_classes_shows_its_confusions_and_no_threshold(page, api):
    pairs = [("billing", "billing")] * 5 + [(MARKUP, "sales")] * 3 + [("sales", "billing")]
    api.on("router").predict(
        *(
            {"id": n, "time": time.time() - n * HOUR, "label": label, "predicted": predicted}
            | {"source": "ab"[n % 2], "version": f"v{n % 2}"}
            for n, (label, predicted) in enumerate(pairs)
        )
    )
    api = visit(page, api, "router")
    assert tiles(page) == ["accuracy", "macro_f1", "balanced_accuracy", "label_coverage"]
    expect(tile(page, "macro_f1")).to_contain_text(rate(api.metrics(), "macro_f1"))
    expect(tile(page, "accuracy")).to_contain_text("4 wrong of 9")
    expect(column(page, "#pair-table", "True class")).to_have_text([MARKUP, "sales"])
    expect(page.locator("#threshold:visible, #a:visible, [data-state=failed], img")).to_have_count(
        0
    )
    page.locator("#pair-table a").first.click()
    expect(column(page, "#rows", "Label")).to_have_text([MARKUP] * 3)


def test_a_shadow_is_compared_with_the_live_version(page, api):
    api = visit(page, api, "payments")
    expect(column(page, "#versions", "Version")).to_have_text(["v3shadow", "v2", "v1"])
    parts = api.metrics(**WEEK, by="version")["parts"][::-1]
    expect(page.locator("#version-table [data-figure=recall]")).to_have_text(
        [rate(part, "recall") for part in parts]
    )
    expect(column(page, "#versions", "Seen from").last).to_have_text("the period's start")
    paired = api.get("compare", **WEEK, a="v2", b="v3")
    expect(page.locator("#comparison")).to_contain_text(f"the {paired['predictions']} rows")
    assert paired["verdicts"]["recall"] == "b is better"
    low, high = (rate(paired, f"delta_recall_{end}", 4) for end in ("low", "high"))
    expect(page.locator("#comparison tr", has_text="Recall").locator("td")).to_have_text(
        [
            "Recall",
            rate(paired, "a_recall", 4),
            rate(paired, "b_recall", 4),
            f"+{rate(paired, 'delta_recall', 4)}",
            f"+{low} to +{high}",
            "v3 is better",
        ]
    )
    page.select_option("#a", "v1")
    expect(page.locator("#comparison")).to_contain_text("no row in common")
    page.select_option("#a", "v3")
    expect(page.locator("#comparison")).to_contain_text("must be different")


def test_a_threshold_or_a_goal_can_be_typed(page, api):
    def attempt(kind, value):
        page.select_option("#goal-kind", kind)
        page.fill("#goal-value", value)
        page.press("#goal-value", "Enter")

    def expect_figures(found):
        expect(page.locator("#tried")).to_have_text(str(found["threshold"]))
        rates = [rate(found, key, 4) + interval(found, key, 4) for key in ("precision", "recall")]
        alarm_rate = re.compile(f"^{100 * found['alarm_rate']:.1f}%")
        per_day = [re.compile(r"\d")] if "fp_per_day" in found else []
        expect(column(page, "#what-if", "At this threshold")).to_have_text(
            [*rates, f"{found['fp']:,}", *per_day, f"{found['fn']:,}", alarm_rate]
        )

    payments = visit(page, api, "payments", **UNPAIRED)
    attempt("min_recall", "0.99")
    expect_figures(payments.get("threshold", **WEEK, min_recall=0.99))
    attempt("min_recall", "99")
    expect(page.locator("#what-if")).to_contain_text("a share from 0 to 1")
    attempt("min_recall", "95%")
    expect(page.locator("#tried")).to_have_text(
        str(payments.get("threshold", **WEEK, min_recall=0.95)["threshold"])
    )
    attempt("max_false_alarms_per_day", "2")
    goal = page.locator("#goal-kind option:checked").inner_text().removesuffix(", at most")
    reached = page.locator("#what-if tr", has_text=goal).locator("td").last
    expect(page.locator("#what-if")).to_contain_text("allow for")
    assert goal.startswith("False positives") and 1 < float(reached.inner_text()) <= 2
    attempt("threshold", "0.4321")
    tried = payments.metrics(**WEEK, threshold=0.4321)["what_if"]
    expect_figures(tried)
    page.reload()
    expect_figures(tried)
    expect(page.locator("#goal-value")).to_have_value("0.4321")
    page.locator("#pooling a", has_text="v2").click()
    expect_figures(payments.metrics(**WEEK, threshold=0.4321, version="v2")["what_if"])
    expect(page.locator("#pooling")).to_have_count(0)

    turbines = visit(page, api, "turbines", max_false_alarms_per_day=1)
    best = turbines.get("threshold", **WEEK, max_false_alarms_per_day=1)
    expect(page.locator("#tried")).to_have_text(str(best["threshold"]))
    expect(column(page, "#what-if", "At this threshold").nth(1)).to_have_text(str(best["caught"]))
    expect(page.locator("#what-if tr", has_text="missed").locator("td").last).to_have_text(
        str(best["missed"])
    )
    attempt("min_incident_recall", "1")
    expect(page.locator("#what-if")).to_contain_text(f"highest incident recall is {44 / 45:.4f}")


def test_a_stream_judged_by_incidents_leads_with_them_and_lists_them_all(page, api):
    found = visit(page, api, "turbines").metrics(**WEEK, by="source")
    assert tiles(page)[:2] == ["incident_recall", "false_alarms_per_day"]
    assert "recall" not in tiles(page)
    expect(tile(page, "incident_recall")).to_contain_text(interval(found, "incident_recall"))
    expect(tile(page, "incident_recall")).to_contain_text("34 caught, 11 missed")

    parts = sorted(found["parts"], key=lambda part: -part["false_alarms"])
    sources = column(page, "#sources", "Source")
    expect(sources.locator("a")).to_have_text([f"{LONG}b", *(p["source"] for p in parts[1:])])
    expect(column(page, "#sources", "False alarms")).to_have_text(
        [str(part["false_alarms"]) for part in parts]
    )
    expect(column(page, "#sources", "Incidents missed")).to_have_text(
        [str(part["missed"]) for part in parts]
    )
    expect(sources.last).to_contain_text("silent since")
    heading = page.locator("#sources th a", has_text="Incidents caught")
    heading.press("Enter")
    caught = sorted((str(part["caught"]) for part in parts), key=int)
    expect(column(page, "#sources", "Incidents caught")).to_have_text(caught)
    page.keyboard.press("Enter")  # the heading has kept the focus
    expect(column(page, "#sources", "Incidents caught")).to_have_text(caught[::-1])

    names, outcomes = (column(page, "#incidents", title) for title in ("Incident", "Outcome"))
    expect(page.locator("#incident-table")).to_contain_text("20 of 45 incidents")
    expect(outcomes.first).to_contain_text("no row arrived")
    page.locator("#incidents a", has_text="Show all").click()
    expect(names).to_have_count(45)
    expect(page.locator("#incidents tr", has_text="INC-43")).to_contain_text(
        f"{MARKUP}INC-43caught 20 min early"
    )
    page.locator("#outcomes a", has_text="Missed (11)").click()
    expect(names).to_have_text([incident["id"] for incident in found["missed_incidents"]][::-1])
    expect(outcomes).to_have_text(["missedno row arrived", *["missed"] * 10])
    expect(page.locator("img")).to_have_count(0)

    page.select_option("#window", "24h")
    expect(sources.filter(has_text="stopped")).to_contain_text("nothing in this period")
    expect(page.locator("#notes")).to_contain_text("went silent: stopped")


def test_pending_incidents_are_not_called_missed_nor_make_a_stream_worse(page, api):
    api, start = api.on("rising"), int(time.time()) - 47 * HOUR
    for hour in [*range(1, 13), 30]:
        began = start + hour * HOUR
        api.ok("PUT", f"incidents/{hour}", {"start": began, "end": began})
    for minutes in range(1, 7):
        api.ok("PUT", f"incidents/new-{minutes}", {"start": start + 47 * HOUR - 60 * minutes})
    api.predict(
        *(
            {"id": n, "time": start + n * HOUR, "score": int(n < 31), "version": f"v{n // 24}"}
            for n in range(48)
        )
    )
    visit(page, api, "rising", window="all")
    expect(column(page, "#versions", "Incidents missed")).to_have_text(["0and 6 pending", "0"])
    expect(page.locator("#version-table [data-figure=incident_recall]")).to_have_text(["1.000"] * 2)
    expect(page.locator("#outcomes")).to_contain_text("Pending (6)")
    expect(column(page, "#incidents", "Outcome").first).to_have_text("no alarm yet")
    assert page.inner_text("#now").count("days under") == 1
    page.select_option("#window", "24h")
    expect(tile(page, "incident_recall")).to_contain_text("1 caught, 0 missed, 6 pending")
    expect(page.locator("#changes [data-figure=incident_recall]")).to_contain_text(
        "no clear change, 1.000 against 1.000"
    )


def test_firings_and_verdicts_show_only_what_they_can_know(page, api):
    found = visit(page, api, "rules").metrics(**WEEK)
    assert tiles(page)[:2] == ["incident_recall", "false_alarms_per_day"]
    assert not {"recall", "precision", "alarm_rate"} & {*tiles(page)}
    shown = float(tile(page, "false_alarms_per_day").locator("strong").inner_text())
    assert shown == pytest.approx(found["false_alarms_per_day"], abs=0.0051)
    expect(page.locator("#threshold")).to_be_hidden()
    expect(page.locator("#notes")).not_to_contain_text("No row has arrived")

    found = visit(page, api, "reviews", window="24h").metrics(window="24h")
    assert tiles(page) == ["precision", "alarm_rate", "label_coverage"]
    expect(tile(page, "precision")).to_contain_text(rate(found, "precision"))
    expect(page.locator("#notes")).to_contain_text("No row has arrived for 3 d")
    expect(page.locator("#curve")).to_be_hidden()


def test_a_shadow_is_compared_with_a_model_that_names_no_version(page, api):
    start = int(time.time()) - DAY
    rows = [{"id": n, "time": start + n, "label": n % 2} for n in range(40)]
    api.on("unnamed").predict(
        *(r | {"score": r["label"]} for r in rows),
        *(r | {"score": 1 - r["label"], "version": "next", "shadow": True} for r in rows),
    )
    visit(page, api, "unnamed")
    recall = page.locator("#comparison tr", has_text="Recall")
    expect(recall).to_contain_text("(none) is better")
    visit(page, api, "unnamed", a="next", b="")
    expect(recall).to_contain_text("+1.0000")


def test_the_better_version_is_the_one_that_catches_incidents(page, api):
    api, start = api.on("trial"), int(time.time()) - 6 * DAY
    for n in range(12):
        began = start + 12 * n * HOUR
        api.ok("PUT", f"incidents/{n}", {"start": began, "end": began + 5 * HOUR})
    rows = [{"id": hour, "time": start + hour * HOUR} for hour in range(140)]
    api.predict(
        *(r | {"score": int(r["id"] < 48 and r["id"] % 12 < 6), "version": "long"} for r in rows),
        *(r | {"score": int(r["id"] % 12 == 2), "version": "brief", "shadow": True} for r in rows),
    )
    api.ok("PUT", "incidents/late", {"start": start + 141 * HOUR, "end": start + 142 * HOUR})
    visit(page, api, "trial")
    expect(page.locator("#comparison strong")).to_have_text(["brief is better"])

    # The last incident came after the newest row, and a pinned link must keep it.
    page.locator("#subject a", has_text="pin").press("Enter")
    expect(page.locator("#now h2")).to_be_focused()
    assert "to" in view_of(page)
    expect(tile(page, "incident_recall")).to_contain_text("4 caught, 9 missed")


def test_firings_are_quiet_when_none_come(page, api):
    api, now = api.on("pager"), int(time.time())
    starts = [now - 20 * DAY, *range(now - 6 * DAY, now - 3 * DAY, HOUR)]
    api.predict(*({"id": at, "start": at, "end": at + 60} for at in starts))
    api.ok("PUT", "incidents/1", {"start": starts[9], "end": starts[9]})
    api.label((starts[5], 0))
    visit(page, api, "pager")
    assert tiles(page)[0] == "incident_recall" and tiles(page)[-1] == "precision"
    expect(page.locator("#changes")).to_contain_text(re.compile("worse, .* against 0 in the 7 d"))
    page.select_option("#window", "24h")
    expect(tile(page, "false_alarms_per_day").locator("strong")).to_have_text("0")
    assert api.metrics(window="24h")["false_alarms_per_day"] == 0


def test_a_source_that_missed_everything_is_shown_and_stays_named_once_chosen(page, api):
    api, start = api.on("fleet"), int(time.time()) - 3 * HOUR
    api.predict(
        *(
            {"id": f"{n} {hour}", "time": start + hour * HOUR, "score": int(n > hour), "source": n}
            for n in range(30)
            for hour in range(3)
        )
    )
    api.ok("PUT", "incidents/1", {"start": start, "end": start + HOUR, "source": "0"})
    visit(page, api, "fleet")
    last = column(page, "#sources", "Source").last
    expect(last).to_have_text("0caught none of its incidents")
    last.locator("a").press("Enter")
    expect(page.locator("#incidents h2")).to_be_focused()
    expect(page.locator("#chosen")).to_contain_text("source 0")
    expect(page.locator("#chosen")).to_be_in_viewport()
    expect(page.locator("#legend")).to_have_text("source 0")

    page.set_viewport_size({"width": 800, "height": 300})
    page.focus("#goal-value")
    for _ in range(14):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate("""() => !document.activeElement.closest("main") ||
            document.activeElement.getBoundingClientRect().top >=
            document.getElementById("status").getBoundingClientRect().bottom""")


def test_labels_that_take_time_or_cannot_be_trusted(page, api):
    now = int(time.time())
    rows = [
        {"id": n, "time": now - n * 1200, "score": n % 5 / 5, "label": 1 if n % 3 == 0 else None}
        for n in range(400)
    ]
    for stream in ("fraud", "untold"):
        api.on(stream).predict(*rows)
    found = visit(page, api, "fraud", window="24h").metrics(window="24h")
    expect(page.locator("#subject")).to_contain_text(found["labelled_to"][:16].replace("T", " "))
    expect(tile(page, "precision").locator("strong")).to_have_text(rate(found, "precision"))
    expect(page.locator("#changes [data-figure=recall]")).to_contain_text("no clear change")
    day = page.locator("#charts [data-figure=precision] .readout").inner_text()[:10]
    assert found["labelled_from"][:10] <= day <= found["labelled_to"][:10]

    visit(page, api, "untold")
    expect(page.locator("#notes")).to_contain_text('unlabelled = "negative"')
    expect(tile(page, "precision")).to_contain_text("n/a")
    expect(column(page, "#what-if", "As fired")).to_have_text(["n/a"] * 4 + [re.compile("^40.0%")])


def test_the_url_holds_the_view(page, api):
    def expect_rows(found):
        expect(tile(page, "alarm_rate")).to_contain_text(f"of {found['predictions']:,} rows")

    payments = visit(page, api, "payments", window="12h", source="web", version="v2", **UNPAIRED)
    found = payments.metrics(window="12h", source="web", version="v2")
    expect_rows(found)
    expect(page.locator("#window")).to_have_value("12h")
    page.locator("#subject a", has_text="pin").click()
    expect(page.locator("#to")).to_have_value(found["to"].replace("+00:00", "Z"))
    page.fill("#from", found["to"][:4] + "-01-01 00:00")
    page.click("#pinned button")
    expect_rows(payments.metrics(from_=view_of(page)["from"], source="web", version="v2"))

    # Two choices, with no time for an answer between them.
    page.evaluate("""() => {
        for (const [id, value] of [["stream", "turbines"], ["window", "24h"]]) {
            Object.assign(document.getElementById(id), {value}).dispatchEvent(new Event("change"));
        }
    }""")
    assert view_of(page) == {"stream": "turbines", "window": "24h"}
    expect_rows(api.on("turbines").metrics(window="24h"))

    page.evaluate("location.hash = 'stream=payments&window=soon'")
    expect(page.locator("#message")).to_contain_text("not 'soon'")
    expect(page.locator("main")).to_be_hidden()


def test_an_outage_is_told_and_never_shows_one_streams_figures_as_anothers(page, api):
    page.clock.install()
    visit(page, api, "payments", **UNPAIRED)
    updated, recall = page.inner_text("#updated"), tile(page, "recall").inner_text()
    page.fill("#goal-value", "0.7")
    scrolled = page.evaluate("scrollY")
    assert scrolled > 500

    def expect_undisturbed():
        expect(page.locator("#goal-value")).to_be_focused()
        expect(page.locator("#goal-value")).to_have_value("0.7")
        assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=30)
        assert tile(page, "recall").inner_text() == recall

    page.route(DATA, lambda route: route.fulfill(status=502, content_type="text/html", body="<p>"))
    page.clock.fast_forward(31_000)
    expect(page.locator("[data-state=stale]")).to_have_count(page.locator("main section").count())
    expect(page.locator("#message")).to_contain_text("status 502. The figures below are stale")
    expect(page.locator("#message")).to_be_in_viewport()
    expect(page.locator("#updated")).to_have_text(updated)
    expect_undisturbed()

    page.unroute(DATA)
    page.clock.fast_forward(31_000)
    expect(page.locator("[data-state=ready]")).to_have_count(page.locator("main section").count())
    expect(page.locator("#message")).to_be_empty()
    expect(page.locator("#updated")).not_to_have_text(updated)
    expect_undisturbed()

    held = []
    page.route(DATA, lambda route: held.append(route))  # as if the server were frozen
    page.select_option("#stream", "turbines")
    expect(page.locator("#now .state")).to_have_text("Loading…")
    expect(tile(page, "recall")).to_be_hidden()
    page.clock.fast_forward(21_000)
    expect(page.locator("#message")).to_have_text("The monitor did not answer within 20 s.")
    expect(tile(page, "recall")).to_be_hidden()

    page.unroute(DATA)
    page.select_option("#stream", "payments")
    expect(tile(page, "recall")).to_be_visible()
    expect(page.locator("#message")).to_be_empty()


# The texts that leave the screen or their chart, overlap another, or are under 12 pixels.
UNREADABLE = """() => {
    const box = (node) => node.getBoundingClientRect();
    const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1;
    const overlap = (a, b) =>
        Math.min(a.right, b.right) > Math.max(a.left, b.left) &&
        Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 3;
    const labels = [...document.querySelectorAll("section:not([hidden]) svg text")];
    return [
        ...[...document.querySelectorAll("td, th, select, svg")].filter(
            (node) => outside(box(node), box(document.documentElement)) ||
                (node.matches("td") && node.scrollWidth > node.clientWidth + 1)),
        ...labels.filter((label) => box(label).height < 12 ||
            outside(box(label), box(label.ownerSVGElement)) ||
            labels.some((other) => other !== label && overlap(box(label), box(other)))),
    ].map((node) => node.textContent);
}"""


def test_shifted_scores_are_drawn_beside_their_reference_in_local_time(page, api):
    visit(page, api, "rules")
    expect(page.locator("#drift")).to_be_hidden()
    scores = [0.3 if n >= 9 * 48 else (n * 0.618 % 1) ** 2 for n in range(10 * 48)]
    api.on("stuck").predict(*(row(n, n * 1800, score) for n, score in enumerate(scores)))
    visit(page, api, "stuck", window="24h", tz="Asia/Kolkata", step="1d")
    expect(page.locator("#drift .bad")).to_have_text("The scores have shifted.")
    expect(page.locator("#distribution .line")).to_have_count(2)
    expect(page.locator("#distribution .readout")).to_contain_text("this period 100.0%")
    expect(page.locator("#subject")).to_contain_text("to 2024-01-11 05:00 Asia/Kolkata")
    page.get_by_role("link", name="2024-01-11", exact=True).first.click()
    expect(page.locator("#subject")).to_contain_text("2024-01-11 00:00 to")


def test_a_shift_of_the_last_day_is_not_hidden_by_the_healthy_week(page, api):
    scores = [0.3 if n >= 19 * 48 else (n * 0.618 % 1) ** 2 for n in range(20 * 48)]
    api.on("just-stuck").predict(*(row(n, n * 1800, score) for n, score in enumerate(scores)))
    visit(page, api, "just-stuck", window="10d")
    expect(page.locator("#now + #drift .bad")).to_have_text(
        "The scores of the last 24 hours have shifted."
    )
    visit(page, api, "just-stuck", **{"from": "2024-01-11", "to": "2024-01-18"})
    expect(page.locator("#classes + #drift")).to_contain_text("No shift.")


def test_it_can_be_read_on_a_phone(page, api):
    page.set_viewport_size({"width": 390, "height": 800})
    for stream in ("payments", "turbines"):
        visit(page, api, stream)
        expect(
            page.locator("#charts svg text", has_text=re.compile(r"^\d{4}-")).first
        ).to_be_visible()
        assert page.evaluate(UNREADABLE) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_numbers_have_even_digits_and_are_never_rounded_to_a_perfect_score(page, api):
    page.goto(f"{api.url}/#stream=reviews")
    spelled = page.evaluate("""async () => {
        const {rate, percent, number, delay} = await import(new URL("spell.js", location.href));
        return [
            [0.99996, 0.00002, 1].map((value) => rate(value)),
            [0.99999, 0.95, 0.0706, 0.00694, 7.5e-7].map((value) => percent(value)),
            [0, 0.13, 2, 1234.5].map((value) => number(value)),
            [delay(0)],
        ].map((texts) => texts.join(" "));
    }""")
    assert spelled == [
        "0.99996 0.00002 1.000",
        ">99.9% 95.0% 7.1% 0.69% 0.000075%",
        "0 0.130 2.00 1,235",
        "at once",
    ]


def test_from_signing_in_to_the_first_rows_and_signing_out(page, tmp_path):
    def sign_in(token):
        page.fill("#token", token)
        page.click("#login button")

    secrets = {"token": "full", "read_token": "reader", "write_token": "writer"}
    with in_thread(tmp_path / "m.db", **secrets) as api:
        page.goto(api.url)
        refusals = {"“reader”": "the character “", "wrong": "was refused", "writer": "may not"}
        for token, reason in refusals.items():
            sign_in(token)
            expect(page.locator("#message")).to_contain_text(reason)
            page.reload()
        sign_in("reader")
        expect(page.locator("#welcome")).to_be_visible()
        environment = {"PATH": os.environ["PATH"], "STREAMEVAL_TOKEN": "writer"}
        printed = subprocess.check_output(page.inner_text("#command"), shell=True, env=environment)
        assert b'"accepted":1' in printed
        page.click("#refresh")
        expect(tile(page, "precision")).to_contain_text("1.000")

        # A stream that sorts before the one on show, with labels under the wrong ids.
        send = partial(api.on(MARKUP).send, "POST", headers={"Authorization": "Bearer writer"})
        send("predictions", [row(n, n, 0.9) for n in range(2)])
        send("labels", [{"id": f"row-{n}", "label": 1} for n in range(2)])
        page.click("#refresh")
        expect(page.locator("#stream option")).to_have_text([MARKUP, "demo"])
        expect(page.locator("#stream")).to_have_value("demo")
        page.select_option("#stream", MARKUP)
        expect(tile(page, "recall")).to_contain_text("awaiting the labels of 2 rows")
        expect(tile(page, "label_coverage")).to_contain_text("2 labels with no matching prediction")
        expect(page.locator("img")).to_have_count(0)

        page.click("#sign-out")
        expect(page.locator("#login")).to_be_visible()
        expect(page.locator("#tiles > div, option[value=demo]")).to_have_count(0)
        assert page.evaluate("sessionStorage.length") == 0


def test_a_page_on_another_origin_can_neither_write_nor_read(browser, tmp_path):
    (tmp_path / "index.html").write_text("<p>Another origin</p>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    script = """async ([url, options]) => {
        try { return await (await fetch(url, options)).text(); } catch { return ""; }
    }"""
    post = {"method": "POST", "body": '[{"id": 2, "time": 1704067200, "score": 1}]'}
    as_json = post | {"headers": {"Content-Type": "application/json"}}
    with (
        in_thread(tmp_path / "m.db") as api,
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
        browser.new_page() as page,  # Firefox reports a blocked request as a script's error
    ):
        api.predict(row(1, 0, 0.9))
        threading.Thread(target=site.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{site.server_port}")
        finally:
            site.shutdown()
        url = f"{api.url}/v1/streams/s"
        for options in (post, as_json, as_json | {"mode": "no-cors"}):
            page.evaluate(script, [f"{url}/predictions", options])
        assert page.evaluate(script, [f"{url}/metrics", {}]) == ""
        assert api.metrics()["predictions"] == 1

        page.goto(api.url)
        assert '"accepted":1' in page.evaluate(script, [f"{url}/predictions", as_json])
