"""Decides how a try ended: by the pod's own report if there is one, and by the operator's otherwise."""

from benchgate.engine.plan import Plan
from benchgate.engine.steps import Settled, Site, Step
from benchgate.receipts.schema import Outcome, TestCounts
from benchgate.suites import Problem, grade
from benchgate.wire.folder import End, Folder, calls_prefix, end_key
from benchgate.wire.messages import Call, Report, Usage, transcript


def reported_end(folder: Folder, step: Step, try_number: int) -> End | None:
    return folder.read(end_key(step.key, try_number), End)


def impose_end(folder: Folder, step: Step, try_number: int, end: End) -> End:
    """Ends a try from outside. If its pod has reported meanwhile, that report stands."""
    if step.kind == "solve":
        calls = [folder.require(key, Call) for key in sorted(folder.keys(calls_prefix(step.key, try_number)))]
        salvage = {"usage": Usage.of(calls), "outputs": {"transcript": folder.put_blob(transcript(calls))}}
        end = end.model_copy(update={"report": end.report.model_copy(update=salvage)})
    return folder.write(end_key(step.key, try_number), end)


def settle(folder: Folder, plan: Plan, step: Step, try_number: int, end: End, site: Site) -> Settled:
    outcome, tests = _judge(folder, plan, step, end.report)
    return Settled(step=step, try_number=try_number, end=end, site=site, outcome=outcome, tests=tests)


def _judge(
    folder: Folder, plan: Plan, step: Step, report: Report
) -> tuple[Outcome | None, TestCounts | None]:
    if report.ending is None:
        return None, None
    # Reading a blob checks it against its hash, which a receipt is about to cite.
    outputs = {name: folder.blob(digest) for name, digest in report.outputs.items()}
    if report.ending != "finished":
        return report.ending, None
    if step.kind == "solve":
        return None if "patch" in outputs else "empty_patch", None
    problem = Problem.from_canonical(folder.blob(plan.problems[step.problem].input_sha))
    graded = grade(problem, outputs["log"])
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
    return "resolved" if graded.resolved and all_passed else "unresolved", tests
