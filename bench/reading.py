"""The command line as whole processes. `python -m bench.reading ROWS` sets the size."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench.harness import ROUNDS, duration, table

ROWS, FILES, ROWS_PER_FILE = 10_000_000, 720, 1000
EXAMPLE = Path(__file__).parents[1] / "examples" / "ranking.csv"

# The files are written by another process, since a child's peak memory starts at its parent's.
WRITE = """
import numpy as np, polars as pl, sys
rows, files, rows_per_file = map(int, sys.argv[1:])
def frame(size):
    random = np.random.default_rng(0)
    label = (random.random(size) < 0.1).astype(np.int64)
    return pl.DataFrame({"label": label, "score": 1 / (1 + np.exp(-random.normal(label - 1.0)))})
frame(rows).write_csv("large.csv")
frame(rows // 2).write_csv("half.csv")
whole = frame(files * rows_per_file)
whole.write_parquet("whole.parquet")
for number, part in enumerate(whole.iter_slices(rows_per_file)):
    part.write_parquet(f"parts/{number:04}.parquet")
"""
POLARS = """
import json, polars as pl, rapidstats.metrics as m
rows = pl.read_csv("large.csv")
label, score = rows["label"], rows["score"]
m.confusion_matrix(label, score >= 0.5), m.roc_auc(label, score)
print(json.dumps({"average_precision": m.average_precision(label, score)}))
"""
SCAN = """
import duckdb
duckdb.sql("SET enable_progress_bar = false")
duckdb.sql("SELECT sum(label), sum(score) FROM '{}'").fetchall()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def python(code):
    return [sys.executable, "-c", code]


def streameval(*arguments):
    return [sys.executable, "-m", "streameval", "eval", *map(str, arguments), "--json"]


def once(command, folder):
    """The cost of a process, and what it printed."""
    # An installed package has its bytecode, so the first run must be allowed to write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024), printed


def race(title, commands, folder):
    """The medians of interleaved runs. All that print an AP must print the same one."""
    costs, values = {name: [] for name in commands}, []
    for _ in range(ROUNDS):
        for name, command in commands.items():
            cost, printed = once(command, folder)
            costs[name].append(cost)
            found = json.loads(printed or "{}")
            values += [found["average_precision"]] if found and found.get("exact", True) else []
    if values and max(values) - min(values) > 1e-9:
        raise SystemExit(f"{title}: the values differ, from {min(values)} to {max(values)}")
    medians = {n: Cost(*map(statistics.median, zip(*c, strict=True))) for n, c in costs.items()}
    ours = next(iter(medians.values())).seconds
    table(
        [title, "time", "CPU", "peak memory", "first row / this"],
        [
            [name, duration(s), duration(cpu), f"{memory:.0f} MB", f"{ours / s:.2f}"]
            for name, (s, cpu, memory) in medians.items()
        ],
    )


def run(rows=ROWS):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "parts").mkdir()
        once([*python(WRITE), *map(str, (rows, FILES, ROWS_PER_FILE))], folder)
        once(streameval("whole.parquet"), folder)
        budget = "--max-bytes", "1MiB"
        workloads = {
            f"{rows:,} rows of CSV": {
                "streameval": streameval("large.csv"),
                "polars and rapidstats": python(POLARS),
                "a bare DuckDB scan": python(SCAN.format("large.csv")),
                "streameval --max-bytes 1MiB": streameval("large.csv", *budget),
                "the same, on half the rows": streameval("half.csv", *budget),
            },
            f"{FILES} Parquet files of {ROWS_PER_FILE:,} rows": {
                "streameval": streameval("parts"),
                "streameval, on the same rows in one file": streameval("whole.parquet"),
                "a bare DuckDB scan": python(SCAN.format("parts/*.parquet")),
            },
            "20 rows": {
                "streameval": streameval(EXAMPLE),
                "importing DuckDB and NumPy": python("import duckdb, numpy"),
            },
        }
        for title, commands in workloads.items():
            race(title, commands, folder)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
