"""Replay a detector's CSV to a running monitor, with labels that come late and shuffled.

python examples/replay.py examples/pump.csv
"""

import argparse
import csv
import json
import os
import random
import time
from datetime import datetime, timedelta
from http.client import HTTPException
from itertools import groupby
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

LONGEST_DELAY = timedelta(days=2)
BATCH = 1000
TRIES = 8


def call(url, items=None):
    """Sending twice is harmless, so whatever may not have arrived is simply sent again."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("STREAMEVAL_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = Request(url, None if items is None else json.dumps(items).encode(), headers)
    for attempt in range(TRIES):
        try:
            with urlopen(request, timeout=60) as response:
                return json.load(response)
        except HTTPError as error:
            problem = error.read().decode()
            if error.code < 500:
                break
        except (OSError, HTTPException) as error:
            problem = str(error)
        time.sleep(0.1 * 2**attempt)
    raise SystemExit(f"{url}: {problem}")


def post(url, items):
    for start in range(0, len(items), BATCH):
        call(url, items[start : start + BATCH])


def replay(url, rows):
    """`rows` are (id, time, score, label). Each day's scores follow the labels due by then."""
    chance, owed = random.Random(0), []
    for _, of_day in groupby(rows, lambda row: row[1].date()):
        day = list(of_day)
        owed += [(t + chance.random() * LONGEST_DELAY, {"id": i, "label": y}) for i, t, _, y in day]
        chance.shuffle(owed)
        now = day[-1][1]
        post(f"{url}/labels", [label for due, label in owed if due <= now])
        owed = [(due, label) for due, label in owed if due > now]
        post(f"{url}/predictions", [{"id": i, "time": str(t), "score": s} for i, t, s, _ in day])
    post(f"{url}/labels", [label for _, label in owed])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8321")
    parser.add_argument("--stream", help="default: the file's name")
    parser.add_argument("--warm-up", type=int, default=0, help="rows to leave out at the start")
    for column in ("time", "score", "label"):
        parser.add_argument(f"--{column}", default=column, help="its column")
    flags = parser.parse_args()

    with flags.file.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            (n, datetime.fromisoformat(r[flags.time]), float(r[flags.score]), int(r[flags.label]))
            for n, r in enumerate(csv.DictReader(file))
        ]
    url = f"{flags.url}/v1/streams/{quote(flags.stream or flags.file.stem)}"
    replay(url, rows[flags.warm_up :])
    totals = call(f"{url}/metrics")
    print(json.dumps({key: totals[key] for key in ("tp", "fp", "fn", "tn", "pending", "expired")}))


if __name__ == "__main__":
    main()
