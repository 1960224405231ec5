"""Monitors on loopback, in a thread or in a process, and a client for them."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from streameval.monitor.http.server import create_server
from streameval.monitor.http.threads import Threads
from streameval.monitor.http.tokens import FULL, READ, WRITE, Tokens
from streameval.monitor.ingest.progress import CLOCK_STAMPS
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config

START, HOUR, DAY = 1_704_067_200, 3600, 86_400  # 2024-01-01


class Client:
    def __init__(self, port, stream="s"):
        self.port, self.stream, self.url = port, stream, f"http://127.0.0.1:{port}"

    def on(self, stream):
        return Client(self.port, stream)

    def send(self, method, path, body=None, headers=None, **query):
        """The status and the body. A path with no leading slash is one of the stream's."""
        if not path.startswith("/"):
            path = f"/v1/streams/{quote(self.stream, safe='')}/{quote(path)}"
        if query:
            path += "?" + urlencode({key.rstrip("_"): value for key, value in query.items()})
        if isinstance(body, list | dict):
            body = json.dumps(body).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            link.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
            response = link.getresponse()
            content, self.headers = response.read(), response.headers
        is_json = response.headers["Content-Type"] == "application/json"
        return response.status, json.loads(content) if is_json else content

    def ok(self, method, path, body=None, **query):
        status, content = self.send(method, path, body, **query)
        assert status == 200, content
        return content

    def get(self, path, **query):
        return self.ok("GET", path, **query)

    def metrics(self, **query):
        return self.get("metrics", **query)

    def predict(self, *rows):
        return self.ok("POST", "predictions", list(rows))

    def label(self, *labels):
        fields = ("id", "label", "revision")
        return self.ok("POST", "labels", [dict(zip(fields, one, strict=False)) for one in labels])

    def advance(self, seconds):
        """Move the clock, with unlabelled rows of a source of their own."""
        stamps = range(seconds, seconds + CLOCK_STAMPS)
        self.predict(*(row(f"t{stamp}", stamp, 0, source="clock") for stamp in stamps))


def row(id, seconds, score, **fields):
    return {"id": id, "time": START + seconds, "score": score, **fields}


def manual_block(containing, page="operating.md"):
    """The one code block of a page of the manual that has this text."""
    manual = (Path(__file__).parents[2] / "docs" / page).read_text()
    (block,) = (b for b in re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL) if containing in b)
    return block


@contextmanager
def in_thread(
    db, token=None, streams=None, read_token="", write_token="", drop_old_rows=False, **settings
):
    tokens = Tokens({FULL: token or "", READ: read_token, WRITE: write_token})
    with (
        closing(Registry(db, Config(settings, streams or {}), drop_old_rows)) as registry,
        closing(Threads(registry)) as threads,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = create_server(threads, tokens)
        client = Client(listener.getsockname()[1])
        client.registry = registry
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            client.get("/healthz")
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def in_process(db, *flags, port=0):
    """The real command. It is killed at the end, with no chance to tidy up."""
    command = [sys.executable, "-m", "streameval", "monitor", "--db", db, "--port", port, *flags]
    environment = os.environ | dict.fromkeys((FULL, READ, WRITE), "")
    with subprocess.Popen(map(str, command), stderr=subprocess.PIPE, env=environment) as process:
        try:
            log = b""
            while not (found := re.search(rb"serving http://127.0.0.1:(\d+)/", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            client = Client(int(found[1]))
            client.process = process
            yield client
        finally:
            process.kill()
