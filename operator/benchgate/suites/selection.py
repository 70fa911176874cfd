"""Which of a suite's problems a run takes."""

import hashlib
from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from benchgate.api.suite import SuiteSpec
from benchgate.errors import InputError
from benchgate.suites.rows import repeated, some


def select(ids: Collection[str], spec: SuiteSpec, origin: str) -> list[str]:
    """Sorted. Exclusions come before the sample, so that a sample has its stated size."""
    excluded = [exclusion.id for exclusion in spec.exclude or []]
    _check_known("exclude", excluded, ids, origin)
    _check_known("instanceIds", spec.instance_ids or [], ids, origin)
    chosen = sorted(set(spec.instance_ids or ids).difference(excluded))
    if not chosen:
        raise InputError(f"`suite.exclude` leaves no problem of {origin} to run; exclude fewer")
    if spec.sample is None:
        return chosen
    size, seed = spec.sample.size, spec.sample.seed
    if size > len(chosen):
        raise InputError(
            f"`suite.sample.size` is {size}, but {origin} has {len(chosen)} problems"
            f"{' that are not excluded' if excluded else ''}; lower it, or remove `sample`"
        )
    return sorted(sorted(chosen, key=lambda id_: _rank(seed, id_))[:size])


def _rank(seed: int, id_: str) -> bytes:
    # Published scores name their sample by its seed alone, so this must never change.
    return hashlib.sha256(f"{seed}:{id_}".encode()).digest()


def _check_known(field: str, named: list[str], ids: Collection[str], origin: str) -> None:
    if twice := repeated(named):
        raise InputError(f"`suite.{field}` names {some(twice)} more than once; name each problem once")
    if unknown := [id_ for id_ in named if id_ not in ids]:
        raise InputError(
            f"`suite.{field}` names {some(unknown)}, which {origin} does not have; "
            f"correct or remove {'it' if len(unknown) == 1 else 'them'}{nearest(unknown[0], ids)}"
        )


def nearest(id_: str, ids: Collection[str]) -> str:
    """A hint to end a message with, or nothing."""
    close = get_close_matches(id_, list(islice(ids, 5000)), n=1, cutoff=0.8)
    return f" (the nearest id is {close[0]})" if close else ""
