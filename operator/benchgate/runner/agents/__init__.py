"""An agent is a module with `solve(statement, workspace, model, orders) -> Submission`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Submission:
    patch: bytes
    # Why the agent stopped, in its own terms.
    exit: str
