"""Rows outlive outages, kills, forks and the end of the interpreter."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from outages import through_kills

from streameval.client import Client
from streameval.client.connection import Address
from streameval.client.spool import Spool, folder_of


def queue(client, names):
    for name in names:
        client.prediction(name, 0.9)


def wait_until_spooled(client, folder, rows):
    while sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.jsonl")) < rows:
        client.flush(0.01)


def drained(down, api, folder):
    """The rows in the stream once a new client has emptied the spool, and that client's losses."""
    down.mend()
    with Client(down.url, api.stream, spool=folder) as client:
        assert client.flush(60)
    assert list(folder.glob("*/*")) == []
    return api.metrics()["predictions"], client.dropped + client.rejected


def python(program, *arguments):
    imports = "import os, sys\nfrom streameval.client import Client\n"
    return [sys.executable, "-c", f"{imports}url, name, spool = sys.argv[1:]{program}", *arguments]


@pytest.mark.full_size_only
def test_a_monitor_that_is_killed_gets_each_row_once(tmp_path):
    sent, client, found = through_kills(tmp_path, kills=2, pause=0.005)
    assert (found["predictions"], found["count"], found["tp"]) == (sent, sent, sent // 2)
    assert (client.dropped, client.rejected, sent > 0) == (0, 0, True)


def test_clients_share_a_spool_and_take_only_what_ended_ones_left(down, stream, tmp_path):
    down.fault = lambda body: None if b"new" in body else 503
    ended, running = (Client(down.url, stream.stream, spool=tmp_path) for _ in range(2))
    other = Client(down.url, "other", spool=tmp_path / "own")
    queue(ended, range(3))
    queue(running, range(3, 8))
    queue(other, ["elsewhere"])
    wait_until_spooled(running, tmp_path, 9)
    other.close(0)
    with Client(down.url, stream.stream, spool=tmp_path / "own") as client:
        client.prediction("new", 0.9)
    shutil.rmtree(tmp_path / "own")
    with Client(down.url, stream.stream, spool=tmp_path) as client:
        assert client.flush(60)
    assert stream.metrics()["predictions"] == 1
    ended.close(0)
    running.close(0)
    assert (drained(down, stream, tmp_path), ended.dropped, running.dropped) == ((9, 0), 0, 0)


def test_a_spool_goes_to_another_monitor_only_when_told_to(nobody, stream, tmp_path, caplog):
    client = Client(nobody, stream.stream, spool=tmp_path)
    queue(client, range(3))
    client.close(0)
    (folder,) = tmp_path.glob("*/*")
    with Client(stream.url, stream.stream, spool=tmp_path) as client:
        queue(client, ["own"])
    assert stream.metrics()["predictions"] == 1
    assert f"the rows in {folder} wait" in caplog.text and "put client- before" in caplog.text
    folder.rename(folder.with_name(f"client-{folder.name}"))
    Client(stream.url, stream.stream, spool=tmp_path).close()
    assert stream.metrics()["predictions"] == 4


def test_a_monitor_is_known_however_its_url_is_spelled():
    alike = "http://LOCALHOST/a", "http://127.0.0.1:80/a/", "https://[::1]/a"
    others = "http://localhost:1/a", "http://localhost/b", "http://monitor.invalid/a"
    assert len({Address(url, "s", None).monitor for url in alike}) == 1
    assert len({Address(url, "s", None).monitor for url in alike + others}) == 4


def test_each_folder_on_the_way_to_a_row_is_synced(nobody, tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    for names in (["first"], []):  # the second client moves the file to a folder of its own
        client = Client(nobody, "s", spool=tmp_path / "new" / "spool")
        queue(client, names)
        assert not client.flush(0)
        while not list(tmp_path.rglob("*.jsonl")) or len(synced) < (6 if names else 2):
            client.flush(0.01)
        client.close(0)
        (path,) = tmp_path.rglob("*.jsonl")
        needed = [path, *path.parents[:5]] if names else path.parents[:2]
        assert {one.stat().st_ino for one in needed} <= synced
        synced.clear()


def test_a_damaged_line_costs_only_its_own_row(down, stream, tmp_path, caplog):
    client = Client(down.url, stream.stream, spool=tmp_path)
    queue(client, range(6))
    client.close(0)
    path = max(tmp_path.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    path.write_bytes(b"\0\xff" + path.read_bytes()[2:-9])
    assert drained(down, stream, tmp_path) == (4, 2)
    assert "cut short or damaged" in caplog.text


def test_on_a_full_disk_rows_wait_in_memory(down, stream, tmp_path, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = Client(down.url, stream.stream, spool=tmp_path)
    queue(client, range(3))
    wait_until_spooled(client, tmp_path, 3)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        queue(client, range(3, 6))
        while "cannot spool: [Errno 28] No space left" not in caplog.text:
            client.flush(0.01)
        with Client(stream.url, stream.stream, spool=tmp_path) as connected:
            queue(connected, ["sent from memory"])
        assert stream.metrics()["predictions"] == 1
    client.close(0)
    assert sum(len(path.read_bytes().splitlines()) for path in tmp_path.rglob("*.jsonl")) == 6
    assert (client.dropped, drained(down, stream, tmp_path)) == (0, (7, 0))


def test_the_spool_has_a_limit(nobody, tmp_path, caplog):
    client = Client(nobody, "s", spool=tmp_path, max_spool_bytes=10)
    queue(client, range(3))
    client.close(0)
    assert (client.dropped, list(tmp_path.rglob("*.jsonl"))) == (3, [])
    assert "max_spool_bytes" in caplog.text


def test_a_spool_that_is_deleted_is_made_again(proxy, stream, tmp_path):
    proxy.fault = lambda body: 503
    with Client(proxy.url, stream.stream, spool=tmp_path / "spool") as client:
        queue(client, ["in flight"])
        while not proxy.requests:
            client.flush(0.01)
        queue(client, ["lost"])
        wait_until_spooled(client, tmp_path, 2)
        shutil.rmtree(tmp_path / "spool")
        queue(client, ["later"])
        wait_until_spooled(client, tmp_path, 1)
        proxy.fault = lambda body: None
    assert (client.dropped, stream.metrics()["predictions"]) == (1, 2)


def test_a_killed_process_leaves_its_rows_though_its_child_lives(down, stream, tmp_path):
    program = """
import pathlib
client = Client(url, name, spool=spool)
client.prediction("a", 0.9)
while not any(path.stat().st_size for path in pathlib.Path(spool).rglob("*.jsonl")):
    client.flush(0.01)
if os.fork():
    os.kill(os.getpid(), 9)
print("forked", flush=True)
sys.stdin.read()
"""
    command = python(program, down.url, stream.stream, tmp_path)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert (process.stdout.readline(), process.wait()) == (b"forked\n", -signal.SIGKILL)
        assert drained(down, stream, tmp_path) == (1, 0)


def test_forked_children_and_their_parent_send_their_own_rows_as_they_end(proxy, stream, tmp_path):
    program = """
import multiprocessing
imported = set(sys.modules)
with Client(url, name, spool=spool) as first:
    first.prediction("first", 0.9)
assert set(sys.modules) == imported, "a fork during an import in a thread would hang the child"
client = Client(url, name)
client.prediction("before", 0.9)
worker = multiprocessing.get_context("fork").Process(target=client.prediction, args=("worker", 0.9))
worker.start()
worker.join()
if child := os.fork():
    os.waitpid(child, 0)
client.prediction("parent" if child else "child", 0.9)
assert not {"fastapi", "pydantic", "sqlite3", "pyarrow"} & set(sys.modules)
"""
    subprocess.run(python(program, proxy.url, stream.stream, tmp_path), check=True, timeout=120)
    assert stream.metrics()["predictions"] == 5
    assert sum(body.count(b'"id"') for *_, body in proxy.requests) == 5


def test_the_last_line_of_the_log_says_where_unsent_rows_went(nobody, tmp_path, caplog):
    for spool, words in [
        (None, "1 row dropped"),
        (tmp_path, "stay in the spool for the next client: 1 row"),
    ]:
        client = Client(nobody, "s", spool=spool)
        queue(client, ["a"])
        client.close(0.2)
        assert words in caplog.messages[-1]


def test_the_example(monitor, tmp_path):
    command = [sys.executable, "-m", "examples.serve", monitor.url, tmp_path]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert (printed, monitor.on("fraud").metrics()["tp"]) == ("0 rejected, 0 dropped\n", 1)


def test_the_golden_spool_goes_only_to_its_monitor(tmp_path):
    """It has a weight, a tag and a withdrawn label, under a folder that names the monitor."""
    golden = Path(__file__).parents[1] / "golden" / "spool-2"
    folder = folder_of(shutil.copytree(golden, tmp_path / "spool"), "fraud")
    addresses = (Address(f"http://127.0.0.1:{port}", "fraud", None) for port in (2, 1))
    other, own = (Spool(folder, address.monitor, 1 << 20) for address in addresses)
    assert other.adopt() == []
    rows = [json.loads(line) for name in own.adopt() for line in own.read(name).splitlines()]
    own.release()
    assert rows == [
        {"id": "a", "time": 1704067200, "score": 0.9, "weight": 12.5, "tags": {"country": "DE"}},
        {"id": "a", "label": 1, "revision": 1},
        {"id": "a", "label": None, "revision": 2},
    ]
