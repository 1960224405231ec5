"""A monitor that is killed again and again while a client sends to it."""

import itertools
import random
import threading
import time
from contextlib import contextmanager, nullcontext

from serving import in_process

from streameval.client import Client


@contextmanager
def sending(client, pause):
    """A thread sends predictions, and a label for each. Yields a list that gets their count."""
    stop, count = threading.Event(), []

    def send():
        for number in itertools.count():
            if stop.wait(pause):
                return count.append(number)
            client.prediction(number, 0.9)
            client.label(number, number % 2)
        return None

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield count
    finally:
        stop.set()
        thread.join()


def through_kills(folder, kills, pause):
    """The number of rows that were sent, the client, and the monitor's metrics at the end."""
    db, chance = folder / "monitor.db", random.Random(0)
    with in_process(db) as first:
        client = Client(first.url, "s", spool=folder / "spool")
        with sending(client, pause) as count:
            for kill in range(kills):
                with in_process(db, port=first.port) if kill else nullcontext(first) as api:
                    client.flush(chance.uniform(0, 0.05))  # ends the pause between retries
                    time.sleep(chance.uniform(0, 0.2))
                    api.process.kill()
                    api.process.wait()
    with in_process(db, port=first.port) as api, client:
        assert client.flush(120)
        return count[0], client, api.metrics()
