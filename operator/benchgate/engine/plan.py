"""What a run froze when it started. Later edits to its Artifact or its suite's file change nothing."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from benchgate import __version__
from benchgate.api.artifact import ArtifactSpec
from benchgate.api.base import seconds
from benchgate.api.cid import content_id
from benchgate.api.run import BenchmarkRunSpec
from benchgate.receipts.schema import PredictionsDescription, RunDescription, RunRef, SuiteDescription
from benchgate.suites import Problem, Suite
from benchgate.wire.folder import Folder
from benchgate.wire.messages import Message, Rates

_PLAN_KEY = "work/plan"


class PlannedProblem(Message):
    id: str
    # The blob that holds the row.
    input_sha: str
    image: str
    # The patch to test, when no model makes it.
    patch_sha: str | None = None
    # Set when the outcome is known without a pod.
    foregone: Literal["empty_patch", "no_prediction"] | None = None


class Plan(Message):
    format: Literal[1] = 1
    # Its `finished_at` and `earlier_runs` are set at closing.
    description: RunDescription
    problems: list[PlannedProblem]

    @cached_property
    def artifact(self) -> ArtifactSpec | None:
        frozen = self.description.artifact
        return ArtifactSpec.model_validate(frozen["spec"]) if frozen else None

    @cached_property
    def rates(self) -> Rates | None:
        price = self.artifact.model.price if self.artifact else None
        if price is None:
            return None
        cached = (
            price.input_per_million
            if price.cached_input_per_million is None
            else price.cached_input_per_million
        )
        return Rates(input=price.input_per_million, cached=cached, output=price.output_per_million)


@dataclass(frozen=True)
class Predictions:
    patches: Mapping[str, str]
    description: PredictionsDescription


@dataclass(frozen=True)
class Inputs:
    run: RunRef
    spec: BenchmarkRunSpec
    suite: Suite
    # Pinned: see `content_id`.
    artifact: ArtifactSpec | None
    predictions: Predictions | None
    runner_image: str


def folder_prefix(run: RunRef) -> str:
    return f"runs/{run.namespace}/{run.name}/{run.uid}/"


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def stored_plan(folder: Folder) -> Plan | None:
    return folder.read(_PLAN_KEY, Plan)


def freeze(folder: Folder, inputs: Inputs, now: float) -> Plan:
    """Stores each row as its own blob, and then the plan. An earlier plan wins."""
    description = _describe(inputs, now)
    with ThreadPoolExecutor(8) as pool:
        problems = list(
            pool.map(lambda problem: _plan_problem(folder, inputs, problem), inputs.suite.problems)
        )
    return folder.write(_PLAN_KEY, Plan(description=description, problems=problems))


def _plan_problem(folder: Folder, inputs: Inputs, problem: Problem) -> PlannedProblem:
    template = inputs.spec.sandbox.image_template or "{image}"
    planned = PlannedProblem(
        id=problem.instance_id,
        input_sha=folder.put_blob(problem.canonical()),
        image=template.format(instance_id=problem.instance_id.lower(), image=problem.image),
    )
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


def _describe(inputs: Inputs, now: float) -> RunDescription:
    spec, suite, artifact = inputs.spec, inputs.suite, inputs.artifact
    budget = artifact.latency_budget if artifact else None
    return RunDescription(
        run=inputs.run,
        benchmark=spec.suite.type,
        subject=spec.control or ("artifact" if artifact else "predictions"),
        artifact_cid=content_id(artifact) if artifact else None,
        artifact={"name": spec.artifact_ref.name, "spec": artifact.document()}
        if artifact and spec.artifact_ref
        else None,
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
        ),
        seed=spec.seed,
        reruns=spec.reruns,
        latency_budget_ms=max(1, round(seconds(budget) * 1000)) if budget else None,
        gate=spec.gate,
        sandbox=spec.sandbox.document(),
        runner_image=inputs.runner_image,
        benchgate_version=__version__,
        started_at=timestamp(now),
        finished_at=timestamp(now),
    )
