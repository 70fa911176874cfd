import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchgate.api.suite import Source
from benchgate.sources import Sources


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        status, headers, body = self.server.routes.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Answers from `routes` on loopback, and notes each request's path and token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.routes, self.requests = {}, []

    def serve(self, path, body=b"", status=200, headers=None):
        self.routes[path] = (status, headers or {}, body)
        return self.url + path

    def redirect(self, path, location):
        return self.serve(path, status=302, headers={"Location": location})


def running():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


server = pytest.fixture(running, name="server")
other = pytest.fixture(running, name="other")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def fetch(server):
    def fetch(source, config_maps=None, objects=None):
        sources = Sources(
            "team",
            read_config_map=lambda name: config_maps[name],
            read_secret=lambda ref: f"{ref.name}-{ref.key}\n",
            read_object=lambda key: objects.get(key),
            allowed_hosts=["127.0.0.1"],
            hugging_face_url=server.url,
        )
        return sources.fetch(Source.parse(source))

    return fetch
