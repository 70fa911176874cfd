"""Checks a run's evidence, offline, against a public key that the caller trusts.

1. The key signed the manifest. Nothing in the manifest is read before that is known.
2. The receipts are the ones that the manifest closed: their count, Merkle root and hash.
3. Each receipt is canonical, signed by the key and of this run. Its attempts earn their scores, and its
   other fields follow from its attempts.
4. Each problem of the suite has one receipt.
5. The manifest's scores follow from the receipts, and its verdict from its gate.

Signatures are checked over the stored JSON, so fields that this version does not know are covered too.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchgate.errors import InputError
from benchgate.receipts import canonical, claims, merkle, signatures
from benchgate.receipts.keys import PublicKey
from benchgate.receipts.schema import Summary


@dataclass(frozen=True)
class Verification:
    problems: list[str]
    """Everything that is wrong. They quote the evidence, so print them as untrusted text."""
    summary: Summary | None = None
    """The recomputed results. Evidence that does not hold has none."""
    predicate: dict[str, Any] = field(default_factory=dict)
    """What the manifest states. Empty unless the evidence holds."""

    @property
    def ok(self) -> bool:
        return self.summary is not None


def verify(manifest: bytes, receipts: bytes, key: PublicKey) -> Verification:
    """Reports bad evidence, however malformed, and never raises on it."""
    try:
        statement = signatures.open_manifest(manifest, key)
        settings = _settings(statement)
    except InputError as error:
        return Verification([f"manifest: {error}"])
    predicate = statement["predicate"]

    lines = receipts.removesuffix(b"\n").split(b"\n") if receipts else []
    tree = {"count": len(lines), "merkle_root": merkle.root(lines)}
    problems = [f"manifest: {fault}" for fault in _closure_faults(statement, settings, receipts, tree)]

    measured: list[claims.Problem] = []
    for number, line in enumerate(lines, start=1):
        name = f"receipt {number}"
        try:
            receipt = canonical.loads(line)
            if isinstance(receipt.get("problem_id"), str):
                name += f" ({receipt['problem_id'][:256]})"
            _authenticate(receipt, line, settings, key)
            problem = claims.Problem.read(receipt)
        except InputError as error:
            problems.append(f"{name}: {error}")
            continue
        problems += [f"{name}: {fault}" for fault in _arithmetic_faults(receipt, problem, settings)]
        measured.append(problem)

    if len(measured) == len(lines):
        problem_ids = [problem.problem_id for problem in measured]
        problems += [f"receipts: {fault}" for fault in claims.coverage_faults(problem_ids, settings)]
    # Scores over broken receipts would mean nothing.
    if problems:
        return Verification(problems)

    try:
        scores, reasons = claims.run_claims(measured, settings)
    except InputError as error:
        return Verification([f"manifest: {error}"])
    if faults := list(_differences(predicate, scores, "the receipts give")):
        return Verification([f"manifest: {fault}" for fault in faults])
    return Verification([], Summary.model_validate({**scores, **tree, "reasons": reasons}), predicate)


def _settings(statement: Mapping[str, Any]) -> claims.Settings:
    if statement.get("_type") != claims.STATEMENT_TYPE:
        raise InputError("is not an in-toto Statement")
    if (kind := statement.get("predicateType")) != claims.PREDICATE_TYPE:
        raise InputError(f"the predicate type {_show(kind)} is unknown to this benchgate: upgrade it")
    settings = claims.Settings.read(statement.get("predicate"))
    settings.check_supported()
    return settings


def _closure_faults(
    statement: Mapping[str, Any], settings: claims.Settings, receipts: bytes, tree: Mapping[str, Any]
) -> Iterator[str]:
    stated = statement["predicate"].get("receipts")
    yield from _differences(stated if isinstance(stated, dict) else {}, tree, "the receipts give")
    subjects = statement.get("subject")
    for subject in claims.subject_claims(receipts, settings):
        if not isinstance(subjects, list) or subject not in subjects:
            yield f"its subjects do not include {subject['name']} with sha256:{subject['digest']['sha256']}"


def _authenticate(receipt: Mapping[str, Any], line: bytes, settings: claims.Settings, key: PublicKey) -> None:
    # One spelling only: with a repeated name, say, two JSON readers could see two different receipts.
    if canonical.dumps(receipt) != line:
        raise InputError("is not in canonical form (RFC 8785)")
    if not signatures.receipt_is_signed(receipt, key):
        raise InputError("is not signed by the key: it was changed, or has another issuer")
    if faults := list(_differences(receipt, claims.membership_claims(settings, key.key_id), "this run has")):
        raise InputError(f"does not belong to this run: {faults[0]}")


def _arithmetic_faults(
    receipt: Mapping[str, Any], problem: claims.Problem, settings: claims.Settings
) -> list[str]:
    return claims.attempt_faults(problem, settings) or list(
        _differences(receipt, claims.receipt_claims(problem, settings), "its attempts give")
    )


def _differences(stated: Mapping[str, Any], expected: Mapping[str, Any], source: str) -> Iterator[str]:
    for name, value in expected.items():
        if name not in stated:
            yield f"{name} is missing"
        elif not _same(stated[name], value):
            yield f"{name} is {_show(stated[name])}, but {source} {_show(value)}"


def _same(left: Any, right: Any) -> bool:
    """Equal as JSON, where 1 is 1.0 but is not true."""
    try:
        return canonical.dumps(left) == canonical.dumps(right)
    except InputError:
        return False


def _show(value: Any) -> str:
    try:
        text = canonical.dumps(value).decode()
    except InputError:
        text = json.dumps(value) if isinstance(value, float | str) else "unreadable"
    return text if len(text) <= 200 else f"{text[:200]}..."
