"""Proves that the pod's NetworkPolicy is enforced, since many clusters accept one and ignore it."""

import socket
import time

from benchgate.runner.stops import FaultError

_SHORTEST_PROBE_S = 0.3
_GATEWAY_PATIENCE_S = 60


def is_isolated(host: str, allowed_port: int, probe_port: int, patience_s: float) -> bool:
    """True when the gateway's probe port cannot be reached while its other port can.

    A network plugin may apply a policy a moment after the pod starts, hence `patience_s`.
    """
    started = time.monotonic()
    while True:
        round_trip = _connect(host, allowed_port, 3)
        waited = time.monotonic() - started
        if round_trip is None:
            if waited > _GATEWAY_PATIENCE_S:
                raise FaultError(
                    "GatewayUnavailable", "the gateway was down, so isolation could not be proved"
                )
        elif _connect(host, probe_port, max(_SHORTEST_PROBE_S, 10 * round_trip)) is not None:
            if waited >= patience_s:
                return False
        # Silence proves nothing if the gateway went away meanwhile.
        elif _connect(host, allowed_port, 3) is not None:
            return True
        time.sleep(0.2)


def _connect(host: str, port: int, timeout_s: float) -> float | None:
    started = time.monotonic()
    try:
        socket.create_connection((host, port), timeout_s).close()
    except OSError:
        return None
    return time.monotonic() - started
