"""Decides how a try ended: by the pod's own report if there is one, and by the operator's otherwise."""

from collections.abc import Mapping
from typing import Any

from benchgate.compliance.cve import read_scan
from benchgate.compliance.inspection import Material, inspect
from benchgate.engine import batches, speedups
from benchgate.engine.checking import Checking
from benchgate.engine.plan import ROLES, Plan
from benchgate.engine.steps import Settled, Site, Step
from benchgate.errors import InputError
from benchgate.receipts.schema import TestCounts
from benchgate.scoring.integrity import Integrity
from benchgate.suites import Problem, grade, signs
from benchgate.wire.folder import End, Folder, calls_prefix, end_key
from benchgate.wire.messages import Call, Ending, Fault, Report, StepKind, Usage, transcript


def reported_end(folder: Folder, step: Step, try_number: int) -> End | None:
    return folder.read(end_key(step.key, try_number), End)


def impose_end(folder: Folder, step: Step, try_number: int, end: End) -> End:
    """Ends a try from outside. If its pod has reported meanwhile, that report stands."""
    if step.kind in ROLES:
        calls = [folder.require(key, Call) for key in sorted(folder.keys(calls_prefix(step.key, try_number)))]
        salvage = {"usage": Usage.of(calls), "outputs": {"transcript": folder.put_blob(transcript(calls))}}
        end = end.model_copy(update={"report": end.report.model_copy(update=salvage)})
    return folder.write(end_key(step.key, try_number), end)


def settle(
    folder: Folder,
    plan: Plan,
    step: Step,
    try_number: int,
    end: End,
    site: Site,
    *,
    reviewed: Mapping[int, str],
    max_database_age_s: float,
) -> Settled:
    report, found = end.report, {}
    if report.ending not in (None, "finished") and step == Step.time(step.problem, None):
        message = f"base and gold alone ended as {report.ending}; they need higher sandbox limits"
        end = _lost(end, Fault(severity="counted", reason="WorkloadBroken", message=message))
    elif report.ending and step.stage:
        found = Checking(folder, plan, step, reviewed).go_on(report.ending, _outputs(folder, report))
    elif report.ending and step.runs_foreign_code:
        found = _patch_findings(folder, plan, step, report)
    elif report.ending == "finished" and step.kind == "scan":
        try:
            found = {"scan_sha": _merge_scan(folder, plan, end, max_database_age_s)}
        except InputError as error:
            end = _lost(end, Fault(severity="fatal", reason="ScanUnusable", message=str(error)[:1000]))
    elif report.ending == "finished":
        found = batches.findings(folder, plan, step, reviewed, report.outputs["transcript"])
    elif report.ending:
        # With no code under test in the pod, there is nobody to charge.
        message = f"its runner was stopped: {report.ending}"
        end = _lost(end, Fault(severity="counted", reason="RunnerFailed", message=message))
    return Settled(step=step, try_number=try_number, end=end, site=site, **found)


def _lost(end: End, fault: Fault) -> End:
    return end.model_copy(update={"report": end.report.model_copy(update={"ending": None, "fault": fault})})


def _outputs(folder: Folder, report: Report) -> dict[str, bytes]:
    """Reading a blob checks it against its hash, which a receipt is about to cite."""
    return {name: folder.blob(digest) for name, digest in report.outputs.items()}


def _merge_scan(folder: Folder, plan: Plan, end: End, max_database_age_s: float) -> str:
    assert plan.description.audit is not None
    targets = plan.description.audit.targets
    scan = read_scan(_outputs(folder, end.report), targets, now=end.at, max_database_age_s=max_database_age_s)
    return folder.put_blob(scan.model_dump_json().encode())


def _patch_findings(folder: Folder, plan: Plan, step: Step, report: Report) -> dict[str, Any]:
    outputs = _outputs(folder, report)
    assert report.ending is not None
    if plan.timing:
        found = speedups.findings(folder, plan, step, report.ending, outputs)
    else:
        found = _swe_bench_findings(folder, plan, step, report.ending, outputs)
    if step.kind == "test":
        checking = Checking(folder, plan, step, {})
        found = checking.begin(report.ending, report.agent_exit, outputs, found) | {"is_checked": True}
    elif named := signs.of_step(report.ending, report.agent_exit, outputs):
        found["integrity"] = Integrity().naming(named)
    materials = [material(step.kind, outputs)]
    (found["violations"],) = inspect(plan.packs, materials, plan.description.compliance.canary)
    if step.kind == "solve" and report.ending == "finished" and "patch" in outputs:
        patch = {plan.position(step.problem, int(step.variant)): report.outputs["patch"]}
        found["review_bytes"] = batches.review_bytes(folder, plan, patch)
    return found


def _swe_bench_findings(
    folder: Folder, plan: Plan, step: Step, ending: Ending, outputs: Mapping[str, bytes]
) -> dict[str, Any]:
    if ending != "finished":
        return {"outcome": ending}
    if step.kind == "solve":
        return {} if "patch" in outputs else {"outcome": "empty_patch"}
    row = folder.shared(plan.problems[step.problem].input_sha)
    return swe_bench_grade(Problem.from_canonical(row), outputs["log"])


def material(kind: StepKind, outputs: Mapping[str, bytes]) -> Material:
    """What the packs read of a step that ran foreign code."""
    if kind == "solve":
        return Material(patch=outputs.get("patch", b""), transcript=outputs.get("transcript"))
    return Material(log=outputs.get("log") if kind == "test" else None)


def swe_bench_grade(problem: Problem, log: bytes) -> dict[str, Any]:
    """The `outcome` and `tests` of a test step that finished."""
    graded = grade(problem, log)
    tests = TestCounts(
        fail_to_pass_passed=len(graded.fail_to_pass_passed),
        fail_to_pass_total=len(problem.fail_to_pass),
        pass_to_pass_passed=len(graded.pass_to_pass_passed),
        pass_to_pass_total=len(problem.pass_to_pass),
    )
    # The official rules let a test with a garbled status count as neither passed nor failed.
    all_passed = (tests.fail_to_pass_passed, tests.pass_to_pass_passed) == (
        tests.fail_to_pass_total,
        tests.pass_to_pass_total,
    )
    return {"outcome": "resolved" if graded.resolved and all_passed else "unresolved", "tests": tests}
