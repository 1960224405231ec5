"""Reading files, on several processes if asked."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from streameval.cli import output
from streameval.cli.feeding.evaluation import Evaluation
from streameval.cli.feeding.request import Request
from streameval.cli.reading.paths import is_pipe
from streameval.errors import InputError, MergeError
from streameval.inputs.labels import listing

Kind = TypeVar("Kind", bound=Evaluation)

_SHARES_PER_JOB = 4


def read_all(
    kind: type[Kind], request: Request, files: Sequence[str], jobs: int, tell: Callable[[str], None]
) -> Kind:
    """An evaluation that has read the files. `tell` gets what there is to say of that."""
    evaluation = kind(request)
    with output.progress("rows") as advance:
        _read_files(evaluation, files, jobs, advance)
        negative, inputs = evaluation.skipped.better_negative, [*files, *request.task.truth_files]
        if negative is not None and not any(map(is_pipe, inputs)):
            evaluation = kind(request, negative)
            _read_files(evaluation, files, jobs, advance)
    evaluation.skipped.check()
    for message in evaluation.messages():
        tell(message)
    return evaluation


def _read_files(
    evaluation: Evaluation, files: Sequence[str], jobs: int, on_rows: Callable[[int], None]
) -> None:
    """Gives the same result as reading the files one after another."""
    # This process reads up to the last pipe, which no other process can open, and goes on until
    # the rows have decided how fields are read. The workers get the remaining files.
    done = max((at for at, name in enumerate(files) if is_pipe(name)), default=0) + 1
    if jobs == 1 or evaluation.request.task.truth:
        done = len(files)
    evaluation.read(files[:done], on_rows)
    while done < len(files) and evaluation.is_undecided:
        evaluation.read([files[done]], on_rows)
        done += 1
    evaluation.catch_up()
    if files[done:]:
        _read_on_workers(evaluation, files[done:], jobs, on_rows)


def _read_on_workers(
    evaluation: Evaluation, files: Sequence[str], jobs: int, on_rows: Callable[[int], None]
) -> None:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    size = -(-len(files) // (_SHARES_PER_JOB * jobs))
    shares = [files[start : start + size] for start in range(0, len(files), size)]
    # Forking is unsafe here, since Arrow and the progress display run threads.
    pool = ProcessPoolExecutor(min(jobs, len(shares)), multiprocessing.get_context("spawn"))
    others = set(multiprocessing.active_children())
    try:
        parts = pool.map(_read_share, [evaluation.blank()] * len(shares), shares)
        for share, (part, rows) in zip(shares, parts, strict=True):
            try:
                evaluation.absorb(part)
            except MergeError as error:
                raise InputError(f"{listing(share, 3)}: {error}") from error
            on_rows(rows)
    except KeyboardInterrupt:
        # Shutting down would wait for each worker to read the shares that it was already sent.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _read_share(evaluation: Evaluation, files: Sequence[str]) -> tuple[Evaluation, int]:
    sizes: list[int] = []
    evaluation.read(files, sizes.append)
    return evaluation, sum(sizes)
