from types import SimpleNamespace

from benchgate.scoring.kscore import score


def measured(value, latency_ms=None):
    outcome = "resolved" if value == 1 else "unresolved"
    return SimpleNamespace(score=value, outcome=outcome, latency_ms=latency_ms)


def scored(*problems, latency_ms=None, budget=None):
    """Each problem is a list of its attempts' scores."""
    attempts = [[measured(value, latency_ms) for value in problem] for problem in problems]
    return score(attempts, latency_budget_ms=budget)
