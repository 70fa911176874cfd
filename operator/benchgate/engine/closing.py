"""Signs a finished run's evidence, once, however often it is asked to."""

from benchgate.engine import history, rows
from benchgate.engine.attempts import Attempts
from benchgate.engine.journal import Journal
from benchgate.engine.plan import Plan, timestamp
from benchgate.receipts import MANIFEST, RECEIPTS
from benchgate.receipts.issuing import hopeless, issue
from benchgate.receipts.keys import Issuer
from benchgate.receipts.schema import Summary
from benchgate.wire.folder import Folder
from benchgate.wire.messages import Message

_CLOSING_KEY = "work/closing"


class Closing(Message):
    """Names the one pair of files that the run publishes, so that a crash between the two mixes nothing."""

    receipts_sha: str
    manifest_sha: str
    summary: Summary
    finished_at: str


def stored_closing(folder: Folder) -> Closing | None:
    return folder.read(_CLOSING_KEY, Closing)


def cannot_pass(folder: Folder, plan: Plan, now: float) -> bool:
    """Even if every remaining attempt were perfect. It reads the whole journal."""
    attempts = Attempts(folder, plan, Journal(folder).replay())
    finished = list(attempts.results(partial=True))
    return hopeless(plan.description, finished, scan=attempts.scan(), judged_at=timestamp(now))


def close(folder: Folder, plan: Plan, issuer: Issuer, now: float, *, partial: bool = False) -> Closing:
    closing = stored_closing(folder) or folder.write(_CLOSING_KEY, _sign(folder, plan, issuer, now, partial))
    folder.publish(RECEIPTS, folder.blob(closing.receipts_sha))
    # Last, since a manifest means that the run is closed.
    folder.publish(MANIFEST, folder.blob(closing.manifest_sha))
    history.note_finish(folder, plan, closing.summary, closing.manifest_sha)
    return closing


def _sign(folder: Folder, plan: Plan, issuer: Issuer, now: float, partial: bool) -> Closing:
    rows.unpack(folder, plan, rows.only_packed(folder, plan))
    description = plan.description.model_copy(
        update={"finished_at": timestamp(now), "earlier_runs": history.other_runs(folder, plan)}
    )
    attempts = Attempts(folder, plan, Journal(folder).replay())
    results = attempts.results(partial=partial)
    evidence = issue(description, results, issuer, scan=attempts.scan(), partial=partial)
    return Closing(
        receipts_sha=folder.put_blob(evidence.receipts),
        manifest_sha=folder.put_blob(evidence.manifest),
        summary=evidence.summary,
        finished_at=description.finished_at,
    )
