"""Stand-ins for official SWE-bench images: a released sdist, laid out as the row's script expects.

The instances are those of swe-bench/runnable.json in the test data. A stand-in's tree is a release, not
the row's base commit, so it is a fixture and never the source of a published score.
"""

import json
import re
from pathlib import Path
from typing import Any

QUICK = ["django__django-11099", "django__django-12325", "pytest-dev__pytest-7432"]
IMAGE_TEMPLATE = "localhost/standin/{instance_id}:dev"

# The official test commands that an sdist cannot run: tox needs a tox.ini that the official images edit,
# and SymPy's sdist leaves out bin/test.
_UNRUNNABLE = re.compile(r"(?<=^: '>>>>> Start Test Output'\n)(tox |.*\bbin/test ).*", re.MULTILINE)


def runnable(data: Path) -> dict[str, dict[str, Any]]:
    """What each instance runs on, and its recorded verdicts, by id."""
    entries = json.loads((data / "swe-bench/runnable.json").read_bytes())
    return {entry["instance_id"]: entry for entry in entries}


def rows(data: Path, ids: list[str]) -> list[dict[str, Any]]:
    """The official rows, in the order of `ids`. Only a test command that cannot run is replaced."""
    entries = runnable(data)
    if unknown := [name for name in ids if name not in entries]:
        raise ValueError(f"no stand-in for {', '.join(unknown)}: choose from {', '.join(entries)}")
    with (data / "swe-bench/verified.jsonl").open("rb") as lines:
        official = {row["instance_id"]: row for row in map(json.loads, lines)}
    return [_adapted(official[name], entries[name]["test_cmd"]) for name in ids]


def _adapted(row: dict[str, Any], command: str) -> dict[str, Any]:
    return {**row, "eval_script": _UNRUNNABLE.sub(lambda _: command, row["eval_script"])}
