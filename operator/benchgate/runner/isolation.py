"""Proves that the pod's NetworkPolicy is enforced, which depends on the network plugin."""

import errno
import select
import socket
import time
from contextlib import ExitStack

from benchgate.runner.stops import FaultError

_SHORTEST_WAIT_S = 0.3
_GATEWAY_PATIENCE_S = 60
# One lost packet, or one dead replica behind the Service, must not look like a closed port.
_PROBES_AT_ONCE = 8
_SILENCES_ONCE_OPEN = 8


def is_isolated(host: str, allowed_port: int, probe_port: int, patience_s: float) -> bool:
    """True when the gateway's probe port cannot be reached while its other port can.

    A network plugin may apply a policy a moment after the pod starts, hence `patience_s`.
    """
    started = time.monotonic()
    needed, silences = 1, 0
    while silences < needed:
        round_trip = _connect(host, allowed_port, 3)
        waited = time.monotonic() - started
        if round_trip is not None:
            if (
                _connect(host, probe_port, max(_SHORTEST_WAIT_S, 10 * round_trip), _PROBES_AT_ONCE)
                is not None
            ):
                if waited >= patience_s:
                    return False
                needed = _SILENCES_ONCE_OPEN
            # Silence proves nothing if the gateway went away meanwhile.
            elif _connect(host, allowed_port, 3) is not None:
                silences += 1
                continue
        if waited > _GATEWAY_PATIENCE_S:
            raise FaultError("GatewayUnavailable", "the gateway was down, so isolation could not be proved")
        silences = 0
        time.sleep(0.2)
    return True


def _connect(host: str, port: int, timeout_s: float, tries: int = 1) -> float | None:
    """How long the first of several connections took, if any was made."""
    started = time.monotonic()
    with ExitStack() as stack:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        pending = []
        for _ in range(tries):
            attempt = stack.enter_context(socket.socket(family))
            attempt.setblocking(False)
            if attempt.connect_ex((host, port)) in (0, errno.EINPROGRESS):
                pending.append(attempt)
        while pending:
            # Looks once more after the time is up, since a starved process may not have looked at all.
            _, ended, _ = select.select([], pending, [], max(0, started + timeout_s - time.monotonic()))
            if not ended:
                break
            # The probe port hangs up at once, and only a connection that was made can be reset.
            if any(
                each.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) in (0, errno.ECONNRESET, errno.EPIPE)
                for each in ended
            ):
                return time.monotonic() - started
            pending = [each for each in pending if each not in ended]
    return None
