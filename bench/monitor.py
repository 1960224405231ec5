"""The real `streameval monitor` with its defaults, in a process of its own, through HTTP.

`python -m bench.monitor N` sends N rows. They have random UUIDs, and span 400 days.
"""

import itertools
import json
import re
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.data import latent, sigmoid
from bench.harness import duration, table
from streameval.monitor.storage.database import Database
from streameval.monitor.storage.records import CHUNK_ROWS, no_details
from streameval.monitor.storage.tags import Tags
from tests.support.serving import DAY, START, in_process

BATCH, SOURCES, READS = 1000, 10, 5
# The last day is left for the rows that are sent during the reads, so that none is dropped.
SPAN = 399 * DAY
# One row in ten comes without its label. Those labels come later, in random order.
LATE_EVERY, LATE_BATCHES = 10, 100
MIDDLE = {"from_": START + 37.3 * DAY, "to": START + 341.7 * DAY}
QUERIES = {
    "`metrics`": ("metrics", {}),
    "`metrics?by=source`": ("metrics", {"by": "source"}),
    "`metrics` of 304 days and one source": ("metrics", MIDDLE | {"source": 3}),
    "`metrics?window=7d&by=source`": ("metrics", {"window": "7d", "by": "source"}),
    "`metrics?window=24h`": ("metrics", {"window": "24h"}),
    "`series?step=1d`": ("series", {"step": "1d"}),
    "`series?step=1d&tz=Asia/Kolkata`": ("series", {"step": "1d", "tz": "Asia/Kolkata"}),
    "`drift?window=7d`": ("drift", {"window": "7d"}),
    "`series?window=30d&step=1h`": ("series", {"window": "30d", "step": "1h"}),
    "`rows?outcome=fn&source=3`": ("rows", {"outcome": "fn", "source": 3}),
}
# Each tag with its number of values. Merchants pass the limit, so some of them read "(other)".
TAGS = {"channel": 3, "country": 30, "device": 200, "merchant": 1500}
# More than the rows of a page, so that the rates include summarising one.
TAGGED_BATCHES = 300
TAG_QUERIES = {
    **{f"`metrics?by=tag.{name}`": ("metrics", {"by": f"tag.{name}"}) for name in TAGS},
    "`metrics?tag.country=country-3`": ("metrics", {"tag.country": "country-3"}),
    "`metrics?tag.channel=channel-0`": ("metrics", {"tag.channel": "channel-0"}),
    "`series?step=1d&tag.country=country-4`": (
        "series",
        {"step": "1d", "tag.country": "country-4"},
    ),
    "`metrics?by=tag.merchant&source=3`": ("metrics", {"by": "tag.merchant", "source": 3}),
}


def id_bytes(numbers):
    """Sixteen bytes for each row's number, which look random and never repeat."""
    bits = 2 * np.asarray(numbers, np.uint64)[:, None] + np.array([1, 2], np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(29)
    return bits


def uuids(numbers):
    texts = id_bytes(numbers).tobytes().hex(" ", 16).split()
    return [f"{t[:8]}-{t[8:12]}-{t[12:16]}-{t[16:20]}-{t[20:]}" for t in texts]


def batch(number, start, seconds_per_row):
    """The rows' numbers, times, scores, sources and labels. A tenth are positive."""
    truth, z = latent(BATCH, 0.1, number)
    numbers = np.arange(BATCH) + number * BATCH
    times = (start + np.arange(BATCH) * seconds_per_row).round(6)
    sources = np.random.default_rng([1, number]).integers(SOURCES, size=BATCH)
    labels = [None if n % LATE_EVERY == 0 else y for n, y in enumerate(truth.astype(int).tolist())]
    return numbers, times.tolist(), sigmoid(z - 3).tolist(), sources.tolist(), labels


def tag_values(seed, size):
    """For each tag, the values of so many rows. All values are equally common."""
    random = np.random.default_rng([2, seed])
    return {
        name: np.array([f"{name}-{n}" for n in range(count)], object)[
            random.integers(count, size=size)
        ].tolist()
        for name, count in TAGS.items()
    }


def as_predictions(numbers, *columns, tags=None):
    rows = zip(uuids(numbers), *columns, strict=True)
    items = [{"id": i, "time": t, "score": s, "source": o, "label": y} for i, t, s, o, y in rows]
    for item, *values in zip(items, *tags.values(), strict=True) if tags else ():
        item["tags"] = dict(zip(tags, values, strict=True))
    return json.dumps(items).encode()


def as_labels(numbers, **fields):
    """A tenth are positive."""
    pairs = enumerate(uuids(numbers))
    return json.dumps([{"id": id, "label": int(n % 10 == 0)} | fields for n, id in pairs]).encode()


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


class BareLoop:
    """The least that SQLite must do for the same job: find each id, store its row, and commit.

    It is given its values ready, with no HTTP, JSON, checks or summaries. To keep its index small,
    that has 47 bits of each id. Each method returns its time.
    """

    def __init__(self, path):
        self._db = sqlite3.connect(path)
        self.close = self._db.close
        self._db.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 16000;
            CREATE TABLE kept (number INTEGER PRIMARY KEY, id, time, score, source, label);
            CREATE TABLE by_id (prefix, number, PRIMARY KEY (prefix, number)) WITHOUT ROWID;
        """)
        self._find = f"SELECT number FROM by_id WHERE prefix IN ({','.join('?' * BATCH)})"

    @staticmethod
    def _prefixes(numbers):
        return (id_bytes(numbers)[:, 0] >> np.uint64(17)).tolist()

    def add(self, numbers, times, *columns):
        prefixes, ids = self._prefixes(numbers), map(bytearray, id_bytes(numbers))
        stamps = [round(seconds * 1e6) for seconds in times]
        rows = list(zip(numbers.tolist(), ids, stamps, *columns, strict=True))
        entries = sorted(zip(prefixes, numbers.tolist(), strict=True))
        start = time.perf_counter()
        with self._db:
            self._db.execute(self._find, prefixes).fetchall()
            self._db.executemany("INSERT INTO kept VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._db.executemany("INSERT INTO by_id VALUES (?, ?)", entries)
        return time.perf_counter() - start

    def label(self, numbers):
        prefixes, start = self._prefixes(numbers), time.perf_counter()
        with self._db:
            self._db.execute(f"UPDATE kept SET label = 1 WHERE number IN ({self._find})", prefixes)
        return time.perf_counter() - start


def post(api, path, body):
    """The time of a request, all of whose items must be new and find their rows."""
    start = time.perf_counter()
    answer = api.ok("POST", path, body)
    seconds = time.perf_counter() - start
    assert answer["accepted"] == BATCH and not answer.get("waiting"), answer
    return seconds


def load(api, bare, batches):
    """Each batch goes to the monitor and then to the bare loop. Returns both times of each."""
    times, sizes = [], []
    for number in range(batches):
        rows = batch(number, START + number * SPAN / batches, SPAN / batches / BATCH)
        times.append((post(api, "predictions", as_predictions(*rows)), bare.add(*rows)))
        if number + 1 in (batches // 10, batches // 4, batches // 2, batches):
            count = api.metrics(by="source")["predictions"]
            assert count == (number + 1) * BATCH
            sizes.append([f"{count:,}", megabytes(memory(api)), megabytes(memory(api, "VmHWM"))])
    table(["Rows", "Resident memory, after a read of all", "Peak so far"], sizes)
    return np.array(times)


def later_writes(batches, late):
    """New predictions, in turn with labels of random old rows for as long as there are any."""
    for number in itertools.count():
        rows = batch(batches + number, START + SPAN + number, 1 / BATCH)
        yield "predictions", as_predictions(*rows)
        if number < len(late):
            yield "labels", as_labels(late[number])


def reads_under_writes(api, writes, path, query):
    """The times of some reads, and of the requests of a writer that never pauses meanwhile."""
    stop, write_times = threading.Event(), []

    def write():
        while not stop.is_set():
            write_times.append(post(api, *next(writes)))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        times = [timed(api.get, path, **query) for _ in range(READS)]
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()
    return times, write_times


def rates(name, times):
    ours, bare = BATCH / times.mean(axis=0)
    return [name, f"{ours:,.0f}", f"{bare:,.0f}", f"{ours / bare:.2f}", duration(times[:, 0].max())]


def run(rows=10_000_000):
    batches = rows // BATCH
    owed = np.random.default_rng(0).permutation(np.arange(0, batches * BATCH, LATE_EVERY))
    late = owed[: len(owed) // BATCH * BATCH].reshape(-1, BATCH)
    first, rest = np.split(late, [min(LATE_BATCHES, len(late) // 2)])
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch) / "monitor.db"
        with in_process(db) as api, closing(BareLoop(db.with_name("bare.db"))) as bare:
            stored = load(api, bare, batches)
            labelled = [(post(api, "labels", as_labels(some)), bare.label(some)) for some in first]
            after_labels = timed(api.metrics)
            size, peak = disk(db), memory(api, "VmHWM")
        table(
            ["Durable events a second", "Monitor", "Bare SQLite", "Ratio", "Slowest request"],
            [
                rates("Predictions", stored),
                rates("The last tenth of them", stored[-(batches // 10) :]),
                rates("Labels of random old rows", np.array(labelled)),
            ],
        )
        db.with_name("bare.db").unlink()
        with_tags(db, batches)
        began = time.perf_counter()
        with in_process(db) as api:
            api.get("/healthz")
            start, writes = time.perf_counter() - began, later_writes(batches, rest)
            lines = [
                [name, duration(timed(api.get, path, **query))]
                for name, (path, query) in QUERIES.items()
            ]
            for line, (path, query) in zip(lines, QUERIES.values(), strict=True):
                times, write_times = reads_under_writes(api, writes, path, query)
                line += map(duration, (np.median(times), max(times), max(write_times)))
            peak = max(peak, memory(api, "VmHWM"))
            heads = "First after a start", "Median under writes", "Slowest", "Slowest write"
            table(["Read", *heads], lines)
            facts = {
                "Bytes a row, with the side files": f"{size / batches / BATCH:.0f}",
                "Peak memory": megabytes(peak),
                "From `kill -9` to the first answer": duration(start),
                "`metrics` right after the labels": duration(after_labels),
            }
            facts |= hard_reads(api, first[0])
            erasing = timed(api.ok, "POST", "erase", {"ids": uuids(first[0][:1])})
            facts["`erase` of one id, which rewrites the file"] = duration(erasing)
            table([f"{batches * BATCH:,} rows", ""], facts.items())


def give_tags(db, rows):
    """Store the tags that these rows could have come with, which spares sending them all again."""
    with closing(Database(db)) as database:
        ((tables, _, _),) = database.streams()
        tags, at_once = list(Tags().including(TAGS)), 1024 * CHUNK_ROWS
        for first in range(0, rows, at_once):
            size = min(at_once, rows - first)
            details, values = no_details(at_once), tag_values(first, size)
            times = np.full(size, (START + SPAN) * 10**6)
            with tables.transaction():
                for slot, tag in enumerate(tags):
                    tags[slot], numbers, entries = tag.numbering(values[tag.name], times)
                    details[tag.field][:size] = numbers
                    tables.put_tags(entries)
                for at in range(0, size, CHUNK_ROWS):
                    number = (first + at) // CHUNK_ROWS
                    tables.chunks.details.save(number, details[at : at + CHUNK_ROWS])


def tagged_rates(name, tagged, plain, numbers, start):
    """Each batch goes with its tags to one monitor, and then without them to the other."""
    times = []
    for number in numbers:
        rows = batch(number, start + number, 1 / BATCH)
        bodies = as_predictions(*rows, tags=tag_values(number, BATCH)), as_predictions(*rows)
        pairs = zip((tagged, plain), bodies, strict=True)
        times.append([post(api, "predictions", body) for api, body in pairs])
    return rates(name, np.array(times))


def with_tags(db, batches):
    """On copies of the loaded database, one of which is given tags, and on two empty ones."""
    count = min(TAGGED_BATCHES, batches)
    with tempfile.TemporaryDirectory() as scratch:
        tagged, plain, *empty = (Path(scratch) / f"{number}.db" for number in range(4))
        with in_process(empty[0]) as one, in_process(empty[1]) as other:
            found = [tagged_rates("The first rows", one, other, range(count), START)]
        for copy, ending in itertools.product((tagged, plain), ("", "-wal")):
            shutil.copy(f"{db}{ending}", f"{copy}{ending}")
        give_tags(tagged, batches * BATCH)
        began = time.perf_counter()
        with in_process(tagged) as api:
            api.get("/healthz")
            start = time.perf_counter() - began
            lines = [
                [name, *(duration(timed(api.get, path, **query)) for _ in "ab")]
                for name, (path, query) in TAG_QUERIES.items()
            ]
            with in_process(plain) as other:
                name, later = f"After {batches * BATCH:,} rows", range(batches, batches + count)
                found.append(tagged_rates(name, api, other, later, START + SPAN - batches))
            lines += [
                ["From the start to the first answer", duration(start), ""],
                ["Peak memory", megabytes(memory(api, "VmHWM")), ""],
            ]
    table(["Predictions a second", "With 4 tags", "Without", "Ratio", "Slowest request"], found)
    table([f"{batches * BATCH:,} rows with 4 tags", "First after a start", "Again"], lines)


def hard_reads(api, labelled):
    """Corrections undo the summaries of all pages, and incidents need each minute's peak score."""
    post(api, "labels", as_labels(labelled, revision=1))
    found = {"`metrics` right after 1,000 corrections of random old rows": timed(api.metrics)}
    for day in range(0, 399, 4):
        start = START + day * DAY
        api.ok("PUT", f"incidents/{day}", {"start": start, "end": start + 1800, "source": day % 10})
    found["`metrics` with 100 incidents, the first time"] = timed(api.metrics)
    found["`metrics` with 100 incidents, again"] = timed(api.metrics)
    found["`series` with 100 incidents"] = timed(api.get, "series", step="1d")
    times = {name: duration(seconds) for name, seconds in found.items()}
    return times | {"Peak memory with incidents": megabytes(memory(api, "VmHWM"))}


def disk(db):
    return sum(path.stat().st_size for path in db.parent.glob(f"{db.name}*"))


def memory(api, kind="VmRSS"):
    status = Path(f"/proc/{api.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{kind}:\s+(\d+)", status)[1])


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def year():
    """6,000 rows a day with a retention of 30 days, and all of it read daily."""
    lines, daily = [], 6
    with tempfile.TemporaryDirectory() as scratch:
        db, config = Path(scratch) / "monitor.db", Path(scratch) / "year.toml"
        config.write_text('retention = "30d"')
        with in_process(db, "--config", config) as api:
            for day in range(1, 366):
                for number in range(day * daily, (day + 1) * daily):
                    rows = batch(number, START + number * DAY / daily, DAY / daily / BATCH)
                    post(api, "predictions", as_predictions(*rows))
                    api.ok("POST", "labels", as_labels(rows[0][::LATE_EVERY]))
                count = api.metrics(by="source")["count"]
                if day in (10, 45, 90, 180, 270, 365):
                    sizes = (f"{size / 1e6:.1f} MB" for size in (disk(db), memory(api)))
                    lines.append([day, f"{count:,}", *sizes])
    table(["Day", "Rows kept", "Disk, with the WAL", "Resident memory"], lines)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
