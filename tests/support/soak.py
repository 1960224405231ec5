"""Kills a monitor again and again while clients and `streameval send` write to it."""

import io
import json
import multiprocessing
import os
import random
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress

import urllib3

import streameval as se
from streameval.cli.commands import run
from streameval.client import Client

START, DAY = 1_262_304_000, 86_400  # 2010-01-01, which leaves the streams years to run
CONFIG = """
retention = "20000d"
exact_rows = 100_000_000
[streams.folded]
horizon = "2h"
"""
TURN_ROWS, TURN_SECONDS = 300, 1200


def _serve(arguments):
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    os.environ["STREAMEVAL_TOKEN"] = ""
    run(["monitor", *map(str, arguments)])


class Soak:
    def __init__(self, folder, port):
        self.folder, self.port, self.url = folder, port, f"http://127.0.0.1:{port}"
        self.stop, self.counts = threading.Event(), Counter()
        self._posted = threading.Event()
        self._http = urllib3.PoolManager(retries=False)
        # A fork of a process that has done the imports starts in a fraction of the time.
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(
            [
                *("streameval.cli.commands.monitor", "streameval.monitor.http.server"),
                *("anyio._backends._asyncio", "numpy.ma"),  # which the first requests import
            ]
        )
        (folder / "monitor.toml").write_text(CONFIG)

    @contextmanager
    def monitor(self, wait=True):
        db, config = self.folder / "monitor.db", self.folder / "monitor.toml"
        arguments = "--db", db, "--config", config, "--port", self.port
        process = self._processes.Process(target=_serve, args=(arguments,))
        process.start()
        try:
            if wait:
                self.request("GET", "/healthz")
            yield
            assert process.is_alive(), "the monitor ended by itself"
        finally:
            process.kill()
            process.join()

    def request(self, method, path, items=None):
        for attempt in range(6000):
            with suppress(urllib3.exceptions.HTTPError):
                response = self._http.request(method, self.url + path, json=items)
                assert response.status == 200, response.data
                self.counts["requests sent again"] += attempt > 0 and method == "POST"
                if method == "POST":
                    self._posted.set()
                return response.data
            time.sleep(0.01)
        raise TimeoutError

    def wait_for_posts(self, count):
        for _ in range(count):
            self._posted.clear()
            assert self._posted.wait(60), "no write was confirmed"

    def turns(self, name, chance):
        """Until stopped: some rows, as (id, time, score, label)."""
        turn = 0
        while not (turn and self.stop.is_set()):
            times = range(START + turn * TURN_SECONDS, START + turn * TURN_SECONDS + TURN_ROWS)
            yield [(f"{name} {at}", at, chance.random(), chance.randrange(2)) for at in times]
            turn += 1

    def post(self, stream):
        """Predictions, wrong labels and their corrections, in any order."""
        chance, total = random.Random(1), se.Binary()
        for rows in self.turns("live", chance):
            requests = [
                ("predictions", [{"id": id, "time": at, "score": s} for id, at, s, _ in rows]),
                ("labels", [{"id": id, "label": y, "revision": 1} for id, _, _, y in rows]),
                ("labels", [{"id": id, "label": 1 - y} for id, _, _, y in rows[:50]]),
            ]
            for path, items in chance.sample(requests, 3):
                self.request("POST", f"/v1/streams/{stream}/{path}", items)
            _add(total, rows)
        return total

    def use_client(self, stream):
        total = se.Binary()
        with Client(self.url, stream) as client:
            for rows in self.turns("client", random.Random(2)):
                for id, at, score, label in rows:
                    client.prediction(id, score, time=at)
                    client.label(id, label)
                assert client.flush(120)
                _add(total, rows)
        assert (client.dropped, client.rejected) == (0, 0)
        return total

    def backfill(self, stream, rows_a_day):
        """Ever older files, cut within steps. Each is sent until the command succeeds."""
        chance, total, end = random.Random(3), se.Binary(), START - 1000
        files = {"--predictions": self.folder / "p.csv", "--labels": self.folder / "l.csv"}
        flags = [str(part) for pair in files.items() for part in pair]
        while not (self.counts["files"] and self.stop.is_set()):
            times, end = chance.sample(range(end - 2 * DAY, end), 2 * rows_a_day), end - 2 * DAY
            rows = [(f"old {at}", at, chance.random(), chance.randrange(2)) for at in times]
            text = "id,time,score,truth\n" + "".join(",".join(map(str, r)) + "\n" for r in rows)
            files["--predictions"].write_text(text)
            files["--labels"].write_text(text.replace("truth", "label"))
            statuses = (run(["send", self.url, "--stream", stream, *flags]) for _ in range(20))
            assert next((status for status in statuses if status != 2), 2) == 0
            _add(total, rows)
            self.counts.update({"files": 1, "rows from files": len(rows)})
        return total


def _add(total, rows):
    _, _, scores, labels = zip(*rows, strict=True)
    total.update(labels, scores)


def soak(folder, kills, rows_a_day):
    """Asserts that each stream ends with exactly the rows that were sent. Returns some counts."""
    chance = random.Random(0)
    with socket.socket() as held, ThreadPoolExecutor() as pool, redirect_stdout(io.StringIO()):
        # This socket never listens. It keeps other programs off the port between two monitors.
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        rig, writers = Soak(folder, held.getsockname()[1]), {}
        try:
            for life in range(kills):
                # One life in ten is cut short while it starts, and recovers from the last kill.
                serves = life % 10 < 9
                with rig.monitor(wait=serves):
                    writers = writers or {
                        "folded": [
                            pool.submit(rig.post, "folded"),
                            pool.submit(rig.backfill, "folded", rows_a_day),
                        ],
                        "kept": [
                            pool.submit(rig.post, "kept"),
                            pool.submit(rig.use_client, "kept"),
                        ],
                    }
                    rig.wait_for_posts(chance.randint(1, 6) if serves else 0)
                    time.sleep(chance.uniform(0, 0.02 if serves else 0.1))
        finally:
            rig.stop.set()
        with rig.monitor():
            for stream, futures in writers.items():
                first, *others = (future.result() for future in futures)
                total = sum(others, first)
                assert rig.request("GET", f"/v1/streams/{stream}/state") == total.to_bytes()
                found = json.loads(rig.request("GET", f"/v1/streams/{stream}/metrics"))
                assert found["predictions"] == found["count"] and not found["waiting_labels"]
                rig.counts[f"rows sent to the stream {stream}"] = total.compute().count
                rig.counts[f"rows found in the stream {stream}"] = found["predictions"]
    return rig.counts
