"""The gate: every threshold must hold, and one on something unmeasured does not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from benchgate.api.base import seconds
from benchgate.api.gate import Gate
from benchgate.api.status import Verdict
from benchgate.errors import InputError
from benchgate.scoring.kscore import Scores, ceiling, rounded

_ADD_RERUNS = "set reruns to 2 or more"
_ADD_BUDGET = "give the Artifact a latencyBudget"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reasons: list[str]


@dataclass(frozen=True)
class _Threshold:
    subject: str
    measured: Callable[[Scores], float | None]
    is_maximum: bool = False
    limit: Callable[[Any], float] = float
    unit: str = ""


# Manifests store these names, so an entry keeps its meaning for good.
_THRESHOLDS = {
    "kMin": _Threshold("K", lambda scores: scores.k_score),
    "accuracy": _Threshold("accuracy", lambda scores: scores.components.get("accuracy")),
    "stability": _Threshold("stability", lambda scores: scores.components.get("stability")),
    "maxFlipRate": _Threshold("the flip rate", lambda scores: scores.flip_rate, is_maximum=True),
    "latencyP95": _Threshold(
        "p95 model time",
        lambda scores: scores.latency_p95_ms,
        is_maximum=True,
        limit=lambda duration: rounded(seconds(str(duration)) * 1000),
        unit=" ms",
    ),
}


def judge(thresholds: Mapping[str, float | str] | None, scores: Scores) -> Judgement:
    """Takes the gate as it is written (`Gate.document()`), so that a stored one outlives the API's model."""
    if thresholds is None:
        return Judgement("NoGate", [])
    if not thresholds:
        raise InputError("an empty gate would pass anything: set a threshold, or remove the gate")
    if unknown := sorted(thresholds.keys() - _THRESHOLDS.keys()):
        raise InputError(f"the threshold gate.{unknown[0]} is unknown to this benchgate: upgrade it")
    failures = (_failure(name, thresholds[name], scores) for name in _THRESHOLDS if name in thresholds)
    reasons = [failure for failure in failures if failure is not None]
    return Judgement("Failed" if reasons else "Passed", reasons)


def _failure(name: str, written: float | str, scores: Scores) -> str | None:
    threshold = _THRESHOLDS[name]
    value, limit = threshold.measured(scores), threshold.limit(written)
    wanted = f"gate.{name} {written if isinstance(written, str) else _number(written)}"
    if value is None:
        return f"{threshold.subject} was not measured, so {wanted} cannot hold"
    if value <= limit if threshold.is_maximum else value >= limit:
        return None
    side = "over" if threshold.is_maximum else "under"
    return f"{threshold.subject} is {_number(value)}{threshold.unit}, {side} {wanted}"


def unreachable(gate: Gate, *, reruns: int, has_model: bool, has_latency_budget: bool) -> str | None:
    """Why even a perfect run would fail this gate, and what to add. None if one could pass."""
    reasons = []
    if gate.k_min is not None and (reason := _k_too_high(gate.k_min, reruns, has_model, has_latency_budget)):
        reasons.append(reason)
    if reruns < 2:
        remedy = _ADD_RERUNS if has_model else "remove it, or benchmark an Artifact with 2 reruns or more"
        for name, value in (("stability", gate.stability), ("maxFlipRate", gate.max_flip_rate)):
            if value is not None:
                reasons.append(f"gate.{name} compares reruns, and this run has one: {remedy}")
    if gate.latency_p95 is not None and not has_model:
        reasons.append(
            "gate.latencyP95 limits model time, and this run calls no model:"
            " remove it, or benchmark an Artifact"
        )
    return "; ".join(reasons) or None


def _k_too_high(k_min: float, reruns: int, has_model: bool, has_latency_budget: bool) -> str | None:
    measured, additions = ["accuracy"], {}
    if reruns >= 2:
        measured.append("stability")
    elif has_model:
        additions["stability"] = _ADD_RERUNS
    if has_model and has_latency_budget:
        measured.append("latency")
    elif has_model:
        additions["latency"] = _ADD_BUDGET
    best, best_with_additions = ceiling(measured), ceiling([*measured, *additions])
    if k_min <= best:
        return None

    cause = (
        f"gate.kMin is {_number(k_min)}, but K can reach only {_number(best)},"
        f" since this run measures only {' and '.join(measured)}"
    )
    if k_min <= best_with_additions:
        one_is_enough = all(k_min <= ceiling([*measured, name]) for name in additions)
        return f"{cause}: {(' or ' if one_is_enough else ' and ').join(additions.values())}, or lower kMin"
    remedy = f"lower kMin to {_number(best)} or less, or gate on accuracy instead"
    if additions:
        remedy += f" (K can reach {_number(best_with_additions)} if you {' and '.join(additions.values())})"
    why = "this version measures neither compliance nor a verifier" if has_model else "it calls no model"
    return f"{cause}, and {why}: {remedy}"


def _number(value: float) -> str:
    return f"{value:.15g}"
