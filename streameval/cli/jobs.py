"""Reading files on several processes."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

from streameval.cli.evaluation import Evaluation
from streameval.errors import InputError, MergeError


def read_files(
    evaluation: Evaluation, names: Sequence[str], jobs: int, on_rows: Callable[[int], None]
) -> None:
    """The result is that of reading them in turn."""
    waiting = list(names)
    # The first rows may decide how labels are read, and only this process has standard input.
    while waiting and (jobs == 1 or len(waiting) == 1 or "-" in waiting or evaluation.is_undecided):
        evaluation.read(waiting.pop(0), on_rows)
    if not waiting:
        return
    # Not by fork, since DuckDB and the progress display have threads.
    pool = ProcessPoolExecutor(min(jobs, len(waiting)), multiprocessing.get_context("spawn"))
    try:
        parts = pool.map(_read_one, [evaluation.blank()] * len(waiting), waiting)
        for name, (part, rows) in zip(waiting, parts, strict=True):
            try:
                evaluation.absorb(part)
            except MergeError as error:
                raise InputError(f"{name}: {error}") from error
            on_rows(rows)
    finally:
        pool.shutdown(cancel_futures=True)


def _read_one(evaluation: Evaluation, name: str) -> tuple[Evaluation, int]:
    sizes: list[int] = []
    evaluation.read(name, sizes.append)
    return evaluation, sum(sizes)
