"""Turns a run's inputs into its stored plan."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchgate import __version__
from benchgate.api.cid import content_id
from benchgate.compliance.packs import needs_canary
from benchgate.digest import sha256
from benchgate.engine.inputs import Inputs, compile_key, will_scan
from benchgate.engine.plan import PLAN_KEY, Plan, PlannedProblem, timestamp
from benchgate.engine.rows import pack
from benchgate.receipts.schema import (
    AuditDescription,
    BaselineDescription,
    ComplianceDescription,
    RunDescription,
    RunRef,
    SuiteDescription,
)
from benchgate.scoring.timing import Method
from benchgate.suites import Problem, speedup
from benchgate.suites.prompts import Item
from benchgate.wire.folder import Folder

# They say what to do with the Artifact, and nothing of what it is.
_NOT_FROZEN = ("compile", "cveAudit", "retry", "runHistoryLimit", "expose", "schedule", "timeZone")


def freeze(
    folder: Folder,
    run: RunRef,
    inputs: Inputs,
    now: float,
    baseline_for: Callable[[list[PlannedProblem]], BaselineDescription | None] = lambda _: None,
) -> Plan:
    """Stores the rows, and then the plan. An earlier plan wins."""
    description = _describe(folder, run, inputs, now)
    rows = inputs.suite.problems
    pack_sha = pack(folder, rows)

    def planned(index: int) -> PlannedProblem:
        row = rows[index]
        input_sha = (sha256 if pack_sha else folder.put_shared)(row.canonical())
        return _plan_problem(folder, inputs, row, input_sha)

    with ThreadPoolExecutor(8) as pool:
        # By number, since `map` would make all of a large suite's problems at once.
        problems = list(pool.map(planned, range(len(rows))))
    description = description.model_copy(update={"baseline": baseline_for(problems)})
    return folder.write(PLAN_KEY, Plan(description=description, problems=problems, pack_sha=pack_sha))


def _plan_problem(
    folder: Folder, inputs: Inputs, problem: Problem | speedup.Problem | Item, input_sha: str
) -> PlannedProblem:
    if isinstance(problem, Item):
        return PlannedProblem(id=problem.instance_id, input_sha=input_sha, image="")
    planned = PlannedProblem(id=problem.instance_id, input_sha=input_sha, image=inputs.image_of(problem))
    if isinstance(problem, speedup.Problem):
        planned = planned.model_copy(update=problem.model_dump(include={"published_speedup", "difficulty"}))
    if inputs.predictions:
        patch = inputs.predictions.patches.get(problem.instance_id)
    elif inputs.spec.control == "gold":
        patch = problem.patch
    else:
        # The empty control does run the tests: it exists to show that they fail without a fix.
        return planned
    if patch is None or not patch.strip():
        return planned.model_copy(update={"foregone": "no_prediction" if patch is None else "empty_patch"})
    return planned.model_copy(update={"patch_sha": folder.put_blob(patch.encode(errors="replace"))})


def _describe(folder: Folder, run: RunRef, inputs: Inputs, now: float) -> RunDescription:
    spec, suite, artifact = inputs.spec, inputs.suite, inputs.artifact
    frozen = (
        {key: value for key, value in artifact.document().items() if key not in _NOT_FROZEN}
        if artifact
        else {}
    )
    verifier, timing = artifact.verifier if artifact else None, inputs.timing
    return RunDescription(
        run=run,
        benchmark=spec.suite.type,
        subject=spec.control or ("artifact" if artifact else "predictions"),
        artifact_cid=content_id(artifact) if artifact else None,
        artifact={"name": spec.artifact_ref.name, "spec": frozen} if spec.artifact_ref else None,
        predictions=inputs.predictions.description if inputs.predictions else None,
        suite=SuiteDescription(
            digest=suite.digest,
            origin=suite.origin,
            source_sha256=suite.source_sha256,
            environments_origin=suite.environments_origin,
            problems=len(suite.problems),
            source_problems=len(suite.all_ids),
            partial_credit=spec.suite.partial_credit,
            sample=spec.suite.sample,
            excluded=suite.excluded,
            task=suite.task.model_dump(mode="json") if suite.task else None,
            judge=spec.suite.judge.document() if spec.suite.judge else None,
        ),
        seed=spec.seed,
        reruns=spec.reruns,
        latency_budget_ms=inputs.latency_budget_ms,
        verifier_sample_rate=verifier.sample_rate if verifier else None,
        compliance=ComplianceDescription(
            packs=[each.document() for each in inputs.packs],
            canary=secrets.token_hex(20) if needs_canary(inputs.packs) else None,
        ),
        audit=_audit(folder, inputs),
        compile_key=compile_key(inputs),
        batch=spec.batch.document() if suite.task or verifier else None,
        timing=timing.document() if timing else None,
        timing_method=Method(precision=timing.precision, bootstrap_seed=spec.seed) if timing else None,
        gate=spec.gate,
        fail_fast=spec.fail_fast,
        sandbox=spec.sandbox.document(),
        runner_image=inputs.runner_image,
        benchgate_version=__version__,
        started_at=timestamp(now),
        finished_at=timestamp(now),
    )


def _audit(folder: Folder, inputs: Inputs) -> AuditDescription | None:
    artifact = inputs.artifact
    if artifact is None or not inputs.spec.cve_audit:
        return None
    targets = []
    if will_scan(inputs.spec, artifact):
        if serve := artifact.model.serve:
            targets.append({"role": "serving", "name": str(serve.image)})
        if inputs.runner_has_image:
            targets.append({"role": "agent", "name": inputs.runner_image})
        if artifact.agent.image:
            targets.append({"role": "agent", "name": artifact.agent.image})
        targets += [
            {"role": "sbom", "name": sbom.origin, "sha256": folder.put_blob(sbom.files[0].data)}
            for sbom in inputs.sboms
        ]
    waivers = [waiver.document() for waiver in artifact.cve_audit.waivers or []]
    return AuditDescription(policy=artifact.cve_audit.policy, waivers=waivers, targets=targets)
