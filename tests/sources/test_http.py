import gzip
import itertools
import socket
import time

import pytest

from benchgate.errors import InputError, UnavailableError
from benchgate.sources.http import check_host, download

LOOPBACK = ["127.0.0.1"]


@pytest.mark.parametrize(
    ("url", "pattern", "allowed"),
    [
        ("https://Data.Example/x", "data.EXAMPLE", True),
        ("https://data.example./x", "data.example", True),
        ("https://a.b.example:8443", "*.example", True),
        ("https://data.example", "data.example:443", True),
        ("http://[2001:db8::1]:8000", "[2001:db8::1]:8000", True),
        ("https://data.example:8443", "data.example:443", False),
        ("https://data.example.other.test", "data.example", False),
        ("https://other.test/data.example", "*.example", False),
        ("https://other.test\\.example/", "*.example", False),
        ("https://other.test#.example", "*.example", False),
    ],
)
def test_patterns_match_whole_hosts(url, pattern, allowed):
    try:
        check_host(url, [pattern])
        message = ""
    except InputError as error:
        message = str(error)
    assert ("`allowed.hosts`" not in message) is allowed
    assert (not message) is allowed


@pytest.mark.parametrize(
    "url", ["ftp://data.example/x", "https://me:secret@data.example", "https://a:secret"]
)
def test_only_plain_web_addresses_pass(url):
    with pytest.raises(InputError) as error:
        check_host(url, ["*"])
    assert "secret" not in str(error.value)


def test_nothing_is_sent_to_a_host_that_is_not_allowed(server, other):
    target = other.serve("/file", b"A")
    with pytest.raises(InputError, match=r"allowed\.hosts"):
        download(target, [server.address])
    with pytest.raises(InputError, match=r"/start redirects, and .*allowed\.hosts"):
        download(server.redirect("/start", target), [server.address])
    assert other.requests == []


def test_a_token_follows_redirects_only_within_its_server(server, other):
    server.redirect("/moved", other.serve("/file", b"A"))
    assert download(server.redirect("/start", "moved"), LOOPBACK, token="t\n") == b"A"
    assert server.requests == [("/start", "Bearer t"), ("/moved", "Bearer t")]
    assert other.requests == [("/file", None)]


def test_a_malformed_token_is_not_shown(server):
    with pytest.raises(InputError, match="only the token") as error:
        download(server.serve("/file"), LOOPBACK, token="secret\nsecond line")
    assert "secret" not in str(error.value)


def test_a_redirect_loop_ends(server):
    with pytest.raises(InputError, match="redirects more than"):
        download(server.redirect("/loop", "/loop"), LOOPBACK)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(403, InputError), (404, InputError), (429, UnavailableError), (503, UnavailableError)],
)
def test_a_status_is_permanent_or_transient(server, status, kind):
    with pytest.raises(kind, match=f"/file answered HTTP {status}"):
        download(server.serve("/file?signature=secret", status=status), LOOPBACK)


def test_a_closed_port_is_transient():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match="refused") as error:
            download(f"http://127.0.0.1:{unused.getsockname()[1]}/file?signature=secret", LOOPBACK)
    assert "secret" not in str(error.value)


def test_a_body_cut_short_is_transient(server):
    with pytest.raises(UnavailableError, match="IncompleteRead"):
        download(server.serve("/file", b"half", headers={"Content-Length": "8"}), LOOPBACK)


def test_size_is_bounded_whether_or_not_it_is_declared(server):
    for url in (
        server.serve("/endless", itertools.repeat(b"x" * 1000)),
        server.serve("/declared", headers={"Content-Length": "10001"}),
    ):
        with pytest.raises(InputError, match="holds more than"):
            download(url, LOOPBACK, max_bytes=10_000)


def test_a_compressed_body_is_not_unpacked(server):
    packed = gzip.compress(bytes(100_000))
    assert download(server.serve("/file", packed, headers={"Content-Encoding": "gzip"}), LOOPBACK) == packed


def test_a_trickle_runs_out_of_time(server):
    def trickle():
        while True:
            yield b"x"
            time.sleep(0.01)

    with pytest.raises(UnavailableError, match="cannot download"):
        download(server.serve("/file", trickle()), LOOPBACK, seconds=0.1)


def test_the_proxy_variables_are_followed(server, other, monkeypatch):
    url = server.serve("/file", b"direct")
    other.serve(url, b"proxied")
    monkeypatch.setenv("http_proxy", other.url)
    assert download(url, LOOPBACK) == b"proxied"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert download(url, LOOPBACK) == b"direct"
