"""What a run froze when it started. Later edits to its Artifact or its suite's file change nothing."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from benchgate.api.artifact import ArtifactSpec, Verifier
from benchgate.api.run import Batch
from benchgate.api.suite import Judge
from benchgate.api.timing import Timing
from benchgate.compliance.packs import Pack
from benchgate.engine.steps import Step
from benchgate.receipts.schema import RunDescription, RunRef
from benchgate.scoring.sampling import is_sampled
from benchgate.scoring.seeds import sampler_seed
from benchgate.suites.prompts import Task
from benchgate.wire.folder import Folder
from benchgate.wire.messages import Message, Rates, StepKind

PLAN_KEY = "work/plan"

# The model that each kind of step calls.
Role = Literal["model", "judge", "verifier"]
ROLES: dict[StepKind, Role] = {"solve": "model", "ask": "model", "judge": "judge", "verify": "verifier"}


class PlannedProblem(Message):
    id: str
    # The blob that holds the row.
    input_sha: str
    # Empty in a prompt suite.
    image: str
    # The patch to test, when no model makes it.
    patch_sha: str | None = None
    # Set when there is nothing to test.
    foregone: Literal["empty_patch", "no_prediction"] | None = None
    published_speedup: float | None = None
    difficulty: str | None = None


class Plan(Message):
    """An attempt's position counts through one rerun of the suite after another. A batch is a run of them."""

    format: Literal[1] = 1
    # Its `finished_at` and `earlier_runs` are set at closing.
    description: RunDescription
    problems: list[PlannedProblem]
    # The blob that holds all of the rows, a line each. Without one, each row's own blob is stored.
    pack_sha: str | None = None

    @cached_property
    def artifact(self) -> ArtifactSpec | None:
        frozen = self.description.artifact
        return ArtifactSpec.model_validate(frozen["spec"]) if frozen else None

    @cached_property
    def task(self) -> Task | None:
        """Of a prompt suite."""
        frozen = self.description.suite.task
        return Task.model_validate(frozen) if frozen else None

    @cached_property
    def packs(self) -> list[Pack]:
        return [Pack.from_document(pack) for pack in self.description.compliance.packs]

    @cached_property
    def batch(self) -> Batch:
        return Batch.model_validate(self.description.batch or {})

    @cached_property
    def timing(self) -> Timing | None:
        """Of a speedup suite."""
        frozen = self.description.timing
        return Timing.model_validate(frozen) if frozen else None

    @cached_property
    def models(self) -> dict[Role, ArtifactSpec | Judge | Verifier]:
        judge = self.description.suite.judge
        named: dict[Role, ArtifactSpec | Judge | Verifier | None] = {
            "model": self.artifact,
            "judge": Judge.model_validate(judge) if judge else None,
            "verifier": self.artifact.verifier if self.artifact else None,
        }
        return {role: holder for role, holder in named.items() if holder}

    @property
    def scans(self) -> bool:
        return self.description.audit is not None and self.description.audit.policy != "skip"

    @property
    def total(self) -> int:
        return len(self.problems) * self.description.reruns

    def rates(self, role: Role = "model") -> Rates | None:
        price = self.models[role].model.price if role in self.models else None
        if price is None:
            return None
        cached = (
            price.input_per_million
            if price.cached_input_per_million is None
            else price.cached_input_per_million
        )
        return Rates(input=price.input_per_million, cached=cached, output=price.output_per_million)

    def first_step(self, problem: int, nonce: int) -> Step | None:
        """Of an attempt at a patch. None when its outcome needs no pod."""
        planned = self.problems[problem]
        if self.artifact:
            return Step.solve(problem, nonce)
        if planned.foregone:
            return Step.time(problem, None) if self.timing else None
        return Step.test(problem, planned.patch_sha)

    def seed_for(self, role: Role, problem: int, nonce: int) -> int | None:
        if role not in self.models or not self.models[role].sampling.send_seed:
            return None
        return sampler_seed(self.description.seed, self.problems[problem].id, nonce)

    def position(self, problem: int, nonce: int) -> int:
        return nonce * len(self.problems) + problem

    def attempt_at(self, position: int) -> tuple[int, int]:
        """The problem's index, and the nonce."""
        nonce, problem = divmod(position, len(self.problems))
        return problem, nonce

    def positions(self, batch_number: int) -> range:
        return range(self.total)[batch_number * self.batch.size :][: self.batch.size]

    def is_sampled(self, position: int) -> bool:
        """Counted problem by problem, or a rate of 0.1 could pick the same few problems in every rerun."""
        problem, nonce = self.attempt_at(position)
        rate = self.description.verifier_sample_rate
        return rate is not None and is_sampled(problem * self.description.reruns + nonce, rate)


def folder_prefix(run: RunRef) -> str:
    return f"runs/{run.namespace}/{run.name}/{run.uid}/"


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def stored_plan(folder: Folder) -> Plan | None:
    return folder.read(PLAN_KEY, Plan)
