import json
import subprocess

import pytest

from benchgate.errors import InputError
from benchgate.files import Fetched
from benchgate.suites import load_predictions, normalise_patch, read_suite
from tests.suites.builders import PATCH, fetched, jsonl, load, row

CRLF_FILE_PATCH = PATCH.replace("x = 1\n", "x = 1\r\n").replace("x = 2\n", "x = 2\r\n")
MARKDOWN_PATCH = "--- a/README.md\n+++ b/README.md\n@@ -1,2 +1,2 @@\n ```\n-```sh\n+```bash\n"


def predictions(content):
    suite = load([row(name) for name in ("a-1", "a-2", "a-3", "a-4")], instanceIds=["a-1", "a-2", "a-3"])
    return load_predictions(fetched(content, "predictions.jsonl"), suite)


def guess(id_, patch=PATCH):
    return {"instance_id": id_, "model_name_or_path": "m", "model_patch": patch}


GUESSES = [guess("a-1", PATCH.rstrip()), guess("a-2", None), guess("a-4")]


@pytest.mark.parametrize(
    "content",
    [
        jsonl(GUESSES),
        json.dumps(GUESSES).encode(),
        json.dumps({g["instance_id"]: g for g in GUESSES}).encode(),
        json.dumps({g["instance_id"]: g["model_patch"] for g in GUESSES}).encode(),
    ],
    ids=["jsonl", "list", "keyed", "bare patches"],
)
def test_null_is_empty_and_missing_or_unselected_is_absent(content):
    assert predictions(content) == {"a-1": PATCH, "a-2": ""}


def test_a_file_of_one_row_is_not_taken_for_a_keyed_object():
    assert predictions([guess("a-1")]) == {"a-1": PATCH}


def test_unknown_ids_do_not_matter_once_every_problem_has_a_prediction():
    assert list(predictions([guess(id_) for id_ in ("a-1", "a-2", "a-3", "b-1")])) == ["a-1", "a-2", "a-3"]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([guess("a-4"), guess("b-1")], "predicts no problem of this run"),
        ([guess("a-1"), guess("a--2")], r"line 2 \(a--2\) matches no problem.*nearest id is a-2"),
        ([guess("a-1"), guess("a-1")], r"line 2 \(a-1\) has the same id as predictions.jsonl, line 1"),
        ([row("a-1")], "has no `model_patch`"),
        ([guess("a-1", [PATCH])], "write it as a string"),
    ],
)
def test_ambiguous_predictions_are_refused(records, message):
    with pytest.raises(InputError, match=f"^predictions.jsonl.*{message}"):
        predictions(records)


SAVED_AS = {
    "clean": lambda p: p,
    "no final newline": lambda p: p.removesuffix("\n"),
    "bom": lambda p: "\ufeff" + p,
    "fenced": lambda p: f"```diff\n{p}```",
    "fence left open": lambda p: f" ```\n{p}",
    "in a reply": lambda p: f"Try:\n```python\nx = 2\n```\nThat is:\n\n```diff\n{p}```\nDone.\n",
    "crlf": lambda p: p.replace("\n", "\r\n"),
    "crlf, cut before the last lf": lambda p: p.replace("\n", "\r\n")[:-1],
    "fenced crlf": lambda p: f"```diff\n{p}```\n".replace("\n", "\r\n"),
}


@pytest.mark.parametrize(
    "patch", [PATCH, CRLF_FILE_PATCH, MARKDOWN_PATCH], ids=["lf", "crlf file", "markdown"]
)
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_patch_is_restored(patch, saved_as):
    assert normalise_patch(SAVED_AS[saved_as](patch)) == patch


@pytest.mark.parametrize("text", ["", " \r\n", "```diff\n```\n"])
def test_a_blank_patch_is_empty(text):
    assert normalise_patch(text) == ""


def test_a_commit_message_may_quote_a_diff():
    mail = f"Subject: Fix x\n\nReverts:\n```\n{MARKDOWN_PATCH}```\n---\n{PATCH}"
    assert normalise_patch(mail) == mail


def test_git_applies_a_restored_patch_to_a_crlf_file(tmp_path):
    (tmp_path / "a.py").write_bytes(b"x = 1\r\n")
    patch = normalise_patch(CRLF_FILE_PATCH.replace("\n", "\r\n"))
    subprocess.run(["git", "apply", "-"], input=patch.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "a.py").read_bytes() == b"x = 2\r\n"


def test_published_predictions_gain_at_most_a_final_newline(data):
    suite = read_suite(Fetched.from_path(data / "swe-bench/verified.parquet"))
    for name, count in (("vexp", 100), ("fastxyz", 500)):
        file = Fetched.from_path(data / f"swe-bench/predictions/{name}.jsonl")
        patches = load_predictions(file, suite)
        assert len(patches) == count
        for record in map(json.loads, file.files[0].data.splitlines()):
            published = record["model_patch"] or ""
            assert patches[record["instance_id"]] in (published, published + "\n")
