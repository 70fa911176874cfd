"""What one attempt scores."""

from typing import Protocol


class Counts(Protocol):
    @property
    def fail_to_pass_passed(self) -> int: ...
    @property
    def fail_to_pass_total(self) -> int: ...
    @property
    def pass_to_pass_passed(self) -> int: ...
    @property
    def pass_to_pass_total(self) -> int: ...


def swe_bench_score(outcome: str, tests: Counts | None, *, partial_credit: bool, patched: bool) -> float:
    """1 if resolved. With partial credit, a patch that broke nothing earns the share of tests that it fixed.

    Raises ValueError when the counts contradict themselves or the outcome.
    """
    if tests is None:
        if outcome == "resolved":
            raise ValueError("it is resolved, but has no test counts")
        return 0.0
    still_failing = tests.fail_to_pass_total - tests.fail_to_pass_passed
    broken = tests.pass_to_pass_total - tests.pass_to_pass_passed
    if still_failing < 0 or broken < 0:
        raise ValueError("more tests passed than there are")
    if outcome == "resolved":
        if still_failing or broken:
            raise ValueError(f"it is resolved, but {still_failing + broken} of its tests did not pass")
        return 1.0
    if outcome == "unresolved" and partial_credit and patched and not broken and tests.fail_to_pass_total:
        return tests.fail_to_pass_passed / tests.fail_to_pass_total
    return 0.0
