"""One monitor for each module of tests, and a proxy in front of it that can misbehave."""

import json
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from serving import in_thread

STREAMS = {"firings": {"signal": "firings"}, "brief": {"horizon": "1h"}}
STREAMS |= {name: {"horizon": "1h"} for name in ("outage, False", "outage, True", "late")}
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
        for header in self.server.more_headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server on loopback with this handler, for the length of the test."""

    def start(handler):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.requests = []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def proxy(monitor, serve):
    server = serve(Relay)
    server.monitor, server.fault = monitor, lambda body: None
    server.more_headers = {"Location": "/elsewhere?key=secret"}
    server.url = f"http://127.0.0.1:{server.server_port}/behind/"
    return server


@pytest.fixture
def down(proxy):
    """The proxy, in an outage that lasts until `mend` is called."""
    proxy.fault = lambda body: 503
    proxy.mend = lambda: setattr(proxy, "fault", lambda body: None)
    return proxy


@pytest.fixture
def nobody():
    """The URL of a port of ours that refuses connections."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"
