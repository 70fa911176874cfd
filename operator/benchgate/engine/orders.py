"""What one step is told, and all that it may read. The model under test never gets a reference or a test."""

import json
from collections.abc import Mapping
from typing import Any

from benchgate.api.base import seconds
from benchgate.engine import batches, speedups
from benchgate.engine.checking import Checking
from benchgate.engine.plan import ROLES, Plan, Role
from benchgate.engine.steps import Step
from benchgate.errors import InputError
from benchgate.suites import Problem, script
from benchgate.wire.folder import Folder
from benchgate.wire.messages import MAX_BODY_BYTES, AgentOrders, BatchOrders, Ending, Orders, StepKind

# A judge that cannot read an answer says nothing about it. A verifier that cannot has not agreed.
_UNBEARABLE: dict[Role, list[Ending]] = {
    "model": [],
    "judge": ["timeout", "context_overflow"],
    "verifier": ["timeout"],
}


def step_inputs(folder: Folder, plan: Plan, step: Step) -> dict[str, str]:
    if step.kind == "scan":
        assert plan.description.audit is not None
        targets = plan.description.audit.targets
        sboms = {f"sbom-{index}": each["sha256"] for index, each in enumerate(targets) if "sha256" in each}
        return {"targets": folder.put_blob(json.dumps(targets).encode()), **sboms}
    texts = speedups.texts(folder, plan, step) if plan.timing else _swe_bench_texts(folder, plan, step)
    patch = {"patch": step.patch_sha} if step.kind != "solve" and step.patch_sha else {}
    return {name: folder.put_shared(text.encode()) for name, text in texts.items()} | patch


def _swe_bench_texts(folder: Folder, plan: Plan, step: Step) -> dict[str, str]:
    problem = Problem.from_canonical(folder.shared(plan.problems[step.problem].input_sha))
    return {"statement": problem.problem_statement} if step.kind == "solve" else {"script": script(problem)}


def step_orders(
    folder: Folder, plan: Plan, step: Step, reviewed: Mapping[int, str], run_budget: float | None
) -> Orders:
    """With no leave to run unisolated: that is the launcher's to give."""
    timeout_s = seconds(plan.description.sandbox["timeout"])
    own: dict[str, Any] = {"timeout_s": timeout_s}
    if step.runs_foreign_code or step.kind == "scan":
        own["inputs"] = step_inputs(folder, plan, step)
    if step.kind == "test":
        own["inputs"] |= Checking(folder, plan, step, reviewed).inputs()
    if step.kind == "time":
        own |= speedups.timing_orders(plan, step, timeout_s)
    elif step.runs_foreign_code:
        own["canary"] = plan.description.compliance.canary
    if step.kind == "solve":
        assert plan.artifact is not None
        own["agent"] = AgentOrders(
            **plan.artifact.agent.model_dump(include={"name", "max_steps", "max_cost", "context_bytes"}),
            model_name=plan.artifact.model.name,
            tool_calls=plan.artifact.uses_tool_calls,
            **_call_orders(plan, "model", run_budget),
        )
    elif role := ROLES.get(step.kind):
        requests = batches.requests(folder, plan, step, reviewed)
        lines = b"".join(request.model_dump_json(exclude_none=True).encode() + b"\n" for request in requests)
        if len(lines) > MAX_BODY_BYTES // 2:
            raise InputError(
                f"{step.kind} batch {step.problem} takes {len(lines) >> 20} MiB; lower batch.size"
            )
        concurrency = calls_at_once(plan, step.kind)
        own["inputs"] = {"requests": folder.put_blob(lines)}
        own["timeout_s"] = timeout_s * (len(requests) // concurrency + 1)
        own["batch"] = BatchOrders(
            concurrency=concurrency,
            request_timeout_s=timeout_s,
            unbearable=_UNBEARABLE[role],
            **_call_orders(plan, role, run_budget),
        )
    return Orders(kind=step.kind, allow_unenforced=False, **own)


def calls_at_once(plan: Plan, kind: StepKind) -> int:
    if kind == "solve":
        return 1
    endpoint = plan.models[ROLES[kind]].model.endpoint
    return min(plan.batch.concurrency, (endpoint and endpoint.max_concurrency) or plan.batch.concurrency)


def pinned_request(plan: Plan, step: Step, model_name: str) -> dict[str, Any]:
    role = ROLES[step.kind]
    seed = plan.seed_for(role, step.problem, int(step.variant)) if step.kind == "solve" else None
    return sampling_of(plan, role) | {"model": model_name} | ({} if seed is None else {"seed": seed})


def sampling_of(plan: Plan, role: Role) -> dict[str, Any]:
    sampling = plan.models[role].sampling
    chosen = {
        "temperature": 0 if sampling.temperature is None and role != "model" else sampling.temperature,
        "top_p": sampling.top_p,
        "max_tokens": sampling.max_tokens,
    }
    return (sampling.extra_body or {}) | {key: value for key, value in chosen.items() if value is not None}


def _call_orders(plan: Plan, role: Role, run_budget: float | None) -> dict[str, Any]:
    rates = plan.rates(role)
    return {
        "call_timeout_s": seconds(plan.models[role].model.call_timeout),
        "rates": rates,
        "run_budget": run_budget if rates else None,
    }
