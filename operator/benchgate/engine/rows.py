"""A run's rows. Each ends up as a blob of its own, which its receipt cites.

Writing a small prompt suite's would take a good part of its run. So it is frozen as one pack, and the blobs
are written while the model works.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from benchgate.engine.plan import Plan
from benchgate.suites.prompts import Item
from benchgate.wire.folder import Folder

_MAX_PACK_BYTES = 4 * 2**20
_AT_ONCE = 8


def pack(folder: Folder, problems: Sequence[object]) -> str | None:
    """Stores the pack, if these are a small prompt suite's."""
    rows, size = [], 0
    for problem in problems:
        if not isinstance(problem, Item):
            return None
        rows.append(problem.canonical())
        if (size := size + len(rows[-1])) > _MAX_PACK_BYTES:
            return None
    return folder.put_shared(b"\n".join(rows))


def read(folder: Folder, plan: Plan, indexes: Sequence[int]) -> list[bytes]:
    if plan.pack_sha:
        packed = folder.shared(plan.pack_sha).split(b"\n")
        return [packed[index] for index in indexes]
    digests = [plan.problems[index].input_sha for index in indexes]
    distinct = list(dict.fromkeys(digests))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        rows = dict(zip(distinct, pool.map(folder.shared, distinct), strict=True))
    return [rows[digest] for digest in digests]


def only_packed(folder: Folder, plan: Plan) -> list[int]:
    """The problems that have no blob yet."""
    if plan.pack_sha is None:
        return []
    stored = set(folder.digests())
    return [index for index, problem in enumerate(plan.problems) if problem.input_sha not in stored]


def unpack(folder: Folder, plan: Plan, indexes: Sequence[int]) -> None:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(folder.put_blob, read(folder, plan, indexes)))
