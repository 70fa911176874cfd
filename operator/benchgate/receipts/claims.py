"""Version 1 of the evidence: every derived field, as a function of the raw measurements.

The issuer writes what these functions return, and the verifier compares with it. Stored evidence depends
on them for good. So the readers below take only what a claim needs and ignore the rest, a new field of a
reader needs a default, and a new claim may be made only of evidence that holds its measurements.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from benchgate.digest import sha256
from benchgate.errors import InputError
from benchgate.scoring.attempt import swe_bench_score
from benchgate.scoring.gate import judge
from benchgate.scoring.kscore import Scores, rounded, score, weights

RECEIPT_SCHEMA = "benchgate.receipt.v1"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://benchgate.dev/manifest/v1"

_T = TypeVar("_T")
_Count = Annotated[int, Field(ge=0)]
_Positive = Annotated[int, Field(ge=1)]


def _zoned_time(text: str) -> str:
    if datetime.fromisoformat(text).tzinfo is None:
        raise ValueError("the time has no zone")
    return text


class _Reader(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="ignore", frozen=True, allow_inf_nan=False, protected_namespaces=()
    )

    @classmethod
    def read(cls, document: Any) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "its content"
            raise InputError(f"is malformed: {where}: {fault['msg']}") from None


class _Exclusion(_Reader):
    id: str


class _Suite(_Reader):
    problems: _Positive
    partial_credit: bool
    excluded: list[_Exclusion]


class Settings(_Reader):
    """The part of a manifest's predicate that shapes the scores."""

    run: dict[str, str]
    benchmark: str
    artifact_cid: str | None
    suite: _Suite
    seed: _Count
    reruns: _Positive
    latency_budget_ms: _Positive | None
    gate: dict[str, Any] | None
    k_score_version: str

    def check_supported(self) -> None:
        weights(self.k_score_version)
        if self.benchmark != "swe-bench":
            raise InputError(f"the benchmark {self.benchmark!r} is unknown to this benchgate: upgrade it")


class _Tests(_Reader):
    fail_to_pass_passed: _Count
    fail_to_pass_total: _Count
    pass_to_pass_passed: _Count
    pass_to_pass_total: _Count


class _Attempt(_Reader):
    nonce: _Count
    outcome: str
    score: Annotated[float, Field(ge=0, le=1)]
    tests: _Tests | None
    patch_sha: str | None
    latency_ms: _Count | None
    tokens_input: _Count | None
    tokens_output: _Count | None
    model_name: str | None
    model_fingerprint: str | None
    task_image_digest: str | None
    isolation: Literal["enforced", "not-enforced"] | None
    hardware: dict[str, Any] | None
    finished_at: Annotated[str, AfterValidator(_zoned_time)]


class Problem(_Reader):
    """The raw part of a receipt."""

    problem_id: Annotated[str, Field(min_length=1)]
    input_sha: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    attempts: list[_Attempt]


def attempt_faults(problem: Problem, settings: Settings) -> list[str]:
    """Each rerun must be there once, in order, with the score that its outcome and counts earn."""
    nonces = [attempt.nonce for attempt in problem.attempts]
    if len(nonces) != settings.reruns or nonces != list(range(len(nonces))):
        return [f"has attempts {nonces}, where the run needs each of 0 to {settings.reruns - 1} in order"]
    faults = []
    for attempt in problem.attempts:
        try:
            earned = swe_bench_score(
                attempt.outcome,
                attempt.tests,
                partial_credit=settings.suite.partial_credit,
                patched=attempt.patch_sha not in (None, sha256(b"")),
            )
        except ValueError as error:
            faults.append(f"attempt {attempt.nonce}: {error}")
            continue
        if rounded(attempt.score) != rounded(earned):
            faults.append(
                f"attempt {attempt.nonce} scores {attempt.score:g},"
                f" but its outcome and test counts earn {earned:g}"
            )
    return faults


def coverage_faults(problem_ids: Sequence[str], settings: Settings) -> list[str]:
    """Each problem of the suite must be there once, in order."""
    faults = []
    if len(problem_ids) != settings.suite.problems:
        faults.append(f"the suite has {settings.suite.problems} problems, not {len(problem_ids)}")
    excluded = {exclusion.id for exclusion in settings.suite.excluded}
    seen: set[str] = set()
    for index, problem_id in enumerate(problem_ids):
        if problem_id in seen:
            faults.append(f"{problem_id} appears more than once")
        elif index and problem_id < problem_ids[index - 1]:
            faults.append(f"{problem_id} is out of order")
        if problem_id in excluded:
            faults.append(f"{problem_id} is both excluded and scored")
        seen.add(problem_id)
    return faults


def membership_claims(settings: Settings, key_id: str) -> dict[str, Any]:
    """The fields that tie a receipt to its run."""
    return {
        "schema": RECEIPT_SCHEMA,
        "run": settings.run,
        "benchmark": settings.benchmark,
        "artifact_cid": settings.artifact_cid,
        "seed": settings.seed,
        "latency_budget_ms": settings.latency_budget_ms,
        "k_score_version": settings.k_score_version,
        "issuer_pubkey": key_id,
    }


def receipt_claims(problem: Problem, settings: Settings) -> dict[str, Any]:
    """The fields of a receipt that follow from its attempts."""
    attempts = problem.attempts
    scores = _score([problem], settings)
    tokens = [count for attempt in attempts for count in (attempt.tokens_input, attempt.tokens_output)]
    return {
        "patch_sha": attempts[0].patch_sha,
        "test_outcome": attempts[0].outcome,
        "k_score": scores.k_score,
        "components": scores.components,
        "unmeasured": scores.unmeasured,
        "k_stability_10x": scores.components.get("stability"),
        "latency_p95_ms": scores.latency_p95_ms,
        "tokens_total": None if None in tokens else sum(filter(None, tokens)),
        "verifier_agreement": None,
        "verifier_sample_rate_declared": None,
        "verifier_sample_rate_actual": None,
        "isolation": _worst_isolation(attempts),
        "task_image_digest": _first(attempt.task_image_digest for attempt in attempts),
        "hardware": _first(attempt.hardware for attempt in attempts),
        "model_name": _first(attempt.model_name for attempt in attempts),
        "model_fingerprint": _first(attempt.model_fingerprint for attempt in attempts),
        "ts": max((attempt.finished_at for attempt in attempts), key=datetime.fromisoformat),
    }


def run_claims(problems: Sequence[Problem], settings: Settings) -> tuple[dict[str, Any], list[str]]:
    """The fields of a manifest that follow from the receipts, and the reasons for the verdict.

    The reasons are prose, which a later version may word differently, so they are no claim.
    """
    scores = _score(problems, settings)
    try:
        judgement = judge(settings.gate, scores)
    except (TypeError, ValueError) as error:
        raise InputError(f"the gate is malformed: {error}") from None
    isolation = _worst_isolation(attempt for problem in problems for attempt in problem.attempts)
    return {**asdict(scores), "isolation": isolation, "verdict": judgement.verdict}, judgement.reasons


def subject_claims(receipts: bytes, settings: Settings) -> list[Mapping[str, Any]]:
    """What the in-toto Statement is about: the receipts, and the Artifact if there is one."""
    subjects = {"receipts.jsonl": sha256(receipts), "artifact": settings.artifact_cid}
    return [
        {"name": name, "digest": {"sha256": digest.rpartition(":")[2]}}
        for name, digest in subjects.items()
        if digest is not None
    ]


def _score(problems: Sequence[Problem], settings: Settings) -> Scores:
    return score(
        [problem.attempts for problem in problems],
        latency_budget_ms=settings.latency_budget_ms,
        version=settings.k_score_version,
    )


def _worst_isolation(attempts: Iterable[_Attempt]) -> str | None:
    seen = {attempt.isolation for attempt in attempts}
    return _first(state for state in ("not-enforced", "enforced") if state in seen)


def _first(values: Iterable[_T | None]) -> _T | None:
    return next((value for value in values if value is not None), None)
