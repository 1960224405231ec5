"""The names of uvicorn that `TimedConnection` relies on, although they are not public."""

import http.client
import json
from contextlib import closing

from serving import row

from streameval.monitor.http.connections import TimedConnection


def test_uvicorn_tells_when_a_request_is_whole_and_when_it_is_answered(monitor, monkeypatch):
    connections, answered, while_working = [], [], []
    made, complete = TimedConnection.connection_made, TimedConnection.on_response_complete
    api = monitor()
    change = api.registry.change

    def state():
        return connections[-1].cycle.more_body, connections[-1].cycle.response_complete

    def connection_made(self, transport):
        made(self, transport)
        connections.append(self)

    def on_response_complete(self):
        if self in connections:
            answered.append(state())
        complete(self)

    def watched_change(*arguments):
        while_working.append(state())
        return change(*arguments)

    monkeypatch.setattr(TimedConnection, "connection_made", connection_made)
    monkeypatch.setattr(TimedConnection, "on_response_complete", on_response_complete)
    monkeypatch.setattr(api.registry, "change", watched_change)
    with closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=30)) as link:
        body = json.dumps([row(1, 0, 0.5)])
        link.request(
            "POST", "/v1/streams/s/predictions", body, {"Content-Type": "application/json"}
        )
        assert link.getresponse().read()
        link.request("GET", "/healthz")  # once this is answered, the first request is over
        assert link.getresponse().status == 200
    assert (while_working, answered[:1]) == ([(False, False)], [(False, True)])
