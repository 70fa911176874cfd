"""Turns a finished run into signed evidence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchgate.errors import InputError
from benchgate.receipts import claims, merkle, signatures
from benchgate.receipts.keys import Issuer
from benchgate.receipts.schema import ProblemResult, RunDescription, Summary
from benchgate.scoring.kscore import K_SCORE_VERSION


@dataclass(frozen=True)
class Evidence:
    receipts: bytes
    """The content of receipts.jsonl."""
    manifest: bytes
    """The content of manifest.json. Store it last: it closes the run."""
    summary: Summary


def issue(description: RunDescription, problems: Iterable[ProblemResult], issuer: Issuer) -> Evidence:
    """The same inputs, in any order, give the same bytes. What would not verify is refused, not signed."""
    predicate = {**description.model_dump(mode="json"), "k_score_version": K_SCORE_VERSION}
    with _signing(f"the run {description.run.name}"):
        settings = claims.Settings.read(predicate)
        settings.check_supported()
    # Signed as they come, so that a large run's attempts are never all in memory.
    signed = sorted(
        (_receipt(result, settings, issuer) for result in problems), key=lambda pair: pair[0].problem_id
    )
    with _signing(f"the run {description.run.name}"):
        _refuse(claims.coverage_faults([problem.problem_id for problem, _ in signed], settings))

    measured, lines = zip(*signed, strict=True)
    receipts = b"".join(line + b"\n" for line in lines)
    scores, reasons = claims.run_claims(measured, settings)
    tree = {"count": len(lines), "merkle_root": merkle.root(lines)}
    statement = {
        "_type": claims.STATEMENT_TYPE,
        "subject": claims.subject_claims(receipts, settings),
        "predicateType": claims.PREDICATE_TYPE,
        "predicate": {
            **predicate,
            **scores,
            "reasons": reasons,
            "receipts": tree,
            "compliance": {"packs": []},
            "dependencies": {"cve_audit": {"status": "not-run"}},
        },
    }
    with _signing(f"the manifest of {description.run.name}"):
        manifest = signatures.seal_manifest(statement, issuer)
    return Evidence(receipts, manifest, Summary.model_validate({**scores, **tree, "reasons": reasons}))


def _receipt(
    result: ProblemResult, settings: claims.Settings, issuer: Issuer
) -> tuple[claims.Problem, bytes]:
    attempts = sorted(result.attempts, key=lambda attempt: attempt.nonce)
    raw = {
        "problem_id": result.problem_id,
        "input_sha": result.input_sha,
        "attempts": [attempt.model_dump(mode="json") for attempt in attempts],
    }
    with _signing(f"the receipt of {result.problem_id}"):
        problem = claims.Problem.read(raw)
        _refuse(claims.attempt_faults(problem, settings))
        derived = claims.membership_claims(settings, issuer.key_id) | claims.receipt_claims(problem, settings)
        return problem, signatures.seal_receipt(raw | derived, issuer)


def _refuse(faults: list[str]) -> None:
    if faults:
        raise InputError("; ".join(faults[:5]))


@contextmanager
def _signing(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot sign {what}: {error}") from None
