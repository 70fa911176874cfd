import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from benchgate.api.artifact import HuggingFaceWeights
from benchgate.digest import sha256
from benchgate.errors import UnavailableError
from benchgate.weights.faults import Exit
from benchgate.weights.hub import Hub

COMMIT = "c" * 40
SOURCE = {"repository": "org/model", "revision": COMMIT}
TENSORS = bytes(range(256)) * 8


class Handler(BaseHTTPRequestHandler):
    """The Hub: it lists a commit, and redirects small files to itself and large ones to another origin."""

    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path)
        hub.requests.append((path, self.headers["Authorization"], self.headers["Range"]))
        if path == f"/api/models/org/model/revision/{COMMIT}?blobs=true":
            return self.reply(200, json.dumps({"siblings": [hub.entry(name) for name in hub.files]}).encode())
        if (name := path.removeprefix(f"/org/model/resolve/{COMMIT}/")) in hub.files:
            origin = hub.cdn if hub.files[name] is TENSORS else ""
            return self.reply(302, b"", Location=f"{origin}/blob/{name}")
        if (name := path.removeprefix("/blob/")) not in hub.files:
            return self.reply(404, b"")
        body = hub.files[name]
        fault = hub.faults.pop(0) if body is TENSORS and hub.faults else None
        if fault == "busy":
            return self.reply(503, b"")
        if fault == "cut":
            return self.reply(200, body[:100], length=len(body))
        if fault == "corrupt":
            return self.reply(200, body[::-1])
        if span := self.headers["Range"]:
            return self.reply(206, body[int(span.removeprefix("bytes=").rstrip("-")) :])
        return self.reply(200, body)

    def reply(self, status, body, length=None, **headers):
        self.send_response_only(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class LoopbackHub:
    def __init__(self):
        self.files = {"config.json": b"{}", "model.safetensors": TENSORS}
        self.faults, self.requests, self.with_hashes = [], [], True
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.url, self.cdn = (f"http://127.0.0.1:{server.server_port}" for server in self.servers)
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()

    def entry(self, name):
        body = self.files[name]
        if not self.with_hashes:
            return {"rfilename": name}
        if body is TENSORS:
            return {"rfilename": name, "size": len(body), "lfs": {"sha256": hashlib.sha256(body).hexdigest()}}
        blob = hashlib.sha1(b"blob %d\0%s" % (len(body), body)).hexdigest()
        return {"rfilename": name, "size": len(body), "blobId": blob}

    def fetch(self, target, token=None):
        Hub(self.url, token, sleep=lambda _: None).fetch(HuggingFaceWeights(**SOURCE), target)
        return {
            str(path.relative_to(target)): path.read_bytes() for path in target.rglob("*") if path.is_file()
        }


@pytest.fixture
def hub():
    hub = LoopbackHub()
    yield hub
    for server in hub.servers:
        server.shutdown()
        server.server_close()


def test_duplicate_formats_and_escaping_names_are_left(hub, tmp_path):
    needed = hub.files | {
        "model.safetensors.index.json": b"[]",
        "templates/tools.jinja": b"",
        "merges.txt": b"a",
    }
    spare = ["pytorch_model.bin", "pytorch_model.bin.index.json", "consolidated.safetensors", "model.gguf"]
    spare += ["onnx/model.onnx", "original/params.json", ".gitattributes", "../out.py", f"{tmp_path}/out.py"]
    hub.files = needed | dict.fromkeys(spare, b"spare")
    assert hub.fetch(tmp_path / "model") == needed
    assert not (tmp_path / "out.py").exists()


def test_pytorch_weights_are_taken_when_there_are_no_others(hub, tmp_path):
    hub.files = {"config.json": b"{}", "pytorch_model.bin": TENSORS}
    assert hub.fetch(tmp_path) == hub.files


def test_the_token_stays_with_the_hub(hub, tmp_path):
    hub.fetch(tmp_path, token="secret\n")
    tokens = {path: token for path, token, _ in hub.requests}
    assert tokens.pop("/blob/model.safetensors") is None
    assert "/blob/config.json" in tokens
    assert set(tokens.values()) == {"Bearer secret"}


def test_faults_are_retried_and_a_cut_download_resumes(hub, tmp_path):
    hub.faults = ["busy", "corrupt", "cut"]
    assert hub.fetch(tmp_path) == hub.files
    assert hub.requests[-1][2] == "bytes=100-"


def test_a_mirror_without_hashes_still_gives_whole_files(hub, tmp_path):
    hub.with_hashes, hub.faults = False, ["cut"]
    assert hub.fetch(tmp_path) == hub.files


def test_a_restart_fetches_only_what_is_left(hub, tmp_path):
    hub.faults = ["corrupt"] * 6
    with pytest.raises(UnavailableError, match=r"model\.safetensors .* hash"):
        hub.fetch(tmp_path)
    hub.requests.clear()
    assert hub.fetch(tmp_path) == hub.files
    assert not [path for path, *_ in hub.requests if "config.json" in path]


def test_one_gguf_file_with_a_digest(hub, tmp_path, prepare):
    hub.files["q8/model.gguf"] = TENSORS
    weights = {"huggingFace": SOURCE | {"file": "q8/model.gguf"}, "digest": sha256(TENSORS)}
    where = (tmp_path / "weights.gguf", "--one-file", "--hub", hub.url)
    assert prepare(weights, *where) == (0, "")
    assert (tmp_path / "weights.gguf").read_bytes() == TENSORS
    assert prepare(weights | {"digest": sha256(b"")}, *where)[0] == Exit.MISMATCH


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"repository": "org/private"}, "tokenSecretRef"),
        ({"file": "q4.gguf"}, "its GGUF files are: q8.gguf"),
        ({}, "GGUF needs engine llamacpp"),
    ],
)
def test_missing_weights_say_why(hub, tmp_path, prepare, source, cause):
    hub.files = {"q8.gguf": TENSORS}
    code, message = prepare({"huggingFace": SOURCE | source}, tmp_path / "model", "--hub", hub.url)
    assert code == Exit.MISSING
    assert cause in message
