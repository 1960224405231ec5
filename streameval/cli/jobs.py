"""Reading files on several processes."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from streameval.cli import output
from streameval.cli.evaluation import Evaluation
from streameval.errors import InputError, MergeError


def read_all(
    evaluation: Evaluation, names: Sequence[str], jobs: int, tell: Callable[[str], None]
) -> Any:
    with output.progress("rows") as advance:
        _read_files(evaluation, names, jobs, advance)
    total = evaluation.finish()
    for message in evaluation.skipped.messages():
        tell(message)
    return total


def _read_files(
    evaluation: Evaluation, names: Sequence[str], jobs: int, on_rows: Callable[[int], None]
) -> None:
    """The result is that of reading them in turn."""
    # Only this process can read its pipes, and the first rows may decide how labels are read.
    pipes = [at for at, name in enumerate(names) if name == "-" or not Path(name).is_file()]
    done, own = 0, len(names) if jobs == 1 or len(names) == 1 else max(pipes, default=-1) + 1
    while done < len(names) and (done < own or evaluation.is_undecided):
        evaluation.read(names[done], on_rows)
        done += 1
    waiting = names[done:]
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
