"""Holds a task container to its disk limit, as a kubelet does. Engines can set one only on XFS."""

import asyncio
import time

from benchgate.local.host import Host

_LOOK_S = 3.0
# A look walks the container's files, so it rests this many times as long as it took.
_REST = 20
_LONGEST_REST_S = 30


async def until_over(
    host: Host, container: str, limit_bytes: int, free_before: int | None, *, is_timed: bool
) -> None:
    """Returns once the container has written more than that. A timing is disturbed less often."""
    least_s = rest_s = _LONGEST_REST_S if is_timed else _LOOK_S
    looked_at = time.monotonic()
    while True:
        await asyncio.sleep(rest_s)
        free = await host.free_bytes()
        has_filled = free is None or free_before is None or free_before - free > limit_bytes / 2
        # What others delete meanwhile can hide that, so a look is only put off.
        if not has_filled and time.monotonic() - looked_at < _LONGEST_REST_S:
            rest_s = least_s
            continue
        looked_at = time.monotonic()
        size = await host.call("container", "inspect", "--size", "--format={{json .SizeRw}}", container)
        if size.cause.isdecimal() and int(size.cause) > limit_bytes:
            return
        rest_s = max(least_s, min(_LONGEST_REST_S, (time.monotonic() - looked_at) * _REST))
