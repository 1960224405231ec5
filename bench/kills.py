"""Kills the monitor under retrying clients, while rows are kept, folded and loaded from files.

`python -m bench.kills N` kills it N times.
"""

import sys
import tempfile
from pathlib import Path

from tests.support.soak import soak


def run(kills=1000):
    with tempfile.TemporaryDirectory() as folder:
        counts = soak(Path(folder), kills, rows_a_day=3000)
    print(f"After {kills:,} kills, each stream's saved state equals that of the rows sent.")
    print(", ".join(f"{name}: {count:,}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
