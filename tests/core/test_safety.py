"""Nothing crashes the interpreter, and a long call can be interrupted."""

import signal
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from sizes import sized

import streameval as se
from streameval import core

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run(program):
    header = "import numpy as np, streameval as se\nfrom streameval import core\n"
    done = subprocess.run(
        [sys.executable, "-c", header + textwrap.dedent(program)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.usefixtures("each_processor")
def test_arrays_that_another_thread_changes_are_taken_whole_or_refused():
    size, done = 60_000, threading.Event()
    truth, scores = np.zeros(size, np.int64), np.zeros((size, 3), np.float32)
    good, bad = (truth.copy(), scores.copy()), (truth + 2**40, scores + np.float32("nan"))

    def spoil():  # copying releases the GIL, so it goes on while the core reads
        while not done.is_set():
            for source in bad, *[good] * 3:
                np.copyto(truth, source[0])
                np.copyto(scores, source[1])

    spoiler, total, taken = threading.Thread(target=spoil), se.Multiclass(3), 0
    spoiler.start()
    try:
        for _ in range(sized(15, 100)):
            with suppress(se.InputError):
                total.update(truth, scores)
                taken += 1
    finally:
        done.set()
        spoiler.join()
    total.update(*good)
    once = se.Multiclass(3)
    once.update(*good, sample_weight=taken + 1)
    assert total.compute().to_dict() == pytest.approx(once.compute().to_dict(), nan_ok=True)


def odd_array(random, size):
    kind = random.choice(["small", "wild", "bits"])
    if kind == "bits":
        return np.frombuffer(random.bytes(8 * size), np.int64).view(random.choice(["f8", "i8"]))
    numbers = (
        [0, 1, 2, 3] if kind == "small" else [-np.inf, -1, -0.0, 1e-320, 1, 1e308, np.inf, np.nan]
    )
    with np.errstate(all="ignore"):
        return random.choice(numbers, size).astype(random.choice(["f4", "f8", "f8", "i8"]))


def odd_run(random):
    """Its segments mostly divide its entries, but nothing else about it is as it should be."""
    size = random.choice([0, 1, 5, 300])
    starts = np.array([0, *np.sort(random.integers(size + 1, size=random.integers(3))), size])
    starts = starts if random.random() < 0.95 else odd_array(random, len(starts))
    parts = random.choice([-(2**63), -1, 0, 0, 0, 1, 1, 2, 2**63 - 1], len(starts) - 1)
    weights = random.choice([None, size, size + 1], p=[0.5, 0.48, 0.02])
    return (parts, starts), odd_array(random, size), weights and odd_array(random, weights)


def odd_cells(random):
    segments, low, _ = odd_run(random)
    levels = random.integers(-128, 128, len(segments[0]), np.int8)
    return segments, levels, low, *(odd_array(random, len(low)) for _ in range(3))


@pytest.mark.sampled(3)
@pytest.mark.usefixtures("each_processor")
def test_arrays_that_no_accumulator_made_are_refused_or_read_within_their_bounds():
    """A forged state gets no further than this. The sanitizers tell whether a bound was passed."""
    random, outcomes = np.random.default_rng(0), set()

    def one():
        return odd_run(random)

    def table():
        return (*(random.integers(-9 * (n == 1), 4, 6) for n in range(3)), odd_array(random, 6))

    def boxes(fields):
        starts = np.array([0, random.integers(4), 3])
        labels = random.choice(np.int32([-(2**31), 0, 0, 2**31 - 1]), 3)
        return starts, odd_array(random, 12), labels, *(odd_array(random, 3) for _ in range(fields))

    def detections():
        starts, _, labels, scores = boxes(1)
        return starts, labels, scores, random.integers(-128, 128, 6, np.int8), 2

    def accumulate():
        _, starts, _, images, ranks, outcomes = core.rank_detections(*detections())
        weights = odd_array(random, random.integers(1, 4)), odd_array(random, len(starts) - 1)
        core.accumulate_detections(images, ranks, outcomes, starts, *weights, 1, 2, 3, 9)

    calls = [
        lambda: core.match_boxes(boxes(2), boxes(1), odd_array(random, 2), random.integers(3)),
        accumulate,
        lambda: core.merge([one(), one()], [one()]),
        lambda: core.distinct(one()),
        lambda: core.concatenate([one(), one()]),
        lambda: core.sample([one(), one()], 9),
        lambda: core.weight_above(one(), [one()], [one()], bool(random.integers(2))),
        lambda: core.weight_above_again(one(), [one()], [], one()),
        lambda: core.first_above(one(), one()),
        lambda: core.sum_to_end(*one()[:2]),
        lambda: core.sum_terms(
            [one()], 3, core.Measure.LOG_LOSS, False, bool(random.integers(2)), 1
        ),
        lambda: core.sum_terms(
            [one()], 3, core.Measure.PROBABILITY, True, bool(random.integers(2)), 15
        ),
        lambda: core.join_cells(
            [odd_cells(random)], one(), one(), random.choice([0, 1, 8]), 2, bool(random.integers(2))
        ),
        lambda: core.table_of(one()),
        lambda: core.classes_of(table(), 4),
        lambda: core.outcomes_of(table(), None, 4, 4, bool(random.integers(2))),
        lambda: core.microseconds(odd_array(random, 9)),
    ]
    for _ in range(sized(120, 1500)):
        for number, call in enumerate(calls):
            with suppress(ValueError, TypeError, IndexError):
                call()
                outcomes.add(number)
    assert outcomes == set(range(len(calls)))


def test_a_batch_that_no_memory_could_hold():
    total = se.Binary()
    total.update([1, 0], [0.9, 0.1])
    before, endless = total.copy(), np.broadcast_to(np.float32(1), 2**60)
    with pytest.raises(MemoryError):
        total.update(endless, endless)
    assert total == before


@on_linux
def test_an_allocation_that_fails_changes_nothing(monkeypatch):
    # Otherwise malloc would keep freed memory, and the limit would not be felt.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    failures = run("""
        import resource
        used = lambda: int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        random = np.random.default_rng(0)
        rows, failures = (random.random(1_500_000) < 0.5, random.random(1_500_000)), 0
        whole = se.evaluate(*rows).to_dict()
        for spare in range(0, 60, 6):
            total, count = se.Binary(), 0
            try:
                resource.setrlimit(resource.RLIMIT_AS, (used() + (spare << 20), -1))
                total.update(*rows)
                count = len(rows[0])
                total.compute().to_dict()
            except MemoryError:
                failures += 1
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            assert total.compute().count == count
            assert not count or total.compute().to_dict() == whole
        print(failures)
    """)
    assert int(failures) > 1


@contextmanager
def interrupted_inside(function):
    """A handler that runs only after the core has returned would see its caller just once."""
    callers = []

    def interrupt(_, frame):
        callers.append(frame.f_code.co_name)
        if callers[-2:] == [function] * 2:
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


@on_linux
def test_a_long_update_can_be_interrupted():
    total, rows = se.Multiclass(100), 1 << 23
    total.update([0], np.ones((1, 100)))
    before, scores = total.copy(), np.broadcast_to(np.float16(1), (rows, 100))
    with interrupted_inside("updated"):
        # Every row is skipped, so it takes time and hardly any memory.
        total.update(np.zeros(rows, np.int8), scores, mask=False)
    assert total == before


@on_linux
def test_a_long_read_can_be_interrupted():
    scores, total = np.random.default_rng(0).random(1 << 20), se.Binary()
    total.update(np.arange(len(scores)) < 1000, scores)
    ranking = total._settled().state.scores
    cuts, blocks = ranking.positives.merged(), ranking.negatives.pieces * 5000

    def sweep():
        core.weight_above(cuts, (), blocks, False)

    with interrupted_inside("sweep"):
        sweep()
    assert total.compute().count == len(scores)


@on_linux
def test_threads_keep_to_the_cores_and_none_outlives_a_call():
    printed = run("""
        import os, threading
        tasks = lambda: set(os.listdir("/proc/self/task"))
        scores, done = np.random.default_rng(0).random(4_000_000), threading.Event()
        def most_beside(cores):
            os.sched_setaffinity(0, cores)
            usual, seen = tasks(), []
            reader = threading.Thread(target=lambda: se.evaluate(scores < 0.5, scores).to_dict())
            reader.start()
            while reader.is_alive():
                seen.append(len(tasks() - usual - {str(reader.native_id)}))
            # A thread that was joined is still listed for a moment, beside the next one.
            return sorted(seen)[-1 - len(seen) // 10]
        cores = os.sched_getaffinity(0)
        print(most_beside(cores) < len(cores), most_beside({min(cores)}))
    """)
    assert printed.split() == ["True", "0"]
    usual = len(list(Path("/proc/self/task").iterdir()))
    scores = np.random.default_rng(0).random(1_000_000)
    assert se.evaluate(scores > 0.5, scores).roc_auc == 1
    assert len(list(Path("/proc/self/task").iterdir())) <= usual + 1  # one may still be exiting


def test_python_can_exit_while_a_daemon_thread_is_in_the_core():
    assert (
        run("""
        import threading, time
        scores = np.random.default_rng(0).random(200_000)
        def sort():
            while True:
                core.sort_rows(None, scores, None)
        threading.Thread(target=sort, daemon=True).start()
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        slow = Slow()
        time.sleep(0.05)
        print("done")
    """)
        == "done\n"
    )
