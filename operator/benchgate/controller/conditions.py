"""Conditions for Flux and Argo CD: Ready is always there, and Reconciling and Stalled never both true."""

from typing import Literal

from benchgate.api.status import Condition
from benchgate.engine.plan import timestamp

Health = Literal["working", "paused", "ready", "stalled"]

_TRUE: dict[Health, set[str]] = {
    "working": {"Reconciling"},
    "paused": set(),
    "ready": {"Ready", "Finished"},
    "stalled": {"Stalled", "Finished"},
}
_MAX_MESSAGE = 2000


def conditions(
    previous: list[Condition] | None,
    health: Health,
    reason: str,
    message: str,
    generation: int,
    now: float,
    *,
    finishes: bool = True,
) -> list[Condition]:
    since = {(entry.type, entry.status): entry.last_transition_time for entry in previous or []}
    result = []
    for kind in ("Ready", "Reconciling", "Stalled", "Finished")[: 4 if finishes else 3]:
        status: Literal["True", "False"] = "True" if kind in _TRUE[health] else "False"
        result.append(
            Condition(
                type=kind,
                status=status,
                reason=reason,
                message=message[:_MAX_MESSAGE] if kind == "Ready" or status == "True" else "",
                last_transition_time=since.get((kind, status), timestamp(now)),
                observed_generation=generation,
            )
        )
    return result
