"""Loads a suite of any type: read, select, build, hash."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import rfc8785

from benchgate.api.suite import Exclusion, Source, SuiteSpec
from benchgate.digest import sha256
from benchgate.errors import InputError
from benchgate.files import Fetched
from benchgate.suites import swe_bench
from benchgate.suites.formats import read_rows
from benchgate.suites.rows import Row
from benchgate.suites.selection import select
from benchgate.suites.swe_bench import Problem


class SuiteType(Protocol):
    """What the module of a suite type provides."""

    @property
    def DEFAULT_ENVIRONMENTS(self) -> Sequence[Source]: ...

    def build(self, rows: Sequence[Row], environments: Iterable[Fetched]) -> tuple[list[Problem], str | None]:
        """One problem per row, and the origin of the environments, if any were needed."""

    def doubts(self, problem: Problem) -> list[str]:
        """What is allowed, but probably a mistake."""


TYPES: Mapping[str, SuiteType] = {"swe-bench": swe_bench}


@dataclass(frozen=True)
class Suite:
    problems: list[Problem]
    """The selected ones, sorted by id."""
    digest: str
    """Over the RFC 8785 list of the problems' hashes, so that it can be recomputed from receipts."""
    origin: str
    source_sha256: str
    environments_origin: str | None
    excluded: list[Exclusion]
    all_ids: frozenset[str]
    """Before selection."""


def suite_type(name: str) -> SuiteType:
    if name not in TYPES:
        raise InputError(f"there is no suite type {name!r}; use {' or '.join(TYPES)}")
    return TYPES[name]


def load_suite(spec: SuiteSpec, fetch: Callable[[Source], Fetched]) -> Suite:
    """Only selected rows must be valid, so `exclude` can set a broken one aside."""
    kind = suite_type(spec.type)
    fetched = fetch(spec.source)
    rows = read_rows(fetched)
    chosen = select(rows, spec, fetched.origin)
    sources = [spec.environments_from] if spec.environments_from else kind.DEFAULT_ENVIRONMENTS
    # `map` is lazy: a set of environments is fetched only if a row still needs one.
    return _assemble(kind, fetched, rows, chosen, map(fetch, sources), spec.exclude or [])


def read_suite(
    fetched: Fetched,
    type_name: str = "swe-bench",
    *,
    environments: Fetched | None = None,
    only: Collection[str] | None = None,
) -> Suite:
    """A suite from files at hand. Ids in `only` that it lacks are passed over."""
    kind = suite_type(type_name)
    rows = read_rows(fetched)
    chosen = sorted(rows.keys() if only is None else rows.keys() & set(only))
    return _assemble(kind, fetched, rows, chosen, [environments] if environments else [], [])


def _assemble(
    kind: SuiteType,
    fetched: Fetched,
    rows: Mapping[str, Row],
    chosen: list[str],
    environments: Iterable[Fetched],
    excluded: list[Exclusion],
) -> Suite:
    problems, environments_origin = kind.build([rows[id_] for id_ in chosen], environments)
    return Suite(
        problems=problems,
        digest=sha256(rfc8785.dumps([sha256(problem.canonical()) for problem in problems])),
        origin=fetched.origin,
        source_sha256=fetched.sha256,
        environments_origin=environments_origin,
        excluded=sorted(excluded, key=lambda exclusion: exclusion.id),
        all_ids=frozenset(rows),
    )
