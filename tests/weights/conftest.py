import json
import os

import pytest

from benchgate.weights.__main__ import main


@pytest.fixture(autouse=True)
def _no_ambient_access(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "HF_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def prepare(tmp_path):
    """Runs the init container's command, for its exit code and its termination message."""

    def run(weights, path, *flags):
        log = tmp_path / "termination-log"
        log.write_text("")
        code = main([json.dumps(weights), str(path), "--termination-log", str(log), *flags])
        return code, log.read_text()

    return run
