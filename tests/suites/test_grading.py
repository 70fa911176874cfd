import subprocess
import time

import pytest

from benchgate.receipts.schema import TestCounts
from benchgate.scoring.attempt import swe_bench_score
from benchgate.suites import grade, script
from tests.suites.builders import END, START, log, problem

PASSING = ("PASSED t.py::fixed", "PASSED t.py::kept")


def score(result, partial_credit):
    tests = TestCounts(
        fail_to_pass_passed=len(result.fail_to_pass_passed),
        fail_to_pass_total=len(result.fail_to_pass_passed + result.fail_to_pass_failed),
        pass_to_pass_passed=len(result.pass_to_pass_passed),
        pass_to_pass_total=len(result.pass_to_pass_passed + result.pass_to_pass_failed),
    )
    outcome = "resolved" if result.resolved else "unresolved"
    return swe_bench_score(outcome, tests, partial_credit=partial_credit, patched=True)


@pytest.mark.parametrize(
    ("fixed", "kept", "resolved"),
    [
        ("PASSED", "PASSED", True),
        ("XFAIL", "SKIPPED", True),
        ("SKIPPED", "PASSED", False),
        ("absent", "PASSED", False),
        ("PASSED", "absent", False),
        ("PASSED", "ERROR", False),
    ],
)
def test_which_statuses_resolve(fixed, kept, resolved):
    result = grade(problem(), log(f"{fixed} t.py::fixed", f"{kept} t.py::kept"))
    assert (result.readable, result.resolved, score(result, False)) == (True, resolved, float(resolved))


def test_partial_credit_needs_every_kept_test():
    task = problem(FAIL_TO_PASS=["a", "b", "c", "d"], PASS_TO_PASS=["kept"])
    result = grade(task, log("PASSED a", "FAILED b - boom", "PASSED kept"))
    assert (result.fail_to_pass_passed, result.fail_to_pass_failed) == (("a",), ("b", "c", "d"))
    assert (score(result, True), score(result, False)) == (0.25, 0)
    assert score(grade(task, log("PASSED a", "FAILED kept")), True) == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (log(*PASSING).replace(END.encode(), b""), f"has no `{END}`"),
        (log(*PASSING, ">>>>> Tests Timed Out"), "Timed Out"),
        (log("ImportError"), "finds no test result"),
        (log(*PASSING, status=1), "shows no failing test"),
        (log(*PASSING, status="9" * 5000), "shows no failing test"),
    ],
    ids=["cut off", "timed out", "no results", "forged", "endless status"],
)
def test_an_unreadable_log_scores_nothing_and_says_why(content, reason):
    result = grade(problem(), content)
    assert (result.readable, result.resolved, score(result, True)) == (False, False, 0)
    assert reason in result.unreadable_reason
    assert (result.fail_to_pass_failed, result.pass_to_pass_failed) == (("t.py::fixed",), ("t.py::kept",))


def test_carriage_returns_and_bad_bytes_do_not_hide_results():
    assert grade(problem(), b"\xff" + log("50%\r" + PASSING[0] + "\r", PASSING[1])).resolved


def test_a_cut_off_name_counts_when_its_matches_agree():
    task = problem(FAIL_TO_PASS=["t[log("], PASS_TO_PASS=[])
    assert grade(task, log("PASSED t[log(a)]", "XFAIL t[log(b)]", "FAILED t[m]")).resolved
    assert not grade(task, log("PASSED t[log(a)]", "FAILED t[log(b)]")).resolved


def test_a_django_log_survives_a_bare_error_line():
    task = problem(log_parser="parse_log_django", FAIL_TO_PASS=["test_a (m.C)"], PASS_TO_PASS=[])
    assert grade(task, log("ERROR:root:oops", "test_a (m.C) ... ok")).resolved


@pytest.mark.parametrize(("command", "resolved"), [("true", True), ("(exit 3)", False)])
def test_the_script_records_the_status_of_the_tests(command, resolved):
    body = f": '{START}'\nprintf '%s\\n' '{PASSING[0]}' '{PASSING[1]}'; {command}\n: '{END}'\ntrue\n"
    task = problem(eval_script=body)
    run = subprocess.run(
        ["bash", "-c", script(task)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
    )
    assert grade(task, run.stdout).resolved is resolved


def hostile_logs(size):
    """Each costs a backtracking or rescanning parser the square of its size."""

    def fill(unit, share=1):
        return unit * (size // share // len(unit))

    return [
        ("pytest", fill("1")),
        ("pytest", "1" + fill("0")),
        ("pytest", "Test Suites: " + fill("1 a, ")),
        ("pytest", "".join(f"PASSED t[{n}]\n" for n in range(size // 18))),
        ("pytest_options", "PASSED " + fill("[")),
        ("pytest_v2", "[" + fill("1") + " PASSED"),
        ("pytest_v2", "PASSED " + fill("ab\xa0  ")),
        ("django", fill(" \n")),
        ("seaborn", fill(" PASSED ")),
        ("sympy", fill("_")),
        ("sympy", fill(" a")),
        ("sympy", " " + fill(".py:")),
        ("django", fill("a ... Testing against Django installed in \n")),
        ("django", fill(" ... Internal Server Error: /")),
        ("django", fill("x", 2) + " ... ok\n" + fill("ok\n", 2)),
    ]


@pytest.mark.parametrize(("parser", "text"), hostile_logs(2**18), ids=lambda value: value[:16])
def test_a_hostile_log_is_graded_quickly(parser, text):
    task = problem(log_parser=f"parse_log_{parser}", PASS_TO_PASS=[f"t[{n}x" for n in range(2000)])
    started = time.process_time()
    assert not grade(task, log(text)).resolved
    assert time.process_time() - started < 1
