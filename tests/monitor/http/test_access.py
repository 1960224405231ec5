"""What each token allows, and what the log tells."""

import logging
import re

import pytest
from serving import START, row

from streameval.errors import InputError
from streameval.monitor.http import log
from streameval.monitor.http.tokens import FULL, READ, WRITE, Tokens

TOKENS = {"token": "all-secret", "read_token": "read-secret", "write_token": "write-secret"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_each_token_allows_only_its_own_routes(monitor):
    api = monitor(**TOKENS)
    full, read, write = TOKENS.values()
    for method, path, body, allowed in [
        ("POST", "predictions", [row(1, 0, 0.9)], (write, full)),
        ("POST", "labels", [{"id": 1, "label": 1}], (write, full)),
        ("PUT", "incidents/a", {"start": START}, (write, full)),
        ("DELETE", "incidents/a", None, (write, full)),
        *(("GET", path, None, (read, full)) for path in ("metrics", "state", "incidents")),
        *(("GET", path, None, (read, full)) for path in ("/metrics", "/v1/streams")),
        ("DELETE", "/v1/streams/s", None, (full,)),
    ]:
        for token in ("", "wrong", read, write, full):
            status, answer = api.send(method, path, body, bearer(token))
            expected = 200 if token in allowed else 403 if token in TOKENS.values() else 401
            assert status == expected, (method, path, token)
            assert status != 403 or answer["detail"].endswith(FULL)


def test_one_token_closes_the_routes_of_the_others(monitor):
    api = monitor(read_token="read-secret")
    assert api.send("POST", "predictions", [row(1, 0, 0.9)])[0] == 401
    assert api.send("DELETE", "/v1/streams/s")[0] == 401


@pytest.mark.parametrize(
    ("environment", "reason"),
    [({READ: "same", FULL: " same"}, "different secrets"), ({WRITE: "é"}, f"{WRITE} must be")],
)
def test_bad_tokens_are_refused_at_the_start(environment, reason):
    with pytest.raises(InputError, match=reason):
        Tokens(environment)


def test_refusals_and_deletions_are_logged_on_one_line_and_without_tokens(monitor, caplog):
    api, name = monitor(**TOKENS), "a\n\x1b[2J\u202e"
    caplog.set_level(logging.INFO, "streameval.monitor")
    api.send("GET", "metrics", None, bearer("wrong-secret"), token="all-secret")
    api.on("read-secret").send("GET", "metrics", None, bearer("all-secret"))
    api.on(name).send("POST", "predictions", [row(1, 0, 0.9)], bearer("write-secret"))
    for token in ("write-secret", "all-secret"):
        api.send("DELETE", "/v1/streams/a%0A%1B%5B2J%E2%80%AE", None, bearer(token))
    api.send("GET", "/nowhere")
    request = r"DELETE /v1/streams/a\n\x1b[2J\u202e from 127.0.0.1"
    assert caplog.messages == [
        "refused GET /v1/streams/s/metrics from 127.0.0.1: "
        "401 send the header Authorization: Bearer <token>",
        "refused GET /v1/streams/<token>/metrics from 127.0.0.1: "
        "404 no stream is named '<token>'; there are none",
        f"refused {request}: 403 {WRITE} may not delete a stream: use {FULL}",
        f"deleted: {request}",
        "refused GET /nowhere from 127.0.0.1: 404 Not Found",
    ]


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-Proto", "Via", "CF-Connecting-IP"])
def test_a_proxy_needs_a_token(monitor, header):
    assert monitor().send("GET", "/v1/streams", None, {header: "a"})[0] == 403
    assert (
        monitor(token="t").send("GET", "/v1/streams", None, bearer("t") | {header: "a"})[0] == 200
    )


def test_the_log_has_no_id_of_a_row(monitor, caplog):
    api, ids = monitor(), ["ann@mail", 'o\'ann "x"', "ann" * 60, 4711]
    for id in ids:
        api.predict(row(id, 0, 0.9, label=1))
        assert api.send("POST", "predictions", [row(id, 0, 0.8)])[0] == 409
        assert api.send("POST", "labels", [{"id": id, "label": 0}])[0] == 409
        assert api.send("POST", "labels", [{"id": [id], "label": 0}])[0] == 422
        assert api.send("GET", f"predictions/{id}")[0] == 404
    logged = "\n".join(caplog.messages)
    assert len(caplog.messages) == 16 and "came before with another score" in logged
    assert not re.search(r"ann\b|annann|4711", logged)


def test_a_flood_of_refusals_is_counted_but_not_logged(monitor, caplog, monkeypatch):
    monkeypatch.setattr(log, "_REFUSALS_A_MINUTE", 2)
    api = monitor()
    for _ in range(5):
        api.send("GET", "metrics")
    assert len(caplog.messages) == 3 and "not logged" in caplog.messages[-1]
    assert b'streameval_refused_requests_total{status="404"} 5.0' in api.get("/metrics")
