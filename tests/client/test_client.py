"""The client's calls, and its answers to a monitor or a proxy that fails."""

import gc
import math
import pickle
import threading
import time
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
from serving import HOUR, START, in_thread

import streameval as se
from streameval.client import Client


def test_every_call_arrives(monitor, stream):
    name = uuid.UUID(int=7)
    with Client(monitor.url, stream.stream) as client:
        client.label(name, np.float32(1))
        score = np.array([0.75], np.float32)
        client.prediction(name, score, time=np.datetime64("2024-01-01"), version="v1")
        score[0] = 0  # the row was copied when it was queued
        client.prediction(
            name, 0.25, time=datetime(2024, 1, 1, tzinfo=UTC), version="v2", shadow=True
        )
        client.prediction(
            np.int64(2), Decimal("0.1"), time=START, label=True, fired=np.True_, source="é"
        )
        client.label(2, 0, revision=1)
        client.incident("a/b ?#%", START)
        client.incident("a/b ?#%", datetime(2024, 1, 1, tzinfo=UTC), START + 60, "é", title="Down")
    assert (client.rejected, client.dropped) == (0, 0)
    found = stream.metrics()
    assert [found[key] for key in ("predictions", "tp", "fp", "shadows")] == [2, 1, 1, ["v2"]]
    (incident,) = stream.get("incidents")
    assert [incident[key] for key in ("id", "end", "source", "title")] == [
        "a/b ?#%",
        "2024-01-01T00:01:00+00:00",
        "é",
        "Down",
    ]


def test_weights_and_tags_arrive(monitor, stream):
    tags = {"shop": np.float64(7), 'a"b': np.str_("é"), "gap": math.nan, "new": np.True_}
    with Client(monitor.url, stream.stream) as client:
        client.prediction("a", 0.9, label=1, weight=Decimal("2.5"), tags=tags)
        client.prediction("b", 0.9, tags=["shop"])
    found = stream.metrics(weighted=True, **{"tag.shop": 7, 'tag.a"b': "é", "tag.new": "true"})
    assert (client.rejected, found["tp"], stream.metrics(**{"tag.gap": ""})["tp"]) == (1, 2.5, 1)


def test_firings_keep_their_end(monitor):
    with Client(monitor.url, "firings") as client:
        client.firing("a", START, START + 9000, "disk")
        client.incident("i", START + 1800, np.datetime64("2024-01-01"))
    assert monitor.on("firings").metrics()["caught"] == 1
    assert monitor.on("firings").get("incidents")[0]["end"].startswith("2024-01-01T23:59:59")


def test_a_bad_row_is_counted_and_logged_and_costs_no_other(monitor, stream, caplog):
    with Client(monitor.url, stream.stream) as client:
        for score in (math.nan, None, "high", object(), np.ones(2)):
            client.prediction("bad", score)
        client.prediction("x" * 70_000, 0.5)
        client.prediction("\ud800", 0.5)
        client.prediction("coarse", 0.5, time=np.float32(START))
        client.prediction("good", 0.5)
        client.label("good", 2)
        for name in (None, "", "..", "a\nb"):
            client.incident(name, START)
        client.incident("backward", START, START - 1)
    assert (client.rejected, client.dropped, stream.metrics()["predictions"]) == (14, 0, 1)
    assert "14 rows rejected so far, most recently: predictions, id " in caplog.text
    assert caplog.text.count("rejected so far") <= 2


def test_a_retry_is_the_same_request_whatever_came_between(proxy, stream, caplog):
    faults = iter(["lose", 502, 200, 307, 404, 422])
    proxy.fault = lambda body: next(faults, None)
    with Client(proxy.url, stream.stream) as client:
        client.prediction("first", 0.9)
        while not proxy.requests:
            client.flush(0.01)
        client.prediction("second", 0.9)
        while not client.flush(0.01):
            pass
    assert len({body for *_, body in proxy.requests[:7]}) == 1
    assert (client.rejected, client.dropped, stream.metrics()["predictions"]) == (0, 0, 2)
    assert "cannot send: status 422: the answer is not from a monitor" in caplog.text


def test_a_lost_answer_doubles_no_row_that_was_rolled_up_at_once(proxy, monitor, tmp_path):
    proxy.fault = lambda body: "lose"
    first = Client(proxy.url, "brief", spool=tmp_path)
    for number in range(100):
        first.prediction(number, 0.9, time=START + 600 * number)
    while len(proxy.requests) < 2:
        first.flush(0.01)
    first.close(0)
    proxy.fault = lambda body: None
    with Client(proxy.url, "brief", spool=tmp_path) as second:
        assert second.flush(60)
    found = monitor.on("brief").metrics()
    assert (found["predictions"], second.rejected, found["expired"] > 50) == (100, 0, True)


@pytest.mark.parametrize("restarts", [False, True])
def test_after_an_outage_labels_beat_the_horizon(down, monitor, tmp_path, restarts):
    name = f"outage, {restarts}"
    client = Client(down.url, name, spool=tmp_path)
    for number in range(576):
        client.prediction(number, 0.9, time=START + number * HOUR // 12, source="x" * 200)
        client.prediction(
            number, 0.1, time=START + number * HOUR // 12, version="y" * 200, shadow=1
        )
        if number >= 3:
            client.label(number - 3, 1)
        if number == 5:
            assert not client.flush(0.05)
    if restarts:
        client.close(0)
        client = Client(down.url, name, spool=tmp_path)
    down.mend()
    with client:
        assert client.flush(60)
    found = monitor.on(name).metrics()
    assert (found["predictions"], found["tp"], found["waiting_labels"]) == (576, 573, 0)
    assert (client.rejected, client.dropped) == (0, 0)


def test_a_label_that_can_never_join_is_reported(monitor, caplog):
    with Client(monitor.url, "late") as client:
        for number in range(30):
            client.prediction(number, 0.9, time=START + number * HOUR)
        assert client.flush(60)
        for name in (0, 29, "yet to come"):
            client.label(name, 1)
    found = monitor.on("late").metrics()
    assert (client.rejected, found["tp"], found["waiting_labels"]) == (1, 1, 1)
    assert "1 row rejected" in caplog.text and "horizon" in caplog.text


@pytest.mark.parametrize("status", [400, 403])
def test_a_row_that_a_firewall_refuses_blocks_no_other(proxy, stream, caplog, status):
    proxy.fault = lambda body: status if b"<script>" in body else None
    with Client(proxy.url, stream.stream) as client:
        for name in [*range(5), "<script>", *range(5, 9)]:
            client.prediction(name, 0.9)
        client.incident("i", START, title="<script>")
        client.incident("j", START)
        while not client.flush(60):
            assert status == 403  # which at first looks like a refused token
    assert (client.rejected, stream.metrics()["predictions"]) == (2, 9)
    assert len(stream.get("incidents")) == 1 and f"'<script>': status {status}" in caplog.text


@pytest.mark.parametrize("requests", [3, 4, 6])
def test_a_400_for_every_request_costs_no_row(proxy, stream, requests):
    proxy.fault = lambda body: 400 if len(proxy.requests) <= requests else None
    with Client(proxy.url, stream.stream) as client:
        client.prediction("a", 0.9)
        while not client.flush(0.01):
            pass
    assert (client.rejected, stream.metrics()["predictions"]) == (0, 1)


def test_a_redirect_ends_a_flush_and_is_named_but_not_followed(proxy, stream, caplog):
    proxy.fault = lambda body: 301
    client = Client(proxy.url, stream.stream)
    client.prediction("a", 0.9)
    assert not client.flush()
    assert all(path.startswith("/behind/") for path, *_ in proxy.requests)
    proxy.fault = lambda body: None
    client.close()
    assert f"redirects to {proxy.url.replace('behind/', 'elsewhere')}, so" in caplog.text
    assert (client.dropped, stream.metrics()["predictions"]) == (0, 1)


def test_retry_after_is_obeyed_even_by_a_flush(proxy, stream):
    times = []
    proxy.more_headers = {"Retry-After": "1"}
    proxy.fault = lambda body: times.append(time.monotonic()) or (None if times[1:] else 429)
    with Client(proxy.url, stream.stream) as client:
        client.prediction("a", 0.9)
        while not client.flush(0.05):
            pass
    assert len(times) == 2 and times[1] - times[0] >= 1


def test_a_pickled_client_has_its_own_queue(monitor, stream):
    with Client(monitor.url, stream.stream) as client:
        client.prediction("a", 0.9)
        with pickle.loads(pickle.dumps(client)) as copy:
            copy.prediction("b", 0.9)
    assert stream.metrics()["predictions"] == 2


def test_a_request_is_halved_until_a_proxy_takes_it(proxy, stream):
    proxy.fault = lambda body: 413 if len(body) > 200 else None
    with Client(proxy.url, stream.stream) as client:
        for name in [*range(10), "x" * 190]:
            client.prediction(name, 0.9)
    assert (client.rejected, stream.metrics()["predictions"]) == (1, 10)


def test_calls_go_on_while_a_request_hangs_until_the_queue_is_full(proxy, stream, caplog):
    release = threading.Event()
    proxy.fault = lambda body: None if release.wait() else 500
    with Client(proxy.url, stream.stream, max_queue=10) as client:
        client.prediction("first", 0.9)
        while not proxy.requests:
            assert not client.flush(0.01)
        for number in range(24):
            client.prediction(number, 0.9)
        release.set()
    assert (client.dropped, stream.metrics()["predictions"]) == (15, 10)
    assert "15 rows dropped so far, most recently: the queue is full" in caplog.text


def test_what_closing_cannot_send_is_dropped(nobody, caplog):
    client = Client(nobody, "s")
    client.label("a", 1)
    client.close(0)
    assert "1 row dropped so far, most recently: the client closed before" in caplog.text
    client.label("b", 1)
    client.close()
    assert (client.dropped, client.flush()) == (2, False)


def test_a_wrong_token_loses_nothing_and_is_never_logged(tmp_path, caplog):
    with in_thread(tmp_path / "monitor.db", write_token="right-token") as api:
        with Client(api.url, "s", token="wrong-token", spool=tmp_path) as client:
            client.prediction("a", 0.9)
            assert not client.flush()
        assert "cannot send: status 401" in caplog.text
        assert "wrong-token" not in caplog.text + repr(client)
        with Client(api.url, "s", token="right-token\n", spool=tmp_path):
            pass
        assert (client.dropped, api.registry.stream("s").progress.predictions) == (0, 1)


def test_plain_http_goes_through_no_proxy(proxy, monitor, stream, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with Client(monitor.url, stream.stream) as client:
        client.prediction("a", 0.9)
    assert (proxy.requests, stream.metrics()["predictions"]) == ([], 1)


def test_an_interrupted_flush_loses_nothing(proxy, stream, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    proxy.fault = lambda body: 503
    with Client(proxy.url, stream.stream) as client:
        client.prediction("a", 0.9)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(time, "sleep", interrupt)
            client.flush()
        proxy.fault = lambda body: None
    assert stream.metrics()["predictions"] == 1


def test_threads_share_a_client_and_a_forgotten_one_sends_and_ends(monitor, stream):
    def send(client, thread):
        for number in range(500):
            client.prediction(f"{thread}-{number}", 0.9)

    before, client = set(threading.enumerate()), Client(monitor.url, stream.stream)
    threads = [threading.Thread(target=send, args=(client, n)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    own = [t for t in set(threading.enumerate()) - before if t.name == "streameval client"]
    del client
    gc.collect()
    for thread in own:
        thread.join(60)
    assert [thread.is_alive() for thread in own] == [False, False]
    assert stream.metrics()["predictions"] == 2000


def test_bad_arguments_are_refused_at_once(nobody, tmp_path):
    for url, stream, settings, message in [
        (nobody.removeprefix("http://"), "s", {}, "url must be"),
        (nobody.replace("//", "//me:secret@"), "s", {}, "no password"),
        (nobody, "a/b", {}, "slash"),
        (nobody, "", {}, "1 to 200"),
        (nobody, "s", {"token": "secret\u2019"}, "printable ASCII"),
        (nobody, "s", {"max_queue": 0}, "at least 1"),
    ]:
        with pytest.raises(se.InputError, match=message) as refusal:
            Client(url, stream, **settings)
        assert "secret" not in str(refusal.value)
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        Client(nobody, "s", spool=tmp_path / "file")
