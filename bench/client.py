"""The cost of a call of the client, and what arrives when its monitor is killed many times."""

import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.harness import table
from streameval.client import Client
from tests.support.serving import in_process

CALLS, KILLS = 50_000, 30


def measure(url, stream, spool):
    """Calls come as fast as they can, so the client's own threads compete with them."""
    client, ends = Client(url, stream, spool=spool), [time.perf_counter()]
    cpu, own = time.process_time(), time.thread_time()
    for number in range(CALLS):
        client.prediction(f"order-{number}", 0.25, source="web", version="v1")
        ends.append(time.perf_counter())
    own = time.thread_time() - own
    client.close(1)
    cpu, calls = time.process_time() - cpu, np.diff(ends)
    figures = calls.mean(), np.quantile(calls, 0.99), calls.max(), own / CALLS, cpu / CALLS
    return [f"{seconds * 1e6:,.1f} µs" for seconds in figures]


def run():
    logging.getLogger("streameval.client").disabled = True
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        spools = {"no spool": None, "spool": folder / "spool"}
        with in_process(folder / "monitor.db") as api:
            for stream, spool in spools.items():
                rows.append([f"up, {stream}", *measure(api.url, stream, spool)])
                assert api.on(stream).metrics()["predictions"] == CALLS
        rows += [[f"down, {key}", *measure(api.url, key, spool)] for key, spool in spools.items()]
    heads = "Mean call", "99th percentile", "Slowest", "CPU of the caller", "CPU of all threads"
    table(["Monitor", *heads], rows)


def kills():
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    from outages import through_kills

    logging.getLogger("streameval.client").disabled = True
    with tempfile.TemporaryDirectory() as name:
        sent, client, found = through_kills(Path(name), KILLS, pause=0.0005)
    row = KILLS, sent, found["predictions"], found["count"], client.dropped, client.rejected
    table(["Kills", "Rows sent", "Stored", "With their label", "Dropped", "Rejected"], [row])
