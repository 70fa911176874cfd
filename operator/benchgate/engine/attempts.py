"""Joins the settled solve and test steps of a finished run into its attempts."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchgate.engine.orders import seed_for
from benchgate.engine.plan import Plan, timestamp
from benchgate.engine.steps import Settled, Step
from benchgate.receipts.schema import Attempt, Hardware, ProblemResult
from benchgate.scoring.attempt import swe_bench_score
from benchgate.wire.folder import TamperedError


def problem_results(plan: Plan, entries: Iterable[Settled]) -> Iterator[ProblemResult]:
    # As text, which takes a fraction of the memory.
    stored: dict[Step, str] = {}
    for entry in entries:
        if entry.end.report.ending:
            stored.setdefault(entry.step, entry.model_dump_json())

    def finished(step: Step) -> Settled:
        return Settled.model_validate_json(stored[step])

    for index, problem in enumerate(plan.problems):
        try:
            attempts = [_attempt(plan, index, nonce, finished) for nonce in range(plan.description.reruns)]
        except KeyError:
            raise TamperedError(f"the journal no longer holds the result for {problem.id}") from None
        yield ProblemResult(problem.id, problem.input_sha, attempts)


def _attempt(plan: Plan, index: int, nonce: int, finished: Callable[[Step], Settled]) -> Attempt:
    problem = plan.problems[index]
    if problem.foregone:
        return Attempt(
            nonce=nonce, outcome=problem.foregone, score=0, finished_at=plan.description.started_at
        )
    if plan.artifact:
        solve = finished(Step.solve(index, nonce))
        steps = [solve] if solve.outcome else [solve, finished(solve.follow_up)]
    else:
        steps = [finished(Step.test(index, problem.patch_sha))]
    first, last = steps[0], steps[-1]
    assert last.outcome is not None
    patch_sha = first.end.report.outputs.get("patch", problem.patch_sha)
    partial_credit = plan.description.suite.partial_credit
    isolations = {step.end.report.isolation for step in steps} - {None}
    serve = plan.artifact.model.serve if plan.artifact else None
    return Attempt(
        nonce=nonce,
        outcome=last.outcome,
        score=swe_bench_score(
            last.outcome, last.tests, partial_credit=partial_credit, patched=bool(patch_sha)
        ),
        tests=last.tests,
        patch_sha=patch_sha,
        log_sha=last.end.report.outputs.get("log"),
        lost_tries=sum(step.try_number for step in steps),
        task_image=problem.image,
        task_image_digest=last.site.task_image_digest,
        isolation="not-enforced" if "not-enforced" in isolations else next(iter(isolations), None),
        runtime_class=plan.description.sandbox.get("runtimeClassName"),
        hardware=Hardware(
            cpu=last.end.report.cpu,
            instance_type=last.site.instance_type,
            gpu=first.site.gpu,
            gpu_count=serve.gpu_count if serve else None,
            serving_image_digest=first.site.serving_image_digest,
        ),
        finished_at=timestamp(max(step.end.at for step in steps)),
        **_model_measurements(plan, first),
    )


def _model_measurements(plan: Plan, solve: Settled) -> dict[str, Any]:
    report = solve.end.report
    if report.usage is None:
        return {}
    usage = report.usage
    return {
        **usage.model_dump(exclude={"calls"}),
        "model_calls": usage.calls,
        "cost": usage.cost(plan.rates),
        "sampler_seed": seed_for(plan, solve.step),
        "parallelism": solve.site.parallelism,
        "agent_exit": report.agent_exit,
        "transcript_sha": report.outputs.get("transcript"),
    }
