"""Reading files on several processes."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from streameval.cli import output
from streameval.cli.evaluation import Evaluation
from streameval.errors import InputError, MergeError


def read_all(
    evaluation: Evaluation, names: Sequence[str], jobs: int, tell: Callable[[str], None]
) -> None:
    """Read the files into `evaluation`, and `tell` of the rows that were skipped."""
    with output.progress("rows") as advance:
        _read_files(evaluation, names, jobs, advance)
    evaluation.skipped.check()
    for message in evaluation.skipped.messages():
        tell(message)


def _read_files(
    evaluation: Evaluation, names: Sequence[str], jobs: int, on_rows: Callable[[int], None]
) -> None:
    """Gives the same result as reading the files one after another."""
    # This process reads up to the last pipe, which no other process can open, and goes on until
    # the rows have decided how labels are read. The workers get the remaining files.
    pipes = [at for at, name in enumerate(names) if name == "-" or not Path(name).is_file()]
    done, own = 0, len(names) if jobs == 1 or len(names) == 1 else max(pipes, default=-1) + 1
    while done < len(names) and (done < own or evaluation.is_undecided):
        evaluation.read(names[done], on_rows)
        done += 1
    waiting = names[done:]
    if not waiting:
        return
    # Forking is unsafe here, since DuckDB and the progress display run threads.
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
