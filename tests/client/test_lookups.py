"""The calls that wait for the monitor: reading rows and erasing them. And withdrawing a label."""

import socket
from datetime import UTC, datetime
from uuid import uuid4

import numpy as np
import pytest
from serving import START

from streameval.client import Client, lookups
from streameval.errors import InputError


def test_rows_come_page_by_page_and_a_label_of_none_withdraws(stream, monkeypatch):
    monkeypatch.setattr(lookups, "_PAGE_ROWS", 2)
    with Client(stream.url, stream.stream) as client:
        for n in range(7):
            client.prediction(f"a/{n}", 0.1, time=START + n, label=1, tags={"odd": n % 2})
        assert client.flush()
        client.label("a/0", None)
        assert client.flush() and not client.rejected
        assert [row["id"] for row in client.rows("fn")] == [f"a/{n}" for n in range(1, 7)]
        start = datetime.fromtimestamp(START + 2, UTC)
        assert [row["id"] for row in client.rows(start=start, tags={"odd": 1})] == ["a/3", "a/5"]
        assert client.row("a/0")["outcome"] == "pending"
        with pytest.raises(InputError, match="no row that is kept has this id"):
            client.row("absent")


def test_erasing_takes_the_rows_that_are_still_queued_too(stream):
    name = uuid4()
    with Client(stream.url, stream.stream) as client:
        for one in (name, 1, 2, "12", "other"):
            client.prediction(one, 0.9, time=START, source="web")
        assert client.erase(name)["erased"] == client.erase("12")["erased"] == 1
        assert client.erase(np.array([1, 2]))["erased"] == 2
        assert client.erase([])["erased"] == 0
        assert client.erase(source="web", end=START + 1, dry_run=True)["erased"] == 1
        with pytest.raises(InputError, match="give ids"):
            client.erase()
        assert [row["id"] for row in client.rows()] == ["other"]


def test_a_monitor_that_does_not_answer_is_an_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{unheard.getsockname()[1]}", "s")
        with client, pytest.raises(ConnectionError, match="did not answer"):
            client.erase("a")
