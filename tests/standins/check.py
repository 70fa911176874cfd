"""Checks a stand-in against the official grader, with no benchgate code involved."""

import json
from typing import Any

from swebench.harness.grading import test_passed
from swebench.harness.log_parsers import python as parsers

from hack.cache import BuildError
from hack.imaging.buildah import Image, run_in

# What the runner does before any task: pip goes offline, and history is cut.
PRELUDE = """\
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0
cd /testbed
git reflog expire --expire=now --all
git prune --expire=now
"""


def check(image: Image, row: dict[str, Any]) -> None:
    """The gold patch must resolve the instance, and no patch must not."""
    gold = (
        f"git apply - <<'EOF_GOLD' || patch --batch --fuzz=5 -p1 <<'EOF_GOLD'\n{2 * _document(row['patch'])}"
    )
    for patch, expected in ((gold, True), ("", False)):
        log = run_in(image, f"{PRELUDE}{patch}{row['eval_script']}")
        if _resolved(row, log) != expected:
            problem = "is not resolved by its gold patch" if expected else "is resolved without a patch"
            raise BuildError(f"{log[-4000:]}\n{row['instance_id']} {problem}")


def _document(patch: str) -> str:
    return f"{patch}\nEOF_GOLD\n"


def _resolved(row: dict[str, Any], log: str) -> bool:
    statuses = getattr(parsers, row["log_parser"])(log.partition(">>>>> Start Test Output")[2], None)
    kept = [test for test in json.loads(row["PASS_TO_PASS"]) if statuses.get(test) != "SKIPPED"]
    return all(test_passed(test, statuses) for test in [*json.loads(row["FAIL_TO_PASS"]), *kept])
