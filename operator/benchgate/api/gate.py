"""The thresholds that a run must meet."""

from typing import Self

from pydantic import model_validator

from benchgate.api.base import ApiModel, Duration, Rule, Share


class Gate(ApiModel):
    rules = (
        Rule(
            "has(self.kMin) || has(self.accuracy) || has(self.stability) || has(self.maxFlipRate)"
            " || has(self.latencyP95)",
            "an empty gate would pass anything: set a threshold, or remove the gate",
        ),
    )

    k_min: Share | None = None
    """The lowest K-score that passes, from 0 to 1."""
    accuracy: Share | None = None
    """The lowest accuracy that passes, from 0 to 1."""
    stability: Share | None = None
    """The lowest stability that passes, from 0 to 1. Needs two reruns or more."""
    max_flip_rate: Share | None = None
    """The highest share of problems whose outcome may differ between reruns."""
    latency_p95: Duration | None = None
    """The longest model time per problem that passes, at the 95th percentile."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.document():
            raise ValueError(self.rules[0].message)
        return self
