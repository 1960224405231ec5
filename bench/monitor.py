"""The real `streameval monitor` in a process of its own, with this one as its client."""

import hashlib
import itertools
import json
import re
import sqlite3
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.data import latent, sigmoid
from bench.harness import duration, table
from streameval.monitor import limits
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config
from streameval.monitor.storage.database import NEW_FILE, TUNING
from tests.support.serving import DAY, START, in_process

ROWS, BATCH, SOURCES = 5_000_000, 1000, 10
# All rows stay within the horizon, so none is rolled up.
SPAN = 6.5 * DAY
SECONDS_PER_ROW = SPAN / ROWS
LABEL_LAG = int(DAY / SECONDS_PER_ROW) // BATCH
READS = 40

IDS = {
    "ascending ids": lambda n: f"{n:012}",
    "random ids": lambda n: hashlib.blake2b(n.to_bytes(8), digest_size=16).hexdigest(),
}


def batch(number, make_id, seconds_per_row=SECONDS_PER_ROW):
    """Predictions and their labels, 10% positive."""
    truth, z = latent(BATCH, 0.1, number)
    scores = sigmoid(z - 3)
    rows = [
        {"id": make_id(n), "time": START + n * seconds_per_row, "score": s, "source": n % SOURCES}
        for n, s in enumerate(scores.tolist(), number * BATCH)
    ]
    return rows, [{"id": r["id"], "label": int(y)} for r, y in zip(rows, truth, strict=True)]


def with_labels(rows, labels):
    return [row | label for row, label in zip(rows, labels, strict=True)]


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def bare_table(path):
    db = sqlite3.connect(path)
    db.executescript(f"{NEW_FILE}{TUNING} CREATE TABLE t (id UNIQUE, time, score, source, label)")
    return closing(db)


def bare_insert(db, rows):
    with db:
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)


def load(api, folder, make_id):
    """Each batch goes to the monitor, and then to a bare table. The last day has no labels yet."""
    ours, bare = [], []
    with bare_table(folder / "bare.db") as db:
        for number in range(ROWS // BATCH):
            rows, labels = batch(number, make_id)
            whole = with_labels(rows, labels)
            body = json.dumps(whole if number < ROWS // BATCH - LABEL_LAG else rows).encode()
            ours.append(timed(api.ok, "POST", "predictions", body))
            bare.append(timed(bare_insert, db, [tuple(row.values()) for row in whole]))
    return ours, bare


def requests(make_id):
    """New predictions, in turn with labels drawn at random from those of the last day."""
    end = ROWS // BATCH
    owed = [label for n in range(end - LABEL_LAG, end) for label in batch(n, make_id)[1]]
    order = np.random.default_rng(0).permutation(len(owed)).reshape(-1, BATCH)
    return [
        (path, json.dumps(items).encode())
        for number, some in enumerate(order, end)
        for path, items in [
            ("predictions", batch(number, make_id)[0]),
            ("labels", [owed[n] for n in some]),
        ]
    ]


def read_while_writing(api, writes, queries):
    """The writer never pauses. Returns the times of the reads, and of the labels' requests."""
    stop, label_times = threading.Event(), []

    def write():
        for path, body in writes:
            seconds = timed(api.ok, "POST", path, body)
            label_times.extend([seconds] * (path == "labels"))
            if stop.is_set():
                break

    writer = threading.Thread(target=write)
    writer.start()
    times = [[timed(api.metrics, **query) for _ in range(READS)] for query in queries]
    assert writer.is_alive(), "the writes ran out"
    stop.set()
    writer.join()
    return times, label_times


def per_second(times):
    return f"{BATCH * len(times) / sum(times):,.0f}"


def run():
    queries = [{"window": "48h"}, {"window": "7d"}]
    queries += [query | {"by": "source"} for query in queries]
    writes, reads, restarts = [], [], []
    for name, make_id in IDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            db = Path(scratch) / "monitor.db"
            with in_process(db) as api:
                ours, bare = load(api, db.parent, make_id)
                firsts = [timed(api.metrics, **query) for query in queries]
                times, label_times = read_while_writing(api, requests(make_id), queries)
                sizes = [f"{disk(db) / 1e6:,.0f} MB", f"{memory(api) / 1e6:,.0f} MB"]
            start = time.perf_counter()
            with in_process(db) as api:
                api.metrics(window="48h")
                restarts.append([name, duration(time.perf_counter() - start), *sizes])
                assert api.metrics()["predictions"] > ROWS
                later = requests(make_id)[2 * len(label_times) + 1 :: 2][:100]
                label_times = [timed(api.ok, "POST", *request) for request in later]
        tenth = len(ours) // 10
        figures = (ours, bare, ours[-tenth:], bare[-tenth:], label_times)
        writes.append([name, *map(per_second, figures)])
        for query, first, each in zip(queries, firsts, times, strict=True):
            shown = "&".join(f"{key}={value}" for key, value in query.items())
            reads.append(
                [f"`{shown}`, {name}", *map(duration, (*np.quantile(each, [0.5, 0.95]), first))]
            )
    heads = ["Predictions", "Bare SQLite", "The last 500,000", "Bare SQLite", "Shuffled labels"]
    table(["Durable events a second", *heads], writes)
    table(["`GET metrics` while writes go on", "Median", "95th percentile", "First read"], reads)
    table(["5M rows", "From `kill -9` to the first metrics", "Disk", "Memory"], restarts)


def disk(db):
    return sum(path.stat().st_size for path in db.parent.glob(f"{db.name}*"))


def memory(api, kind="VmRSS"):
    status = Path(f"/proc/{api.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{kind}:\s+(\d+)", status)[1])


def year():
    """6,000 rows a day with a retention of 30 days, and all of it read daily."""
    lines, daily = [], 6
    with tempfile.TemporaryDirectory() as scratch:
        db, config = Path(scratch) / "monitor.db", Path(scratch) / "year.toml"
        config.write_text('retention = "30d"')
        with in_process(db, "--config", config) as api:
            for day in range(1, 366):
                for number in range(day * daily, (day + 1) * daily):
                    rows, labels = batch(number, IDS["random ids"], DAY / daily / BATCH)
                    api.ok("POST", "predictions", rows)
                    api.ok("POST", "labels", labels)
                count = api.metrics(by="source")["count"]
                if day in (10, 45, 90, 180, 270, 365):
                    sizes = (f"{size / 1e6:.1f} MB" for size in (disk(db), memory(api)))
                    lines.append([day, f"{count:,}", *sizes])
    table(["Day", "Rows kept", "Disk, with the WAL", "Resident memory"], lines)


def origin(number):
    """Numbers below the limit of pairs give different pairs, and use every source and version."""
    source, turn = number % limits.SOURCES, number % limits.ORIGINS // limits.SOURCES
    return {"source": f"pump-{source}", "version": f"v{(source + turn) % limits.VERSIONS}"}


def rows_of_the_week(name, count, seed):
    """Labelled rows at random times, all within the horizon and the longer default window."""
    truth, z = latent(count, 0.1, seed)
    times = START + np.random.default_rng(seed).random(count) * SPAN
    columns = zip(times.tolist(), sigmoid(z - 1).tolist(), truth.tolist(), strict=True)
    return [
        {"id": f"{name}-{n}", "time": at, "score": score, "label": int(label)}
        | origin(seed * count + n)
        for n, (at, score, label) in enumerate(columns)
    ]


def fill_to_the_limits(db):
    """Every stream gets a row from each of its pairs. One incident in ten has no source."""
    with closing(Registry(db, Config())) as registry:
        for number in range(limits.STREAMS):
            rows = rows_of_the_week("old", limits.ORIGINS, number)
            registry.change(f"s{number}", lambda stream, rows=rows: stream.add_predictions(rows))
            tables, chance = registry.stream(f"s{number}").tables, np.random.default_rng(number)
            starts = (START + chance.random(limits.INCIDENTS) * SPAN) * 1e6
            with tables.transaction():  # a request for each would be a million commits
                for n, start in enumerate(starts.astype(np.int64).tolist()):
                    source, seconds = (origin(n // 10)["source"], 1800) if n % 10 else ("", 30)
                    tables.put_incident(str(n), start, start + seconds * 10**6, source, "")


def change_every_stream(api, turn):
    """So that no figure can be reused. In every tenth stream, an incident changes too."""
    for number in range(limits.STREAMS):
        stream = api.on(f"s{number}")
        stream.predict(*rows_of_the_week(f"turn-{turn}", 1, number))
        if number % 10 == 0:
            stream.ok("PUT", "incidents/1", {"start": START + turn, "source": "pump-0"})


def writes_during(api, read):
    """The time of a read, and of each batch that a writer sends without pause meanwhile."""
    bodies = [json.dumps(rows_of_the_week("{}", BATCH, seed)) for seed in range(10)]
    stop, times = threading.Event(), []

    def write():
        for body in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(bodies)):
            fresh = body.replace("{}", str(time.time_ns())).encode()
            times.append(timed(api.on("s1").ok, "POST", "predictions", fresh))

    writer = threading.Thread(target=write)
    writer.start()
    seconds = timed(read)
    stop.set()
    writer.join()
    return seconds, times


def at_the_limits():
    """Reads with the most streams, sources, versions, pairs and incidents that are allowed."""
    reads, writes = [], []

    def measure(name, read):
        first, unchanged, later = timed(read), timed(read), []
        for turn in range(3):
            change_every_stream(api, len(reads) * 10 + turn)
            later.append(timed(read))
        peak = f"{memory(api, 'VmHWM') / 1e6:,.0f} MB"
        reads.append([name, *map(duration, (unchanged, np.median(later), first)), peak])

    with tempfile.TemporaryDirectory() as scratch:
        db, config = Path(scratch) / "monitor.db", Path(scratch) / "limits.toml"
        fill_to_the_limits(db)
        for sources in (20, limits.SOURCES):
            config.write_text(f"gauge_sources = {sources}")
            with in_process(db, "--config", config) as api:
                measure(f"A scrape, `gauge_sources = {sources}`", lambda: api.get("/metrics"))
                reads[-1][0] += f", of {len(api.get('/metrics')) / 1e6:.0f} MB"
                if sources == limits.SOURCES:
                    measure("`metrics?by=source`", lambda: api.on("s0").metrics(by="source"))
                    for name, read in [
                        ("No read", lambda: time.sleep(3)),
                        ("The full scrape", lambda: api.get("/metrics")),
                    ]:
                        seconds, times = writes_during(api, read)
                        spread = np.quantile(times, [0.5, 0.99, 1])
                        writes.append([name, duration(seconds), len(times), *map(duration, spread)])
    heads = ["No stream has changed", "All have changed", "First after a start", "Peak memory"]
    table(["At the limits", *heads], reads)
    table(["Writes during", "Length", "Batches", "Median", "99th percentile", "Slowest"], writes)
