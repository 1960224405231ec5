"""The dashboard in headless Chromium."""

import random
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from serving import DAY, HOUR, START, in_thread, row

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=document.title=1>"


def fill(api):
    """Three pumps over ten days. The last one gets worse."""
    chance, rows = random.Random(0), []
    for n in range(14_400):
        source, label = ("pump-1", "pump-2", MARKUP)[n % 3], chance.random() < 0.15
        worse = source == MARKUP and n > 10_000
        score = round(
            min(1, max(0, chance.gauss(0.25 + label * (0.15 if worse else 0.42), 0.14))), 3
        )
        known = label if chance.random() > (n / 14_400) ** 12 else None
        rows.append(row(n, 60 * n, score, label=known, source=source, version=1 + n // 9000))
    api.predict(*rows)
    api.ok("PUT", f"incidents/{MARKUP}", {"start": START + 8 * DAY, "end": START + 8 * DAY + HOUR})
    api.ok("PUT", "incidents/2", {"start": START + 9 * DAY, "source": "pump-9"})


def test_it_shows_the_figures_of_the_api(page, tmp_path):
    with in_thread(tmp_path / "m.db", streams={"v": {"truth": "verdicts"}}) as api:
        page.goto(api.url)
        expect(page.locator("#message")).to_contain_text("no streams yet")
        for name in (MARKUP, "v"):
            fill(api.on(name))
        api = api.on(MARKUP)
        page.reload()
        found = api.metrics(window="7d")
        expect(page.locator(".tile strong").nth(1)).to_have_text(f"{found['recall']:.3f}")
        expect(page.locator("#recall path")).to_have_count(4)
        expect(page.locator("#current")).to_be_visible()
        expect(page.locator("#notes")).to_contain_text("pool 2 versions")
        expect(page.locator("#sources td").first).to_have_text(MARKUP)
        expect(page.locator("#incidents")).to_contain_text("no data")
        expect(page.locator("#incidents")).to_contain_text("caught after")
        expect(page.locator("img")).to_have_count(0)
        page.screenshot(path=tmp_path / "dashboard.png", full_page=True)

        page.locator("#threshold").fill("30")
        tried = api.metrics(window="7d", threshold=page.locator("#chosen").text_content())[
            "what_if"
        ]
        cells = page.locator("#what-if td:nth-child(3)").all_text_contents()
        assert cells[:2] == [f"{tried['fp']:,}", f"{tried['fn']:,}"] and tried["fp"] > found["fp"]

        page.select_option("#version", "2")
        expect(page.locator("#notes")).not_to_contain_text("versions")
        page.select_option("#stream", "v")
        expect(page.locator("#curve")).to_contain_text("only alarms that fired")
        page.set_viewport_size({"width": 400, "height": 800})
        page.screenshot(path=tmp_path / "narrow.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert all(url.startswith((api.url, "data:")) for url in page.requested)


def test_it_asks_for_the_token(page, tmp_path):
    with in_thread(tmp_path / "m.db") as api:
        api.predict(row(1, 0, 0.9))
    with in_thread(tmp_path / "m.db", token="secret") as api:
        page.goto(api.url)
        for token, shown in [("wrong", "was refused"), ("secret", "1 pending")]:
            page.fill("#token", token)
            page.click("button")
            expect(page.locator("body")).to_contain_text(shown)


def test_a_page_on_another_origin_can_neither_write_nor_read(page, tmp_path):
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
