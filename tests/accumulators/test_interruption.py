"""The law of all or nothing: under Ctrl-C at any line, and in a child forked at any moment."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sizes import sized

import streameval as se
from streameval.accumulators.base import _kinds

pytestmark = [pytest.mark.usefixtures("small_stage"), pytest.mark.filterwarnings("ignore")]

PACKAGE = str(Path(se.__file__).parent)
# Each is made by the first, and takes these arguments beside its scores or predictions.
CASES = {
    "Binary": (lambda: se.Binary(max_bytes=1024), ["y_true"]),
    "Confusion": (se.Confusion, ["y_true"]),
    "Multiclass": (lambda: se.Multiclass(2), ["y_true"]),
    "Multilabel": (lambda: se.Multilabel(2), ["y_true"]),
    "Grouped": (lambda: se.Grouped(se.Binary()), ["y_true", "group"]),
    "Window": (
        lambda: se.Window(se.Grouped(se.Binary()), span="2s", step="1s"),
        ["y_true", "group", "time"],
    ),
    "Recent": (lambda: se.Recent(se.Binary(), rows=12), ["y_true"]),
    "Mean": (se.Mean, []),
    "Ranking": (se.Ranking, []),
    "Spans": (se.Spans, []),
    "Detection": (se.Detection, []),
    "Alarms": (lambda: se.Alarms(step="1s"), ["source", "time"]),
}


# For the tasks whose arguments are their own: a row for each of some random numbers.
OWN_UPDATES = {
    "Mean": lambda total, numbers: total.update(numbers),
    "Ranking": lambda total, numbers: total.update(
        np.outer(numbers, [1, 2]), np.outer(numbers, [2, 1]), query=(numbers * 2**53).astype(int)
    ),
    "Spans": lambda total, numbers: total.update(
        [[f"B-{number:.1f}", "O"] for number in numbers], [["B-0.5", "O"]] * len(numbers)
    ),
    "Detection": lambda total, numbers: total.update(
        [{"boxes": [[0, 0, 1, 1]], "labels": [int(9 * n)], "image_id": str(n)} for n in numbers],
        [{"boxes": [[0, 0, 1, n]], "labels": [int(9 * n)], "scores": [n]} for n in numbers],
    ),
}


def feed(total, size, seed):
    """Each seed brings labels, groups and steps of its own."""
    kind, rows = type(total).__name__, np.arange(size)
    shape = (size, 2) if kind.startswith("Multi") else size
    scores, names = np.random.default_rng(seed).random(shape), seed - rows % 2
    truth = scores < 0.4 if kind == "Multilabel" else rows % 2
    given = {"y_true": truth, "group": -names, "source": names, "time": names}
    output = {"y_pred": names} if kind == "Confusion" else {"y_score": scores}
    if kind in OWN_UPDATES:
        OWN_UPDATES[kind](total, scores)
        return total
    total.update(**{name: given[name] for name in CASES[kind][1]}, **output)
    return total


def in_use(kind):
    """With rows that are flushed, rows that are staged, and single events."""
    total = feed(feed(CASES[kind][0](), 5, 1).copy(), 3, 2)
    if kind in ("Binary", "Recent"):
        total.update(0, 0.25)
    return total


def calls(kind, path):
    other = se.from_bytes(feed(CASES[kind][0](), 4, 3).to_bytes(shard="other"))
    checkpoint = other.state_dict()
    yield "update", lambda total: feed(total, 2, 4)
    yield "append", lambda total: feed(total, 2, 2)
    if kind in ("Binary", "Confusion"):
        yield "call", lambda total: total([1, 0], [1, 1])
    yield "flush", lambda total: feed(total, 2500, 5)
    yield "reset", lambda total: total.reset()
    yield "load_state_dict", lambda total: total.load_state_dict(checkpoint)
    yield "compute", lambda total: total.compute()
    yield "copy", lambda total: total.copy()
    yield "save", lambda total: total.save(path)
    if kind != "Recent":
        yield "merge", lambda total: total.__iadd__(other)
    if kind in ("Binary", "Recent"):
        yield "event", lambda total: total.update(1, 0.75)
    if kind in ("Binary", "Grouped"):
        group = {"group": 9} if kind == "Grouped" else {}
        yield "add_missed", lambda total: total.add_missed(2, **group)
    if kind == "Alarms":
        yield "drop_before", lambda total: total.drop_before(2)


def trace_lines(at_line, call, total):
    def tracer(frame, event, _):
        if event == "line":
            at_line(frame.f_code.co_filename, frame.f_lineno)
        return tracer if frame.f_code.co_filename.startswith(PACKAGE) else None

    earlier = sys.gettrace()
    sys.settrace(tracer)
    try:
        call(total)
    finally:
        sys.settrace(earlier)


def outcome(total):
    """More rows would show any that were orphaned, by inheriting them."""
    return feed(total, 2, 4)._fingerprint(), total.shards


def test_an_interrupt_at_any_line_leaves_all_or_nothing(tmp_path):
    assert set(CASES) == set(_kinds(*se.__all__))
    tried = set()
    for kind in CASES:
        for name, call in calls(kind, tmp_path / "state.sev"):
            call(whole := in_use(kind))
            allowed = outcome(in_use(kind)), outcome(whole)

            def interrupt(file, line, name=name):
                # Each line is tried once. Those that commit a change are tried in each call.
                place = file, line, name if file.endswith("accumulators/base.py") else None
                if place not in tried and line % sized(6, 1) == 0:
                    tried.add(place)
                    raise KeyboardInterrupt(place)

            while True:
                try:
                    trace_lines(interrupt, call, total := in_use(kind))
                    break
                except KeyboardInterrupt as stop:
                    assert not total._lock.get()._is_owned(), (kind, name, stop)
                    assert outcome(total) in allowed, (kind, name, stop)
    assert len(tried) > sized(166, 1000)


def test_a_signal_handler_that_reads_during_an_update_loses_no_rows():
    total = feed(se.Binary(), 4, 1)
    trace_lines(
        lambda file, _: file.endswith("store.py") and total.copy(), lambda t: feed(t, 2, 2), total
    )
    assert total == feed(feed(se.Binary(), 4, 1), 2, 2)


@pytest.mark.parametrize("kind", CASES)
def test_a_child_forked_during_an_update_can_compute_and_update(kind):
    total, inside, forked = in_use(kind), threading.Event(), threading.Event()
    expected = outcome(in_use(kind))
    total.copy()  # after a read, an update goes through Python, where it can be paused

    def pause(file, line):
        if file.endswith("store.py"):
            inside.set()
            forked.wait()

    thread = threading.Thread(target=trace_lines, args=(pause, lambda t: feed(t, 9, 6), total))
    thread.start()
    assert inside.wait(60)
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            total.compute()
            os._exit(outcome(total) != expected)
        finally:
            os._exit(2)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
