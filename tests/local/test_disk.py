"""When a task's use of the disk is looked at, on a clock that only sleeping moves."""

import asyncio
from types import SimpleNamespace

import pytest

from benchgate.local import disk
from benchgate.local.processes import Ended

LIMIT = 1000


def looks(monkeypatch, free_at, written_at):
    """The seconds at which the engine was asked for the size, until it was over the limit."""
    clock, asked = SimpleNamespace(now=0), []

    async def sleep(seconds):
        clock.now += seconds
        assert clock.now < 1000

    async def free_bytes():
        return free_at(clock.now)

    async def call(*_):
        asked.append(clock.now)
        return Ended(0, str(written_at(clock.now)))

    monkeypatch.setattr(disk, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(disk, "time", SimpleNamespace(monotonic=lambda: clock.now))
    host = SimpleNamespace(free_bytes=free_bytes, call=call)
    asyncio.run(disk.until_over(host, "task", LIMIT, free_at(0), is_timed=False))
    return asked


def written(seconds):
    return LIMIT + 1 if seconds > 40 else 0


@pytest.mark.parametrize(
    ("free_at", "expected"),
    [
        pytest.param(lambda seconds: 9000 - written(seconds), [30, 42], id="the disk fills"),
        pytest.param(lambda _: 9000, [30, 60], id="others delete as much"),
        pytest.param(lambda _: None, list(range(3, 43, 3)), id="the disk is unknown"),
    ],
)
def test_a_look_is_put_off_only_while_the_disk_does_not_fill(monkeypatch, free_at, expected):
    assert looks(monkeypatch, free_at, written) == expected
