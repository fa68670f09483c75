"""Faults on the way to a server: proxies, certificates and silence. All of it is on loopback."""

import os
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from fx_assets.errors import SourceError
from fx_assets.rates.sources.http import Client


@pytest.fixture(autouse=True)
def no_proxy_or_bundle(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)


@pytest.fixture
def listen():
    """Starts a server that answers every request with one status, or never."""

    def start(status, tls=None):
        class Handler(StreamRequestHandler):
            def handle(self):
                server.calls += 1
                while self.rfile.readline().strip():
                    pass
                if status:
                    self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 2\r\n\r\nok" % status)
                with suppress(OSError):
                    self.rfile.read()

        server = stack.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server.calls, server.daemon_threads = 0, True
        server.host = f"127.0.0.1:{server.server_address[1]}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def get(url, **options):
    return Client(0.001, options.pop("timeout", 5), **options).get("The ECB", url, {}, bytes)


@pytest.mark.parametrize(
    ("scheme", "status", "cause", "calls"),
    [
        ("http", 407, "the proxy wants a login", 1),
        ("https", 407, "the proxy wants a login", 1),
        ("https", 403, "the proxy in .* answered HTTP 403", 1),
        ("https", 502, "the proxy in .* answered HTTP 502", 4),
    ],
)
def test_a_proxy_that_refuses_is_named(listen, monkeypatch, scheme, status, cause, calls):
    proxy = listen(status)
    monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"http://me:hush@{proxy.host}")
    with pytest.raises(SourceError, match=cause) as caught:
        get(f"{scheme}://{listen(200).host}")
    assert (proxy.calls, "hush" in str(caught.value)) == (calls, False)


def test_a_proxy_that_is_down_is_named(listen, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(SourceError, match=r"the proxy in .* is unreachable"):
            get(f"http://{listen(200).host}")


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
@pytest.mark.parametrize("content", [None, "", "not a certificate"])
def test_a_bad_certificate_bundle_is_named(listen, monkeypatch, tmp_path, variable, content):
    if content is not None:
        (tmp_path / "ca.pem").write_text(content)
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    with pytest.raises(SourceError, match=r"the certificate bundle in .* PEM format\.$"):
        get(f"https://{listen(200).host}")


def test_an_untrusted_certificate_is_accepted_only_from_a_bundle(listen, monkeypatch, tmp_path):
    make = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=t
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"""
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    url = f"https://{listen(200, tls).host}"
    with pytest.raises(SourceError, match="a certificate that is not trusted"):
        get(url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    assert get(url) == b"ok"


@pytest.mark.parametrize(
    ("status", "options", "calls"),
    [
        (503, {"patient": False}, 4),
        (None, {"patient": False, "timeout": 0.2}, 1),
    ],
)
def test_an_impatient_client_tries_for_as_long_as_one_timeout(listen, status, options, calls):
    server = listen(status)
    with pytest.raises(SourceError):
        get(f"http://{server.host}", **options)
    assert server.calls == calls
