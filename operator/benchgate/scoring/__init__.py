"""Scores and verdicts as pure functions of measurements: no I/O, no clock."""

from benchgate.scoring.seeds import sampler_seed

__all__ = ["sampler_seed"]
