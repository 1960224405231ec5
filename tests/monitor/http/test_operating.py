"""Stopping, backing up, stalled clients and a full disk."""

import http.client
import itertools
import json
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from serving import DAY, in_process, in_thread, manual_block, row

from streameval.cli.commands import run
from streameval.monitor import limits
from streameval.monitor.storage.database import Database

GOLDEN = Path(__file__).parents[2] / "golden" / "monitor-1.db"
POST = (
    b"POST /v1/streams/s/predictions HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
)


def batch(number, size=500):
    return [row(f"{n}-{number}", number * DAY + n, n / size, label=1) for n in range(size)]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_after_a_clean_stop_the_one_file_is_whole(tmp_path, stop):
    with in_process(tmp_path / "m.db") as api, closing(sqlite3.connect(tmp_path / "m.db")) as other:
        api.predict(*batch(0))
        other.execute("SELECT * FROM streams").fetchall()
        api.process.send_signal(stop)
        assert (api.process.wait(), api.process.stderr.read()) == (0, b"")
        shutil.copy(tmp_path / "m.db", tmp_path / "copy.db")
    with in_thread(tmp_path / "copy.db") as api:
        assert api.metrics()["count"] == 500


def test_the_manuals_backup_finishes_under_writes(monitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api, stop, written = monitor(), threading.Event(), []
    api.predict(*batch(0, 20_000))

    def write():
        while not stop.is_set():
            written.append(api.predict(*batch(len(written) + 1, 50)))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            while not (before := len(written)) and not writer.done():
                time.sleep(0.01)
            assert run(manual_block("streameval backup").split()[1:]) == 0
        finally:
            stop.set()
        writer.result()
    with in_thread(tmp_path / "copy.db") as copy:
        count = copy.metrics()["count"]
        assert count == copy.get("/v1/streams")[0]["predictions"]
        assert count - 20_000 in range(50 * before, 50 * len(written) + 1, 50)


def connect(api):
    return socket.create_connection(("127.0.0.1", api.port), timeout=30)


def test_stalled_clients_are_disconnected(monitor, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.3)
    api = monitor()
    healthy = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as opened:
        links = []
        for sent in (b"", POST[:30], POST % 100 + b"[", healthy + POST[:30]):
            links.append(opened.enter_context(connect(api)))
            links[-1].sendall(sent)
        with connect(api) as trickle, pytest.raises(ConnectionError):
            trickle.sendall(POST % 1000)
            for _ in range(500):
                trickle.sendall(b" ")
                time.sleep(0.05)
        for link in links:
            with suppress(ConnectionResetError):
                while link.recv(4096):  # times out unless the monitor closes the connection
                    pass
    assert api.get("/v1/streams") == []


def test_a_client_that_reads_no_answer_is_disconnected(monitor, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.3)
    with connect(monitor()) as link, pytest.raises(ConnectionError):
        for _ in range(600):
            link.sendall(b"GET /dashboard.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
            time.sleep(0.05)


def test_a_steady_upload_and_a_slow_answer_are_not_cut(monitor, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.5)
    api = monitor()
    change = api.registry.change
    api.registry.change = lambda *arguments: time.sleep(0.7) or change(*arguments)
    body = json.dumps(batch(0)).encode().ljust(16 * limits.STALL_BYTES)
    with connect(api) as link:
        link.sendall(POST % len(body))
        for start in range(0, len(body), limits.STALL_BYTES):
            link.sendall(body[start : start + limits.STALL_BYTES])
            time.sleep(0.04)
        assert link.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_long_scrape_reaches_a_slow_reader_whole(monitor, monkeypatch):
    api = monitor()
    api.on("s" * 200).predict(*(row(n, 0, 0.1, source=f"{n:200}") for n in range(1000)))
    whole = api.get("/metrics")
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.5)
    with closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=30)) as link:
        link.request("GET", "/metrics")
        answer, pieces = link.getresponse(), []
        while piece := answer.read(1 << 18):
            pieces.append(piece)
            time.sleep(0.04)
    assert len(whole) > 8e6 and b"".join(pieces) == whole


@pytest.mark.full_size_only
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_deletion_frees_space_when_the_log_cannot_grow(tmp_path):
    db = tmp_path / "m.db"
    with in_thread(db) as api:
        api.predict(*batch(0, 30_000))
        api.on("kept").predict(*batch(0))
    size = db.stat().st_size
    with in_process(db) as api:
        # The write-ahead log reaches the limit first, and then takes not even one more row.
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (size * 3 // 2,) * 2)
        for count in (100, 1):
            ids = (f"{n % 300}-{count}-{n}" for n in itertools.count())
            status = 200
            while status == 200:
                rows = [row(name, 0, 0.5) for name in itertools.islice(ids, count)]
                status = api.send("POST", "predictions", rows)[0]
            assert status >= 500
        assert api.ok("DELETE", "/v1/streams/s")["existed"]
        assert db.stat().st_size < size / 10 and Path(f"{db}-wal").stat().st_size == 0
        api.on("kept").predict(*batch(1))
    with in_thread(db) as api:
        assert [(s["stream"], s["predictions"]) for s in api.get("/v1/streams")] == [("kept", 1000)]
        assert api.on("kept").metrics()["count"] == 1000


def test_the_reserve_covers_what_a_checkpoint_adds(monitor, tmp_path):
    api, db = monitor(), tmp_path / "monitor.db"
    api.predict(*batch(0, 30_000))
    held = db.stat().st_size + Path(f"{db}.reserve").stat().st_blocks * 512
    with closing(sqlite3.connect(db)) as other:
        other.execute("PRAGMA wal_checkpoint").fetchall()
    assert held - 2**20 >= db.stat().st_size > 2**20


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 command")
def test_an_older_database_shrinks_after_the_manuals_conversion(monitor, tmp_path):
    db = shutil.copy(GOLDEN, tmp_path / "monitor.db")
    subprocess.run(manual_block("auto_vacuum"), shell=True, cwd=tmp_path, check=True)
    api = monitor()
    assert api.on("rows").metrics()["count"] == 205
    size = db.stat().st_size
    api.ok("DELETE", "/v1/streams/rows")
    assert db.stat().st_size < size


def test_an_interrupted_deletion_leaves_nothing_to_the_next_stream(tmp_path):
    db = shutil.copy(GOLDEN, tmp_path / "m.db")
    with closing(Database(db)) as database:
        for name in ("rows", "incidents", "verdicts"):
            database.unlist(name)
    with in_thread(db) as api:
        api.predict(row(239, 0, 0.5))
    with in_thread(db) as api:
        assert (api.metrics()["predictions"], api.get("incidents")) == (1, [])
        api.ok("DELETE", "/v1/streams/s")
    with closing(sqlite3.connect(db)) as left:
        assert not [line for line in left.iterdump() if line.startswith("INSERT")]
