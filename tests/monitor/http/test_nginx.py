"""The manual's nginx block, with a real nginx on loopback and the dashboard in Chromium."""

import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pytest
from serving import START, Client, in_thread, manual_block, row

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")

FETCH = """([url, options]) => fetch(url, options).then((answer) => answer.status, () => 0)"""


@contextmanager
def nginx(folder, location):
    """Yields clients of the proxy, and of an empty site on another origin."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        proxy, other = Client(a.getsockname()[1]), Client(b.getsockname()[1])
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{ listen 127.0.0.1:{proxy.port}; {location} }}
            server {{ listen 127.0.0.1:{other.port}; default_type text/html; return 200 "<p>"; }}
        }}""")
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError):
                    other.get("/")
                    break
                time.sleep(0.02)
            yield proxy, other
        finally:
            process.kill()


def test_without_a_token_nothing_comes_through(tmp_path):
    bare = "proxy_pass http://127.0.0.1:8321/;"
    locations = {
        "bare": bare,
        "newer": f"{bare} proxy_http_version 1.1;",
        "named": f"{bare} proxy_http_version 1.1; proxy_set_header X-Real-IP $remote_addr;",
    }
    blocks = manual_block("proxy_pass")
    blocks += "".join(f"location /{name}/ {{ {lines} }}" for name, lines in locations.items())
    with (
        in_thread(tmp_path / "m.db") as api,
        nginx(tmp_path, blocks.replace("8321", str(api.port))) as (proxy, _),
    ):
        api.predict(row(1, 0, 0.9))
        for prefix in ("streameval", *locations):
            for method, path in [("GET", "/metrics"), ("DELETE", ""), ("POST", "/labels")]:
                status, answer = proxy.send(method, f"/{prefix}/v1/streams/s{path}")
                assert status == 403 and "set STREAMEVAL_TOKEN" in answer["detail"], prefix
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(api.url) as direct:
            assert direct.status == 200  # it also sends Connection: close
        assert api.metrics()["predictions"] == 1


def test_an_incident_whose_id_is_a_url_stays_one(tmp_path):
    headers = {"Authorization": "Bearer secret"}
    ids = ["https://tickets.invalid/7?a=b", "file:///var//log", "disk:/var"]
    with (
        in_thread(tmp_path / "m.db", token="secret") as api,
        nginx(tmp_path, manual_block("proxy_pass").replace("8321", str(api.port))) as (proxy, _),
    ):

        def send(method, id, body=None, *, direct=False):
            path = f"/v1/streams/s/incidents/{quote(id, safe='')}"
            to, path = (api, path) if direct else (proxy, f"/streameval{path}")
            return to.send(method, path, body, headers)[1]

        for id in ids:
            is_web = id.startswith("https")
            first = send("PUT", id, {"start": START}, direct=not is_web)
            again = send("PUT", id, {"start": START}, direct=is_web)
            assert (first["id"], again["id"], again["changed"]) == (id, id, False)
        assert [send("DELETE", id)["existed"] for id in ids] == [True] * 3


@pytest.mark.parametrize("prefix", ["/", "/streameval/"])
def test_the_dashboard_works_and_other_origins_are_refused(page, tmp_path, prefix):
    expect, token = pytest.importorskip("playwright.sync_api").expect, "secret"
    block = manual_block("proxy_pass").replace("/streameval/", prefix)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    path = f"{prefix}v1/streams/a%20%3F%25%C3%A9"
    with (
        in_thread(tmp_path / "m.db", token=token) as api,
        nginx(tmp_path, block.replace("8321", str(api.port))) as (proxy, other),
    ):
        assert proxy.send("POST", f"{path}/predictions", [row(1, 0, 0.9)], headers)[0] == 200
        assert proxy.send("POST", f"{path}/labels", b"[]".ljust(2 << 20), headers)[0] == 200
        # Over plain HTTP to a name other than localhost, a browser sends no Sec-Fetch-Site.
        assert proxy.send("GET", f"{prefix}dashboard.js", None, {"Origin": proxy.url})[0] == 200

        page.goto(proxy.url + prefix.rstrip("/"))
        page.fill("#token", token)
        page.click("#login button")
        expect(page.locator("body")).to_contain_text("1 pending")
        expect(page.locator("#charts svg")).to_have_count(2)
        expect(page.locator("#stream")).to_have_value("a ?%é")
        url, post = f"{proxy.url}{path}/labels", {"method": "POST", "headers": headers}
        assert page.evaluate(FETCH, [url, post | {"body": "[]"}]) == 200

        page.goto(other.url)
        for mode in ("cors", "no-cors"):
            options = post | {"body": '[{"id": 1, "label": 1}]', "mode": mode}
            assert page.evaluate(FETCH, [url, options]) == 0
        assert page.evaluate(FETCH, [f"{proxy.url}{path}/metrics", {}]) == 0
        assert proxy.send("DELETE", path, None, headers | {"Origin": other.url})[0] == 403
        assert proxy.send("GET", f"{path}/metrics", None, headers)[1]["pending"] == 1
