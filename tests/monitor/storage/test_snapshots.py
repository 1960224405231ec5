"""A read sees the stream as it was when the read began, and holds up no write."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from serving import DAY, HOUR, START, row

from streameval.monitor.queries import responses
from streameval.monitor.storage import checkpoints


@contextmanager
def paused_read(api, monkeypatch, **query):
    """A read that has its snapshot, and looks at the snapshot only once the block ends."""
    began, go_on, metrics = threading.Event(), threading.Event(), responses.metrics

    def paused(*arguments):
        began.set()
        go_on.wait(60)
        return metrics(*arguments)

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(responses, "metrics", paused)
        answer = pool.submit(api.metrics, **query)
        assert began.wait(60)
        try:
            yield answer
        finally:
            go_on.set()


@pytest.mark.parametrize("days_later", [0, 3, 30])
def test_no_write_reaches_a_read_under_way(monitor, monkeypatch, days_later):
    api = monitor(horizon="1d", retention="5d")
    labels = [0, 1, None, 1]
    api.predict(
        *(row(n, n * HOUR, n % 7 / 7, label=labels[n % 4], source=n % 3) for n in range(96))
    )
    api.label((94, 1))
    api.ok("PUT", "incidents/a", {"start": START, "end": START + DAY})
    before = api.metrics(by="source")
    api = monitor(horizon="1d")  # with nothing cached
    with paused_read(api, monkeypatch, by="source") as answer:
        api.label((90, 1), (95, 0, 1))
        api.predict(row("new", 95 * HOUR, 0.9, source="new", label=0))
        api.ok("DELETE", "incidents/a")
        api.advance((4 + days_later) * DAY)
        assert not answer.done()
    assert answer.result() == before
    after = api.metrics(by="source")
    assert after != before and after == monitor(horizon="1d").metrics(by="source")


def test_a_deletion_waits_for_the_read_under_way(monitor, monkeypatch):
    api = monitor()
    api.predict(row(1, 0, 0.9))
    with ThreadPoolExecutor(1) as pool:
        with paused_read(api, monkeypatch) as answer:
            deletion = pool.submit(api.ok, "DELETE", "/v1/streams/s")
            api.on("other").predict(row(1, 0, 0.9))
            assert not deletion.done()
        assert answer.result()["predictions"] == 1 and deletion.result()["existed"]


def test_the_log_is_reused_although_a_snapshot_is_always_open(monitor, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "LOG_BYTES", 65536)
    monkeypatch.setattr(checkpoints, "_LITTLE_BYTES", 4096)
    api, sizes = monitor(), []
    for turn in range(12):
        api.registry.catch_up()
        with api.registry.snapshot(None):
            api.predict(*(row(f"{turn}-{n}", n, 0.5) for n in range(500)))
        sizes.append((tmp_path / "monitor.db-wal").stat().st_size)
    assert max(sizes) < 3 * sizes[0]


def test_the_log_is_reused_under_writes_alone(monitor, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "LOG_BYTES", 1 << 18)
    monkeypatch.setattr(checkpoints, "_LITTLE_BYTES", 1 << 17)
    api, sizes = monitor(), []
    for turn in range(40):
        api.predict(*(row(f"{n}-{turn}", n, 0.5) for n in range(50)))
        api.registry._database.checkpoints.wait()
        sizes.append((tmp_path / "monitor.db-wal").stat().st_size)
    assert 1 << 18 < max(sizes) < 1 << 19 and monitor().metrics()["predictions"] == 2000
