"""Fetches from a real MinIO on loopback."""

import boto3
import pytest

from benchgate.digest import sha256
from benchgate.weights.digest import digest_of
from benchgate.weights.faults import Exit
from tests.store.servers import KEYS, isolate, real_server

pytestmark = pytest.mark.slow

FILES = {"config.json": b"{}", "shards/model.safetensors": b"tensors"}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with real_server("minio", tmp_path_factory.mktemp("minio")) as url:
        with pytest.MonkeyPatch.context() as patch:
            isolate(patch)
            client = boto3.Session().client("s3", endpoint_url=url, region_name="us-east-1")
            client.create_bucket(Bucket="models")
            for name, body in (FILES | {".cache/litter": b"x", "folder/": b""}).items():
                client.put_object(Bucket="models", Key=f"tuned/{name}", Body=body)
            client.put_object(Bucket="models", Key="tuned.gguf", Body=b"gguf")
        yield url


@pytest.fixture
def source(endpoint, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    return lambda key, digest: {
        "s3": {"uri": f"s3://models/{key}", "endpoint": endpoint},
        "digest": digest,
    }


def test_a_folder_has_the_digest_of_its_original(source, prepare, tmp_path):
    for name, body in FILES.items():
        (tmp_path / "original" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "original" / name).write_bytes(body)
    assert prepare(source("tuned", digest_of(tmp_path / "original")), tmp_path / "copy") == (0, "")
    assert (tmp_path / "copy/shards/model.safetensors").read_bytes() == b"tensors"


def test_one_file_is_checked(source, prepare, tmp_path):
    assert prepare(source("tuned.gguf", sha256(b"gguf")), tmp_path / "a.gguf", "--one-file") == (0, "")
    assert prepare(source("tuned.gguf", sha256(b"")), tmp_path / "b.gguf", "--one-file")[0] == Exit.MISMATCH


@pytest.mark.parametrize("flags", [(), ("--one-file",)])
def test_a_wrong_uri_is_missing(source, prepare, tmp_path, flags):
    code, message = prepare(source("absent", sha256(b"")), tmp_path / "copy", *flags)
    assert code == Exit.MISSING
    assert "check s3.uri" in message


def test_a_private_bucket_wants_keys(source, prepare, tmp_path, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)
    code, message = prepare(source("tuned", sha256(b"")), tmp_path / "copy")
    assert code == Exit.MISSING
    assert "credentialsSecretRef" in message
