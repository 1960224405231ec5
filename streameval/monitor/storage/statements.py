"""Statements that take many rows at once.

sqlite3 gives up Python's global lock for each statement that it runs, and for each row that it
returns. During a read, the writer then waits to get the lock back. So a batch goes in a few long
statements, and not in one for each row.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

_MOST_PARAMETERS = 999  # SQLite's default limit before 3.32


def run_on_rows(db: sqlite3.Connection, sql: str, rows: Iterable[Sequence[Any]]) -> list[Any]:
    """Run `sql`, whose `{rows}` stands for the rows of a VALUES clause. Returns what it selects."""
    found, remaining = [], iter(rows)
    for first in remaining:
        some = [first, *islice(remaining, _MOST_PARAMETERS // len(first) - 1)]
        placeholders = ",".join([f"({','.join('?' * len(first))})"] * len(some))
        values = list(chain.from_iterable(some))
        found += db.execute(sql.replace("{rows}", placeholders), values).fetchall()
    return found


def listed(numbers: Iterable[int]) -> str:
    """Numbers as SQL, since there may be more of them than a statement can have parameters."""
    return ",".join(f"{number:d}" for number in numbers)


def pragma(db: sqlite3.Connection, text: str) -> int:
    """The first number that a PRAGMA returns."""
    return int(db.execute(f"PRAGMA {text}").fetchall()[0][0])
