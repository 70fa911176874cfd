"""The `swebench` package is the oracle. BENCHGATE_FUZZ_LOGS sets how many logs are generated."""

import json
import os
import random
import re

import pytest

from benchgate.errors import InputError
from benchgate.files import Fetched
from benchgate.suites import grade, read_suite, script
from benchgate.suites.swe_bench.parsers import BUILT_IN
from tests.suites.builders import END, START, log, problem, row

pytestmark = pytest.mark.slow

LOGS = int(os.environ.get("BENCHGATE_FUZZ_LOGS", "200"))
DISTINCT = ["pytest", "pytest_options", "pytest_v2", "matplotlib", "seaborn", "sympy", "django"]

NAMES = [
    "t.py::a",
    "test_b",
    "test_c (m.C)",
    "t[/x/y]",
    "t[//x]",
    "t[/*/z]q",
    "t[a b]",
    "t[a",
    "t[ab]",
    "t[ac]",
]
STATUSES = ["PASSED", "PASSED", "FAILED", "SKIPPED", "ERROR", "XFAIL", "XPASS", "ERROR:", "FAIL:", "PASSED:"]
ENDINGS = ["ok", "OK", " OK", "FAIL", "ERROR", "skipped 'why'", "E", "F", "", "okay"]
MESSAGES = [
    "Testing against Django installed in ",
    "Testing against Django installed in /x\n(0 silenced).\nok",
    " silenced).\nok",
    "Internal Server Error: /",
    "Internal Server Error: /\nok",
    "Internal Server Error: /a/\nok",
    "System check identified no issues (0 silenced)\nok",
]
NOISE = [
    *("", " ", " ", "\t", "\n", "\r", "\x0c", "\x1c", "\x85", "\xa0", "\u2028", "\x00", "é", "/", "[", "]"),
    *(
        " - ",
        " ... ",
        "...",
        " ...",
        "\n... ",
        "ok",
        "\nok",
        "___",
        ".py:",
        "[3]",
        "[100%]",
        "\x1b[32m",
        "[٣m",
    ),
    *("t[MouseButton.LEFT]", "MouseButton.RIGHT", "--version is equivalent to version"),
    "Applying sites.0002_alter_domain_unique...test_no_migrations",
]
PROOFS = [
    *("Executed N of 3", "TOTAL: N SUCCESS", "N passing", "Tests:  N", "Test Suites: 1 failed, N total"),
    *("# tests N", "N spec, 0 failures", "N specs, 1 failure", "'case': ok", "'case': okN"),
]


def generated_line(rng):
    name, status, ending = rng.choice(NAMES), rng.choice(STATUSES), rng.choice(ENDINGS)
    parts = rng.choice(
        [
            [status, " ", name],
            [status, " ", name, " - ", "boom"],
            [name, " ", status],
            [name, " ", status, " ", "[ 50%]"],
            [name, " ... ", ending],
            [name, " ... ", rng.choice(MESSAGES)],
            [name, " ", ending],
            ["___", " ", "a/b.py:", name, " ", "___"],
            [ending],
            rng.choices(NOISE + MESSAGES + STATUSES, k=4),
        ]
    )
    for _ in range(rng.choice([0, 0, 1, 3])):
        parts.insert(rng.randint(0, len(parts)), rng.choice(NOISE))
    return "".join(parts)


def generated_log(rng):
    lines = [generated_line(rng) for _ in range(rng.choice([0, 2, 10, 30]))]
    if rng.random() < 0.25:
        lines[:0] = [line for name in NAMES for line in (f"PASSED {name}", f"{name} ... ok")]
    lines.append(rng.choice(PROOFS).replace("N", rng.choice(["0", "00", "7", "010", "1٣"])))
    for extra, chance in (
        (START, 0.95),
        (END, 0.95),
        (START, 0.1),
        (END, 0.1),
        (">>>>> Reset Failed", 0.02),
        (f">>>>> Test Exit Code: {rng.choice(['0', '00', '1', '-9', 'x'])}", 0.6),
    ):
        if rng.random() < chance:
            lines.insert(rng.choice([0 if extra == START else len(lines), rng.randint(0, len(lines))]), extra)
    return "\n".join(lines)


@pytest.fixture(scope="module")
def parsers():
    return pytest.importorskip("swebench.harness.log_parsers").PARSER_REGISTRY


@pytest.fixture(scope="module")
def make_spec():
    return pytest.importorskip("swebench.harness.utils").make_test_spec


def test_each_name_means_the_same_parser(parsers):
    python = {name for name, parser in parsers.items() if parser.__module__.endswith(".python")}
    assert set(BUILT_IN) == python
    for name, parser in BUILT_IN.items():
        assert parser is BUILT_IN[parsers[name].__name__]
    assert {parsers[name].__name__ for name in python} == {f"parse_log_{name}" for name in DISTINCT}


@pytest.mark.parametrize("name", DISTINCT)
def test_a_parser_agrees_on_generated_logs(name, parsers):
    rng, results = random.Random(name), 0
    for _ in range(LOGS):
        text = generated_log(rng)
        ours = BUILT_IN[f"parse_log_{name}"](text)
        try:
            official = parsers[f"parse_log_{name}"](text, None)
        except IndexError:
            assert re.search(r"^\s*(ERROR|FAIL):\S*\s*$", text, re.MULTILINE)
            continue
        # In order, since the first match of a cut-off name decides.
        assert list(ours.items()) == list(official.items()), text
        results += len(official)
    assert results > LOGS / 2


@pytest.mark.parametrize("name", DISTINCT)
def test_a_parser_agrees_on_every_real_log(name, parsers, data):
    paths = sorted(data.glob("swe-bench/logs/*/test_output.txt"))
    assert len(paths) >= 75
    for path in paths:
        text = path.read_text(errors="replace")
        assert BUILT_IN[f"parse_log_{name}"](text) == parsers[f"parse_log_{name}"](text, None), path


def test_grades_agree_on_generated_logs(make_spec, tmp_path):
    from swebench.harness.grading import get_eval_report

    rng, seen, path = random.Random(1), set(), tmp_path / "log"
    # Enough to meet each kind of verdict under both kinds of evaluation.
    for _ in range(max(LOGS, 500)):
        record = row(
            log_parser=f"parse_log_{rng.choice(DISTINCT)}",
            eval_type=rng.choice(["pass_and_fail", "pass_and_fail", "fail_only"]),
            FAIL_TO_PASS=rng.sample(NAMES, rng.randint(1, 2)),
            PASS_TO_PASS=rng.sample([*NAMES, "t["], rng.randint(0, 3)),
        )
        content = generated_log(rng).encode()
        path.write_bytes(content)
        try:
            report = get_eval_report(make_spec(record), {"instance_id": "x", "model_patch": "x"}, path, True)[
                "x"
            ]
        except IndexError:
            continue
        ours = grade(problem(**record), content)
        assert (ours.readable, ours.resolved) == (report["patch_successfully_applied"], report["resolved"]), (
            content
        )
        if ours.readable:
            fixed, kept = report["tests_status"]["FAIL_TO_PASS"], report["tests_status"]["PASS_TO_PASS"]
            assert fixed == {"success": [*ours.fail_to_pass_passed], "failure": [*ours.fail_to_pass_failed]}
            assert kept == {"success": [*ours.pass_to_pass_passed], "failure": [*ours.pass_to_pass_failed]}
        seen.add((record["eval_type"], ours.readable, ours.resolved))
    assert len(seen) == 6


def test_scripts_equal_the_harness_for_all_of_verified(make_spec, data):
    file = Fetched.from_path(data / "swe-bench/verified.jsonl")
    rows = map(json.loads, file.files[0].data.splitlines())
    official = {record["instance_id"]: make_spec(record).eval_script for record in rows}
    assert len(official) == 500
    assert {p.instance_id: script(p) for p in read_suite(file).problems} == official


@pytest.mark.parametrize("body", ["\n  pytest\n\n", f"#!/bin/sh\na\n: '{END}'\n#!/bin/bash\n: '{END}'"])
def test_scripts_of_other_shapes_equal_the_harness(body, make_spec):
    record = row(eval_script=body, eval_type="pass_and_fail")
    assert script(problem(**record)) == make_spec(record).eval_script


@pytest.mark.usefixtures("parsers")
def test_other_parsers_come_from_the_package():
    task = problem(log_parser="parse_log_gotest", FAIL_TO_PASS=["TestA"], PASS_TO_PASS=[])
    assert grade(task, log("--- PASS: TestA (0.00s)")).resolved
    assert not grade(task, log("--- FAIL: TestA (0.00s)")).resolved
    # This one raises for an id that it does not know.
    assert "parse_log_jekyll failed" in grade(problem(log_parser="parse_log_jekyll"), log()).unreadable_reason
    with pytest.raises(InputError, match="there is no `log_parser` 'parse_log_typo'"):
        problem(log_parser="parse_log_typo")
