"""What the operator reports. A status is a bounded summary: nothing per problem lives in etcd."""

from typing import Literal

from pydantic import ConfigDict, Field

from benchgate.api.base import ApiModel

Phase = Literal["Pending", "Preparing", "Running", "Suspended", "Completed", "Error"]
Verdict = Literal["Passed", "Failed", "NoGate"]


class _Report(ApiModel):
    # A later version may have written fields that this one does not know.
    model_config = ConfigDict(extra="ignore")


class Condition(_Report):
    type: str
    """Ready, Reconciling, Stalled or Finished."""
    status: Literal["True", "False"]
    """Whether the condition holds."""
    reason: str
    """The cause, for programs."""
    message: str
    """The cause and the remedy, for people."""
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})
    """When `status` last changed."""
    observed_generation: int
    """The generation that this was decided for."""


class Progress(_Report):
    total: int
    """Attempts in the run: problems times reruns."""
    done: int
    """Attempts with an outcome."""
    running: int
    """Sandbox pods at work or starting."""
    errored: int
    """Steps that have used up their retries."""
    lost_tries: int
    """Tries lost to the infrastructure or interrupted. None is charged to the model."""
    summary: str
    """done/total."""


class Components(_Report):
    accuracy: float | None = None
    """The mean score over every problem and rerun."""
    stability: float | None = None
    """How little accuracy varies between reruns."""
    latency: float | None = None
    """Model time at the 95th percentile, against the Artifact's budget."""


class SuiteStatus(_Report):
    problems: int
    """Problems in the run."""
    excluded: int
    """Problems left out by suite.exclude."""
    digest: str
    """Identifies the run's rows, however their file was spelled."""


class ReceiptsStatus(_Report):
    uri: str
    """The folder that holds manifest.json and receipts.jsonl."""
    count: int
    """One receipt per problem."""
    merkle_root: str
    """The RFC 6962 root over the receipts."""


class ArtifactStatus(_Report):
    observed_generation: int = -1
    """The generation that this status describes."""
    verdict: Verdict | None = None
    """Absent until known. NoGate never counts as passed."""
    conditions: list[Condition] | None = Field(
        None, json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Ready is always present; Reconciling and Stalled are never true together."""


class BenchmarkRunStatus(ArtifactStatus):
    phase: Phase | None = None
    """Where the run stands."""
    progress: Progress | None = None
    """How far the run has come."""
    suite: SuiteStatus | None = None
    """The frozen suite."""
    artifact_cid: str | None = None
    """The content id of the frozen Artifact."""
    k_score: float | None = None
    """The weighted sum of the measured components."""
    k_score_ceiling: float | None = None
    """What K could be at best, given what was measured."""
    components: Components | None = None
    """The measured parts of K."""
    unmeasured: list[str] | None = None
    """The parts of K that were not measured. They add nothing to it."""
    flip_rate: float | None = None
    """The share of problems whose outcome differs between reruns."""
    latency_p95_ms: int | None = None
    """Model time per attempt, at the 95th percentile."""
    outcomes: dict[str, int] | None = None
    """Finished attempts by outcome."""
    tokens: int | None = None
    """Tokens that the model reported, lost tries included."""
    cost: float | None = None
    """Those tokens at the Artifact's price."""
    receipts: ReceiptsStatus | None = None
    """Where the signed evidence is."""
    started_at: str | None = Field(None, json_schema_extra={"format": "date-time"})
    """When the run froze its inputs."""
    finished_at: str | None = Field(None, json_schema_extra={"format": "date-time"})
    """When the run ended."""
    stopped_under: str | None = None
    """Opaque. By it the operator tells whether retry or maxCost has changed since an Error."""
