"""What one step is told, and all that it may read. A solve step gets the problem statement alone."""

from typing import Any

from benchgate.api.artifact import ArtifactSpec
from benchgate.api.base import seconds
from benchgate.engine.plan import Plan
from benchgate.engine.steps import Step
from benchgate.scoring.seeds import sampler_seed
from benchgate.suites import Problem, script
from benchgate.wire.folder import Folder
from benchgate.wire.messages import AgentOrders


def step_inputs(folder: Folder, plan: Plan, step: Step) -> dict[str, str]:
    problem = Problem.from_canonical(folder.blob(plan.problems[step.problem].input_sha))
    if step.kind == "solve":
        return {"statement": folder.put_blob(problem.problem_statement.encode())}
    patch = {"patch": step.patch_sha} if step.patch_sha else {}
    return {"script": folder.put_blob(script(problem).encode()), **patch}


def agent_orders(plan: Plan, artifact: ArtifactSpec, run_budget: float | None) -> AgentOrders:
    return AgentOrders(
        **artifact.agent.model_dump(exclude={"tool_calls"}),
        tool_calls=artifact.uses_tool_calls,
        call_timeout_s=seconds(artifact.model.call_timeout),
        rates=plan.rates,
        run_budget=run_budget,
    )


def seed_for(plan: Plan, step: Step) -> int | None:
    if plan.artifact is None or not plan.artifact.sampling.send_seed:
        return None
    return sampler_seed(plan.description.seed, plan.problems[step.problem].id, int(step.variant))


def pinned_request(plan: Plan, artifact: ArtifactSpec, step: Step, model_name: str) -> dict[str, Any]:
    sampling = artifact.sampling
    chosen = {
        "model": model_name,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_tokens": sampling.max_tokens,
        "seed": seed_for(plan, step),
    }
    return (sampling.extra_body or {}) | {key: value for key, value in chosen.items() if value is not None}
