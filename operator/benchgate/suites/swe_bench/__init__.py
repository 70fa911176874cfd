"""The `swe-bench` suite type: fix an issue so that its hidden tests pass."""

from benchgate.suites.swe_bench.grading import Grade, grade
from benchgate.suites.swe_bench.loading import DEFAULT_ENVIRONMENTS, IncompleteError, build, doubts
from benchgate.suites.swe_bench.problem import Problem, script

__all__ = [
    "DEFAULT_ENVIRONMENTS",
    "Grade",
    "IncompleteError",
    "Problem",
    "build",
    "doubts",
    "grade",
    "script",
]
