import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchgate.cli.digest import digest
from benchgate.digest import sha256
from benchgate.errors import InputError
from benchgate.weights.digest import digest_of
from benchgate.weights.faults import Exit


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    for name in ("config.json", "Z", "a/b", "a.b", "a b", "é", "-n", "line\nbreak", "back\\slash"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (tmp_path / "blob").write_text("tensors")
    (folder / "model.safetensors").symlink_to("../blob")
    return folder


def test_command_prints_the_sha256_of_a_file(folder, capsys):
    digest(folder / "model.safetensors")
    assert capsys.readouterr().out == sha256(b"tensors") + "\n"


@pytest.mark.skipif(sys.platform != "linux", reason="the recipe uses GNU tools")
def test_the_documented_recipe_agrees(folder):
    page = (Path(__file__).parents[2] / "docs/artifact.md").read_text()
    recipe = re.search(r"^find -L [^`]+", page, re.MULTILINE)[0]
    before = digest_of(folder)
    for litter in (".cache", "lost+found"):
        (folder / litter).mkdir()
        (folder / litter / "file").write_text("ignored")
    printed = subprocess.run(["sh", "-c", recipe], cwd=folder, check=True, capture_output=True, text=True)
    assert digest_of(folder) == before == f"sha256:{printed.stdout.split()[0]}"


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "a/b").write_text("other"),
        lambda folder: (folder / "Z").rename(folder / "Y"),
        lambda folder: (folder / "empty").touch(),
        lambda folder: (folder.parent / "blob").write_text("other"),
    ],
)
def test_every_change_shows(folder, change):
    before = digest_of(folder)
    change(folder)
    assert digest_of(folder) != before


@pytest.mark.parametrize(("target", "message"), [("nowhere", "broken link"), ("..", "links back")])
def test_bad_links_are_refused(folder, target, message):
    (folder / "a/link").symlink_to(target)
    with pytest.raises(InputError, match=message):
        digest_of(folder)


def test_nothing_has_no_digest(tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        digest_of(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        digest_of(tmp_path / "absent")


def test_a_volume_is_checked(folder, prepare):
    pinned = digest_of(folder)
    weights = {"volume": {"claimName": "models", "path": "model"}, "digest": pinned}
    assert prepare(weights, folder) == (0, "")
    assert prepare(weights, folder / "absent")[0] == Exit.MISSING
    assert prepare(weights, folder, "--one-file")[0] == Exit.MISSING
    (folder / "Z").write_text("changed")
    code, message = prepare(weights, folder)
    assert code == Exit.MISMATCH
    assert f"model in claim models has digest {digest_of(folder)}, not {pinned}" in message
