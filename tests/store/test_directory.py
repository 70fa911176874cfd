import os
import subprocess
import sys

import pytest

from benchgate.errors import InputError, UnavailableError
from benchgate.store.directory import DirectoryStore


def test_a_link_does_not_lead_out(tmp_path):
    for name in ("store", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "outside/file").write_bytes(b"x")
    (tmp_path / "store/link").symlink_to(tmp_path / "outside")
    store = DirectoryStore(tmp_path / "store")
    with pytest.raises(InputError, match="symbolic link"):
        store.get("link/file")
    with pytest.raises(InputError, match="symbolic link"):
        store.put("link/new", b"")
    assert list(store.keys("")) == []


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UnavailableError, match="No space left"):
        DirectoryStore(tmp_path).put("a", b"half")
    assert list(tmp_path.iterdir()) == []


def test_what_a_killed_writer_left_and_pipes_are_no_objects(tmp_path):
    (tmp_path / ".partial-123").write_bytes(b"half")
    os.mkfifo(tmp_path / "pipe")
    assert list(DirectoryStore(tmp_path).keys("")) == []
    assert DirectoryStore(tmp_path).get("pipe") is None


@pytest.mark.parametrize("key", ["a", "a/b/c"])
def test_a_clash_of_file_and_folder_is_not_taken_for_an_existing_key(tmp_path, key):
    store = DirectoryStore(tmp_path)
    store.put("a/b", b"")
    with pytest.raises(UnavailableError, match="cannot write"):
        store.put(key, b"")


def test_it_does_not_load_boto3():
    code = "import sys, benchgate.store.directory; sys.exit('boto3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
