"""The monitor with the most streams, sources, versions, pairs and incidents that it allows."""

import itertools
import json
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.data import latent, sigmoid
from bench.harness import duration, table
from bench.monitor import BATCH, memory, timed
from streameval.monitor import limits
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config
from tests.support.serving import DAY, START, in_process

SPAN = 6.5 * DAY


def origin(number):
    """Numbers below the limit of pairs give different pairs, and use every source and version."""
    source, turn = number % limits.SOURCES, number % limits.ORIGINS // limits.SOURCES
    return {"source": f"pump-{source}", "version": f"v{(source + turn) % limits.VERSIONS}"}


def rows_of_the_week(name, count, seed):
    """Labelled rows at random times, all within the longer default window."""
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


def run():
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


if __name__ == "__main__":
    run()
