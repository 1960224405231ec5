"""HTTPS, directly and through a proxy, with a certificate that is made for the test."""

import base64
import select
import shutil
import socket
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from streameval.client import Client
from streameval.errors import InputError

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


@pytest.fixture
def secure(proxy, tmp_path, monkeypatch):
    """The relay behind TLS. Its certificate is trusted, for 127.0.0.1 alone."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def accept():
        plain, address = proxy.socket.accept()
        return context.wrap_socket(plain, server_side=True), address

    proxy.get_request, proxy.url = accept, proxy.url.replace("http:", "https:")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return proxy


class Tunnel(BaseHTTPRequestHandler):
    """A forward proxy that leads only to the test's relay."""

    def do_CONNECT(self):
        self.server.requests.append((self.path, dict(self.headers)))
        with socket.create_connection(self.server.relay) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def deliver(url, stream):
    with Client(url, stream.stream, token="secret") as client:
        client.prediction("a", 0.9)
    return stream.metrics()["predictions"]


def test_rows_go_only_to_a_server_with_the_right_certificate(secure, stream, monkeypatch, caplog):
    def refused(url, words):
        client = Client(url, stream.stream, token="secret")
        client.prediction("a", 0.9)
        while words not in caplog.text:
            assert not client.flush(0.02)
        client.close(0)

    refused(secure.url.replace("127.0.0.1", "localhost"), "mismatch")
    with monkeypatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", "absent.pem")
        refused(secure.url, "signed certificate")
    assert secure.requests == []
    assert deliver(secure.url, stream) == 1


def test_https_proxy_is_used_unless_no_proxy_names_the_host(secure, stream, serve, monkeypatch):
    tunnel = serve(Tunnel)
    tunnel.relay = secure.server_address
    monkeypatch.setenv("HTTPS_PROXY", f"me:p%40ss@127.0.0.1:{tunnel.server_port}")
    assert deliver(secure.url, stream) == 1
    ((target, headers),) = tunnel.requests
    assert target == f"127.0.0.1:{secure.server_port}" and "secret" not in str(headers)
    assert base64.b64decode(headers["proxy-authorization"].split()[1]) == b"me:p@ss"
    monkeypatch.setenv("NO_PROXY", "other.invalid, 127.0.0.1")
    deliver(secure.url, stream)
    assert (len(tunnel.requests), len(secure.requests)) == (1, 2)


def test_a_proxy_of_another_kind_is_refused_without_its_password(secure, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://me:secret@127.0.0.1:{secure.server_port}")
    with pytest.raises(InputError, match="HTTPS_PROXY must be") as refusal:
        Client(secure.url, "s")
    assert "secret" not in str(refusal.value)
