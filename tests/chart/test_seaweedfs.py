"""Starts the real `weed` with the chart's own command line, moved to free ports on loopback."""

import contextlib
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.chart.render import TRIAL, render, tool
from tests.store.servers import KEYS, isolate

pytestmark = pytest.mark.slow


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    isolate(monkeypatch)
    release = render(TRIAL)
    with contextlib.ExitStack() as stack:
        ports = {
            (part, kind): stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for part in ("s3", "master", "volume", "filer")
            for kind in ("port", "port.grpc")
        }
    command = [
        tool("weed"),
        *release.container("seaweedfs")["command"][1:],
        *(f"-dir={tmp_path}", "-s3.ip.bind=127.0.0.1"),
        *(f"-{part}.{kind}={port}" for (part, kind), port in ports.items()),
        *(f"-{part}.localSocket={tmp_path}/{part}.sock" for part in ("s3", "filer")),
    ]
    url, log = f"http://127.0.0.1:{ports['s3', 'port']}", tmp_path / "log"
    probe = url + release.container("seaweedfs")["readinessProbe"]["httpGet"]["path"]
    with log.open("w") as output:
        server = subprocess.Popen(command, env=release.env("seaweedfs") | KEYS, cwd=tmp_path, stderr=output)
    try:
        deadline = time.monotonic() + 90
        while not answers(probe):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield url
    finally:
        server.kill()
        server.wait()
        for (part, _), port in ports.items():
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


def answers(url):
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


def test_it_wants_keys_and_never_overwrites(endpoint):
    client = boto3.Session().client("s3", endpoint_url=endpoint, region_name="us-east-1")
    client.create_bucket(Bucket="benchgate")
    client.put_object(Bucket="benchgate", Key="receipt", Body=b"first", IfNoneMatch="*")
    with pytest.raises(ClientError, match="PreconditionFailed"):
        client.put_object(Bucket="benchgate", Key="receipt", Body=b"second", IfNoneMatch="*")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{endpoint}/benchgate/receipt", timeout=5)
