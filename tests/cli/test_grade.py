import json

import pytest

from benchgate.cli import main
from tests.suites.builders import jsonl, log, older, row

ROWS = [row(f"a-{n}") for n in range(1, 5)]
GOOD = log("PASSED t.py::fixed", "PASSED t.py::kept")
BAD = log("FAILED t.py::fixed", "PASSED t.py::kept")


@pytest.fixture
def grade(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.jsonl").write_bytes(jsonl(ROWS))
    (tmp_path / "older.jsonl").write_bytes(jsonl(map(older, ROWS)))

    def grade(logs, *options, suite="suite.jsonl", folder="logs"):
        for name, content in logs.items():
            (tmp_path / "logs" / name).mkdir(parents=True, exist_ok=True)
            if content is not None:
                (tmp_path / "logs" / name / "test_output.txt").write_bytes(content)
        with pytest.raises(SystemExit) as stop:
            main(["grade", "--suite", str(suite), str(folder), *options])
        return stop.value.code, *capsys.readouterr()

    return grade


def test_every_folder_and_problem_is_accounted_for(grade):
    status, out, err = grade({"a-1": GOOD, "a-2": BAD, "a-3": None, "b-1": GOOD}, "-o", "json")
    report = json.loads(out)
    assert status == 0
    assert (report["resolved_ids"], report["unresolved_ids"]) == (["a-1"], ["a-2", "a-3"])
    assert (report["missing_ids"], report["unknown_ids"]) == (["a-4"], ["b-1"])
    assert report["instances"]["a-2"]["fail_to_pass_failed"] == ["t.py::fixed"]
    assert report["instances"]["a-3"]["unreadable_reason"] == "the folder has no test_output.txt"
    assert "b-1" in err


def test_the_table_says_what_failed(grade):
    _, out, _ = grade({"a-1": GOOD, "a-2": BAD})
    assert [" ".join(line.split()) for line in out.splitlines()[1:]] == [
        "a-1 resolved 1/1 1/1",
        "a-2 unresolved 0/1 1/1 first failure: t.py::fixed",
        "",
        "Resolved 1 of 2. The suite has 2 more, with no log.",
    ]


def test_older_rows_need_their_environments(grade):
    status, _, err = grade({"a-1": GOOD}, suite="older.jsonl")
    assert status == 2
    assert "(the older schema); pass --environments-from" in err
    status, out, _ = grade({}, "--environments-from", "suite.jsonl", "-o", "json", suite="older.jsonl")
    assert (status, json.loads(out)["resolved_ids"]) == (0, ["a-1"])


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ({}, "cannot read logs"),
        ({"b-1": GOOD}, "has logs for b-1, but for no problem of suite.jsonl"),
        ({"run/model/a-1": GOOD}, "logs/run/model\n"),
    ],
)
def test_a_folder_with_nothing_to_grade_exits_2(grade, logs, message):
    status, out, err = grade(logs)
    assert (status, out) == (2, "")
    assert message in err


def test_it_agrees_with_the_published_reports(grade, data):
    logs = data / "swe-bench/logs"
    _, out, _ = grade({}, "-o", "json", suite=data / "swe-bench/verified.jsonl", folder=logs)
    ours = json.loads(out)["instances"]
    assert len(ours) == len(list(logs.iterdir())) >= 75
    for id_, result in ours.items():
        report = json.loads((logs / id_ / "report.json").read_text())[id_]
        assert result["resolved"] == report["resolved"], id_
        for group in ("FAIL_TO_PASS", "PASS_TO_PASS"):
            published = report["tests_status"][group]
            assert result[f"{group.lower()}_passed"] == published["success"], id_
            assert result[f"{group.lower()}_failed"] == published["failure"], id_


def test_a_log_saved_as_utf16_is_read(grade):
    _, out, _ = grade({"a-1": GOOD.decode().encode("utf-16")}, "-o", "json")
    assert json.loads(out)["resolved_ids"] == ["a-1"]
