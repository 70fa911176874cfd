"""A normalised row, and the script that tests it."""

from typing import Literal, Self

import rfc8785
from pydantic import BaseModel, ConfigDict

START_MARKER = ">>>>> Start Test Output"
END_MARKER = ">>>>> End Test Output"
EXIT_MARKER = ">>>>> Test Exit Code"

_PREAMBLE = ("#!/bin/bash", "set -uxo pipefail")
_EXIT_VARIABLE = "SWEBENCH_TEST_EXIT_CODE"


class Problem(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    patch: str
    """The gold patch."""
    test_patch: str
    eval_script: str
    log_parser: str
    eval_type: Literal["pass_and_fail", "fail_only"] = "pass_and_fail"
    image: str
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    version: str | None = None
    """Of the repository. Some parsers depend on it."""
    difficulty: str | None = None

    def canonical(self) -> bytes:
        """RFC 8785. Unset fields are left out, so that a new optional field changes no existing hash."""
        return rfc8785.dumps(self.model_dump(mode="json", exclude_none=True))

    @classmethod
    def from_canonical(cls, data: bytes) -> Self:
        return cls.model_validate_json(data)


def script(problem: Problem) -> str:
    """The text that the official harness runs as /eval.sh."""
    lines = list(_PREAMBLE)
    recorded = False
    for line in problem.eval_script.strip().split("\n"):
        if END_MARKER in line and not recorded:
            # The script's own status is that of its clean-up, so the tests' status goes into the log.
            lines += [f"{_EXIT_VARIABLE}=$?", line, f'echo "{EXIT_MARKER}: ${_EXIT_VARIABLE}"']
            recorded = True
        elif line not in _PREAMBLE:
            lines.append(line)
    return "\n".join(lines) + "\n"
