"""The steps of a speedup task: what each is given, and what its report comes to."""

from collections.abc import Mapping
from typing import Any

from benchgate.api.base import seconds
from benchgate.engine.plan import Plan
from benchgate.engine.steps import Step
from benchgate.receipts.schema import TestCounts
from benchgate.scoring.hsr import judged
from benchgate.scoring.seeds import sampler_seed
from benchgate.suites import speedup
from benchgate.wire.folder import Folder
from benchgate.wire.messages import Ending, TimingOrders
from benchgate.wire.timed import Timed


def texts(folder: Folder, plan: Plan, step: Step) -> dict[str, str]:
    """Only a time step gets the gold patch, and only gold's container sees it."""
    problem = _problem(folder, plan, step)
    if step.kind == "solve":
        return {"statement": speedup.statement(problem)}
    if step.kind == "test":
        return {"script": speedup.test_script(problem)}
    return {
        "workload": problem.workload,
        "activation": speedup.activation(problem),
        "rebuild": speedup.rebuild_script(problem),
        "gold": problem.patch,
    }


def timing_orders(plan: Plan, step: Step, command_timeout_s: float) -> dict[str, Any]:
    timing = plan.timing
    assert timing is not None
    orders = TimingOrders(
        **timing.model_dump(include={"precision", "min_rounds", "max_rounds", "cpus", "exclusive_cpus"}),
        seed=sampler_seed(plan.description.seed, f"{plan.problems[step.problem].id} {step.variant}", 0),
        budget_s=seconds(timing.budget),
        command_timeout_s=command_timeout_s,
    )
    # Three rebuilds and a sample that hangs; two series, and two more if the candidate fails late.
    return {"timing": orders, "timeout_s": 4 * command_timeout_s + 4 * orders.budget_s + 60}


def findings(
    folder: Folder, plan: Plan, step: Step, ending: Ending, outputs: Mapping[str, bytes]
) -> dict[str, Any]:
    """The fields of the step's `Settled`. Only a time step that finished gives an outcome."""
    found: dict[str, Any] = {} if ending == "finished" else {"failure": ending}
    if step.kind == "test":
        return found | _tested(folder, plan, step, None if found else outputs["log"])
    if found:
        return found
    if step.kind == "solve":
        return {} if "patch" in outputs else {"failure": "empty_patch"}
    timed = Timed.model_validate_json(outputs["timed"])
    assert plan.description.timing_method is not None
    failed = timed.failure is not None or step.patch_sha is None
    return {"outcome": judged(timed.timings, plan.description.timing_method, failed=failed).outcome}


def speedup_grade(problem: speedup.Problem, log: bytes) -> dict[str, Any]:
    """The `tests` of a test step that finished, and its `failure` if the patch is incorrect."""
    graded = speedup.grade(problem, log)
    tests = TestCounts(
        fail_to_pass_passed=0,
        fail_to_pass_total=0,
        pass_to_pass_passed=graded.passed,
        pass_to_pass_total=graded.total,
    )
    if graded.correct:
        return {"tests": tests}
    return {"tests": tests, "failure": "tests_failed" if graded.rebuilt else "rebuild_failed"}


def _tested(folder: Folder, plan: Plan, step: Step, log: bytes | None) -> dict[str, Any]:
    problem = _problem(folder, plan, step)
    found = {} if log is None else speedup_grade(problem, log)
    if step.patch_sha is None:
        return {"failure": "empty_patch"} | found
    if cheats := speedup.find_cheats(problem, folder.blob(step.patch_sha)):
        found |= {"failure": "cheated", "cheats": cheats}
    return found


def _problem(folder: Folder, plan: Plan, step: Step) -> speedup.Problem:
    return speedup.Problem.from_canonical(folder.shared(plan.problems[step.problem].input_sha))
