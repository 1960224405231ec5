"""One monitor for each module of tests, and a proxy in front of it that can misbehave."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from serving import in_thread

STREAMS = {"firings": {"signal": "firings"}, "brief": {"horizon": "1h"}}
PAGE = b"<html>Try again</html>"


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    with in_thread(tmp_path_factory.mktemp("client") / "monitor.db", streams=STREAMS) as api:
        yield api


@pytest.fixture
def stream(monitor, request):
    """A stream of the test's own."""
    return monitor.on(request.node.name)


class Relay(BaseHTTPRequestHandler):
    """`server.fault(body)` gives a status for a page, "lose" to lose the answer, or None."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, body))
        status, content = self.server.fault(body), PAGE
        if not isinstance(status, int):
            is_lost, path = status == "lose", self.path.removeprefix("/behind")
            status, answer = self.server.monitor.send(self.command, path, body)
            if is_lost:
                return
            content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monitor):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.monitor, server.requests, server.fault = monitor, [], lambda body: None
        server.url = f"http://127.0.0.1:{server.server_port}/behind/"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def nobody():
    """The URL of a port of ours that refuses connections."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"
