"""Working on files in several processes."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

Done = TypeVar("Done")

_SHARES_PER_JOB = 4


def on_workers(
    work: Callable[[Sequence[str]], Done], files: Sequence[str], jobs: int
) -> Generator[tuple[Sequence[str], Done], None, None]:
    """Shares of the files, in order, each with what `work` made of it. Close the generator."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    size = -(-len(files) // (_SHARES_PER_JOB * jobs))
    shares = [files[start : start + size] for start in range(0, len(files), size)]
    # Forking is unsafe here, since Arrow and the progress display run threads.
    pool = ProcessPoolExecutor(min(jobs, len(shares)), multiprocessing.get_context("spawn"))
    others = set(multiprocessing.active_children())
    try:
        yield from zip(shares, pool.map(work, shares), strict=True)
    except (KeyboardInterrupt, GeneratorExit):
        # Shutting down would wait for each worker to read the shares that it was already sent.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
