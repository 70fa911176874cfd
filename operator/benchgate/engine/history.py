"""An index of the runs of one CID on one suite, so that a manifest shows if it is the best of five."""

from benchgate.engine.plan import Plan
from benchgate.receipts.schema import EarlierRun, Summary
from benchgate.wire.folder import Folder


def note_start(folder: Folder, plan: Plan) -> None:
    """Written before any pod starts, so that a run which is abandoned shows too."""
    if index := _index(folder, plan):
        index.write(f"{plan.description.run.uid}/1-started", _entry(folder, plan))


def note_finish(folder: Folder, plan: Plan, summary: Summary, manifest_sha: str) -> None:
    results = {
        "verdict": summary.verdict,
        "k_score": summary.k_score,
        "accuracy": summary.components["accuracy"],
        "manifest_sha": manifest_sha,
    }
    if index := _index(folder, plan):
        index.write(f"{plan.description.run.uid}/2-finished", _entry(folder, plan).model_copy(update=results))


def other_runs(folder: Folder, plan: Plan) -> list[EarlierRun]:
    index = _index(folder, plan)
    if index is None:
        return []
    latest = {key.partition("/")[0]: key for key in sorted(index.keys(""))}
    latest.pop(plan.description.run.uid, None)
    runs = (index.require(key, EarlierRun) for key in latest.values())
    return sorted(runs, key=lambda run: (run.started_at, run.uid))


def _entry(folder: Folder, plan: Plan) -> EarlierRun:
    run = plan.description.run
    return EarlierRun(**run.model_dump(), started_at=plan.description.started_at, uri=folder.uri())


def _index(folder: Folder, plan: Plan) -> Folder | None:
    about = plan.description
    if about.artifact_cid is None:
        return None
    cid, suite = (digest.rpartition(":")[2] for digest in (about.artifact_cid, about.suite.digest))
    return folder.at(f"history/{about.run.namespace}/{cid}/{suite}/")
