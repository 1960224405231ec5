"""Alertmanager's webhook: made-up notifications, and those of the real program."""

import re
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest
from serving import HOUR, START, Client, in_thread, manual_block, row

from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor.ingest import alertmanager


def text(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.000000123Z")


def alert(name, start, end=None, **labels):
    return {
        "status": "resolved" if end else "firing",
        "labels": {"alertname": name, **labels},
        "annotations": {},
        "startsAt": text(start),
        "endsAt": text(end) if end else "0001-01-01T00:00:00Z",
    }


def notify(api, *alerts, **more):
    return api.ok("POST", "alertmanager", {"version": "4", "alerts": alerts, **more})


def firings(api):
    with api.registry.snapshot(api.stream) as streams:
        stream = streams[api.stream]
        found = stream.tables.firings(EARLIEST, LATEST).tolist()
    return sorted((stream.origins.pairs[n].source, a // 10**6, b // 10**6) for n, a, b in found)


def test_repeats_groups_and_resolutions_make_one_firing_each(monitor):
    api, began = monitor(), int(time.time())
    group = [alert("Disk", START, host="a"), alert("Disk", START, host="b")]
    assert [notify(api, *group)["accepted"] for _ in range(2)] == [2, 0]
    assert [end >= began for _, _, end in firings(api)] == [True, True]
    notify(api, *(alert("Disk", START, START + n, host=h) for n, h in enumerate("ab", 1)))
    notify(api, *group)  # from a second Alertmanager that lags
    notify(api, alert("Disk", START + HOUR, START + 2 * HOUR, host="a"))
    api = monitor()
    assert firings(api) == [
        ("Disk", START, START + 1),
        ("Disk", START, START + 2),
        ("Disk", START + HOUR, START + 2 * HOUR),
    ]
    assert api.get("/v1/streams")[0]["newest"].startswith("2024-01-01T02:00:00")


def test_the_watchdog_is_no_alarm(monitor):
    api, watchdog = monitor(), alert("Watchdog", START, severity="none")
    assert notify(api, watchdog)["accepted"] == 0
    notify(api, watchdog, alert("Disk", START, START, severity="warning"))
    assert firings(api) == [("Disk", START, START)]


def test_the_source_can_be_another_label(monitor):
    api = monitor(source_label="service")
    api.ok("PUT", "incidents/1", {"start": START})
    notify(api, alert("Disk", START, START, service="db"), alert("Load", START, START))
    assert [source for source, _, _ in firings(api)] == ["Load", "db"]


def test_what_is_not_stored_is_logged_or_refused(monitor, caplog):
    api = monitor(streams={"fixed": {"signal": "scores"}})
    bad = [alert("a", START) | {"startsAt": "soon\n"}, alert("x" * 201, START)]
    answer = notify(api, *bad, alert("good", START), truncatedAlerts=5)
    assert answer["accepted"] == 1 and [one["position"] for one in answer["rejected"]] == [0, 1]
    assert "skipped 2 alerts" in caplog.text and r"'soon\n' is not a time" in caplog.text
    assert "left out 5 alerts" in caplog.text
    status, refusal = api.send("POST", "alertmanager", {"alerts": [{"status": "firing"}]})
    assert status == 422 and "'alerts.0.labels'" in refusal["detail"]
    api.on("scored").predict(row(1, 0, 0.5))
    for name in ("scored", "fixed"):
        assert api.on(name).send("POST", "alertmanager", {"alerts": []})[0] == 409


def stored(path):
    with closing(sqlite3.connect(path)) as db:
        return [last for (last,) in db.execute("SELECT last FROM firings")]


def wait_until(holds):
    for _ in range(1200):
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.05)
    raise TimeoutError


@pytest.mark.skipif(not shutil.which("prometheus-alertmanager"), reason="needs Alertmanager")
def test_the_real_alertmanager_with_the_manuals_receiver(tmp_path, monkeypatch):
    received, read = [], alertmanager.read_notification
    monkeypatch.setattr(alertmanager, "read_notification", lambda b: received.append(b) or read(b))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        manager = Client(unused.getsockname()[1])
    with in_thread(tmp_path / "monitor.db", write_token="secret") as api:
        api.stream = "alerts"
        (tmp_path / "token").write_text("secret")
        config = manual_block("webhook_configs", "sending.md").replace(
            "http://127.0.0.1:8321", api.url
        )
        config = config.replace("/etc/streameval/write-token", str(tmp_path / "token"))
        config = re.sub(r"(group_wait|_interval): \w+", r"\1: 100ms", config)
        (tmp_path / "alertmanager.yml").write_text(config)
        command = [
            "prometheus-alertmanager",
            f"--config.file={tmp_path / 'alertmanager.yml'}",
            f"--storage.path={tmp_path / 'data'}",
            f"--web.listen-address=127.0.0.1:{manager.port}",
            "--cluster.listen-address=",
        ]
        start = int(time.time()) - HOUR
        names = [("Disk", "a"), ("Disk", "b"), ("Load", "a")]
        alerts = [
            {"labels": {"alertname": n, "host": h}, "startsAt": text(start)} for n, h in names
        ]
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: manager.send("POST", "/api/v2/alerts", alerts)[0] == 200)
                wait_until(lambda: sum(body.count(b'"startsAt"') for body in received) >= 9)
                resolved = [one | {"endsAt": text(start + 60)} for one in alerts]
                manager.ok("POST", "/api/v2/alerts", resolved)
                expected = [(name, start, start + 60) for name, _ in names]
                wait_until(lambda: stored(tmp_path / "monitor.db") == [(start + 60) * 10**6] * 3)
            finally:
                process.kill()
    with in_thread(tmp_path / "monitor.db") as api:
        api.stream = "alerts"
        assert firings(api) == expected
    assert any(body.count(b'"startsAt"') == 2 for body in received)
