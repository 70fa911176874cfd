import json
import subprocess
import sys

import pytest

from benchgate import __version__
from benchgate.cli import main
from tests.suites.builders import jsonl, load, older, row, without

ROWS = [row("a-1"), row("a-2")]


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "current.jsonl").write_bytes(jsonl(ROWS))

    def check(rows, *options):
        if rows is not None:
            (tmp_path / "suite.jsonl").write_bytes(jsonl(rows))
        with pytest.raises(SystemExit) as stop:
            main(["suite", "check", "suite.jsonl", *options])
        return stop.value.code, *capsys.readouterr()

    return check


def test_it_prints_the_digest_that_a_run_would_sign(check):
    status, out, err = check(ROWS, "--type", "swe-bench", "-o", "json")
    assert (status, err) == (0, "")
    assert json.loads(out) == {
        "type": "swe-bench",
        "instances": 2,
        "digest": load(ROWS).digest,
        "warnings": [],
    }
    assert load(ROWS).digest in check(ROWS)[1]


def test_older_rows_have_a_digest_only_with_their_environments(check):
    status, out, err = check(map(older, ROWS), "-o", "json")
    assert (status, json.loads(out)["instances"], json.loads(out)["digest"]) == (0, 2, None)
    assert "older schema" in err
    assert "--environments-from" in err
    status, out, err = check(map(older, ROWS), "--environments-from", "current.jsonl", "-o", "json")
    assert (status, json.loads(out)["digest"], err) == (0, load(ROWS).digest, "")


def test_a_likely_mistake_is_a_warning(check):
    status, _, err = check([row(patch="", eval_script="pytest", image="a b", PASS_TO_PASS=[""])])
    assert status == 0
    assert "`image` has a space" in err
    assert "name is blank" in err
    assert "acme__shop-1: `patch` is empty" in err
    assert "does not mention `>>>>> Start Test Output`" in err


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (None, [], "cannot read suite.jsonl: No such file"),
        ([ROWS[0], without(ROWS[1], "image")], [], "line 2 (a-2) has no `image`; complete the row"),
        ([without(older(row()), "repo")], [], "has no `repo`"),
        (ROWS, ["--type", "quiz"], "no suite type 'quiz'; use swe-bench"),
        ([{"\x1b[2J[red]": 1}], [], r"(it has \x1b[2J[red])"),
    ],
)
def test_bad_input_exits_2_with_a_plain_message(check, rows, options, message):
    status, out, err = check(rows, *options)
    assert (status, out) == (2, "")
    assert message in err


def test_the_command_starts_without_its_machinery():
    command = [sys.executable, "-X", "importtime", "-m", "benchgate.cli", "--version"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout == f"benchgate {__version__}\n"
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"boto3", "kubernetes", "pyarrow", "pydantic", "swebench"})
