"""Exactly once, in the store."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from benchgate.engine import history, journal, settling
from benchgate.engine.closing import close
from benchgate.engine.orders import step_inputs
from benchgate.errors import UnavailableError
from benchgate.receipts import Issuer
from benchgate.receipts.verify import verify
from benchgate.store.directory import DirectoryStore
from benchgate.wire.folder import End, TamperedError, calls_prefix, end_key
from benchgate.wire.messages import Call, Report
from tests.engine.builders import HALF, PASSING, Run

ISSUER = Issuer.generate()


def finished(path, **spec):
    run = Run(path, **spec)
    history.note_start(run.folder, run.plan)
    for step in run.due("solve"):
        run.finish(step, patch=b"patch")
    for step, log in zip(run.due("test"), (PASSING, HALF), strict=True):
        run.finish(step, log=log)
    return run


def test_a_restart_reads_checkpoints_and_reaches_the_same_state(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "PAGES_PER_CHECKPOINT", 3)
    run = Run(tmp_path, reruns=5)
    for step in run.due("solve")[:7]:
        run.finish(step, patch=step.key.encode())
    before = (run.due("solve"), run.due("test"), run.state.cost)
    for number in range(6):
        (run.path / f"work/journal/{number:08}").unlink()

    run.restart()
    assert (run.due("solve"), run.due("test"), run.state.cost) == before


def test_reruns_that_start_together_write_their_statement_once(tmp_path, monkeypatch):
    run, written, put = Run(tmp_path, problems=["a"], reruns=8), [], DirectoryStore.put

    def slowly(store, key, body):
        written.append(key)
        time.sleep(0.05)
        return put(store, key, body)

    def statement(step):
        return run.folder.blob(step_inputs(run.folder, run.plan, step)["statement"])

    monkeypatch.setattr(DirectoryStore, "put", slowly)
    with ThreadPoolExecutor(8) as pool:
        statements = list(pool.map(statement, run.due("solve")))
    assert (len(statements), len(set(statements)), len(written)) == (8, 1, 1)


def test_a_shared_blob_that_could_not_be_written_is_written_next_time(tmp_path, monkeypatch):
    folder = Run(tmp_path).folder
    with monkeypatch.context() as broken:
        broken.setattr(DirectoryStore, "put", Mock(side_effect=UnavailableError("down")))
        with pytest.raises(UnavailableError):
            folder.put_shared(b"text")
    assert folder.blob(folder.put_shared(b"text")) == b"text"


def test_two_operators_see_one_history(tmp_path):
    one, two = Run(tmp_path), Run(tmp_path)
    a, b = one.due("solve")
    one.finish(a)
    two.finish(b)
    assert two.due("solve") == one.due("solve") == [b]


def test_a_pods_report_beats_a_later_fault(tmp_path):
    run = Run(tmp_path)
    step = run.due("solve")[0]
    reported = run.folder.write(
        end_key(step.key, 0), End(report=Report(ending="finished"), retry_token="", at=1)
    )
    assert (
        settling.impose_end(run.folder, step, 0, End(report=Report(ending="timeout"), retry_token="", at=2))
        == reported
    )


def test_an_evicted_pods_calls_still_count(tmp_path):
    run = Run(tmp_path)
    step = run.due("solve")[0]
    for number in (1, 2):
        run.folder.write(
            f"{calls_prefix(step.key, 0)}{number:05}", Call(kept=0, messages=[], reply={}, latency_ms=40)
        )
    end = End(report=Report(ending="disk_exceeded"), retry_token="", at=1)
    report = settling.impose_end(run.folder, step, 0, end).report
    assert (report.ending, report.usage.latency_ms) == ("disk_exceeded", 80)
    assert run.folder.blob(report.outputs["transcript"]).count(b"\n") == 2


def test_closing_twice_gives_one_set_of_evidence_that_verifies(tmp_path):
    run = finished(tmp_path, reruns=2, suite={"partialCredit": True}, gate={"accuracy": 0.75})
    closing = close(run.folder, run.plan, ISSUER, 200)
    (run.path / "manifest.json").unlink()
    assert close(run.folder, run.plan, Issuer.generate(), 300) == closing

    manifest, receipts = ((run.path / name).read_bytes() for name in ("manifest.json", "receipts.jsonl"))
    result = verify(manifest, receipts, ISSUER.public_key)
    assert (result.problems, result.summary.verdict) == ([], "Passed")
    assert result.summary.components == {"accuracy": 0.75, "stability": 1, "latency": 1}


def test_the_empty_control_earns_no_partial_credit(tmp_path):
    run = Run(tmp_path, "a", control="empty", suite={"partialCredit": True})
    run.finish(*run.due("test"), log=HALF)
    assert close(run.folder, run.plan, ISSUER, 200).summary.components == {"accuracy": 0}


def test_earlier_runs_show_whether_they_finished_or_not(tmp_path):
    first = finished(tmp_path, uid="u1")
    close(first.folder, first.plan, ISSUER, 200)
    finished(tmp_path, uid="u2")
    last = finished(tmp_path, uid="u3")
    others = history.other_runs(last.folder, last.plan)
    assert [(run.uid, run.accuracy) for run in others] == [("u1", 0.5), ("u2", None)]

    # As after a new gateway key: the run still shows, and its results are not vouched for.
    (entry,) = tmp_path.glob("history/**/2-finished")
    entry.write_bytes(b"0" + entry.read_bytes())
    unreadable = history.other_runs(last.folder, last.plan)[0]
    assert unreadable == others[0].model_copy(
        update=dict.fromkeys(["verdict", "k_score", "accuracy", "manifest_sha"])
    )


@pytest.mark.parametrize("harm", ["edit", "move", "drop-first", "drop-last", "manifest"])
def test_an_altered_store_is_never_signed(tmp_path, harm):
    run = finished(tmp_path)
    pages = sorted((run.path / "work/journal").iterdir())
    if harm == "edit":
        pages[-1].write_bytes(pages[-1].read_bytes().replace(b"unresolved", b"resolved"))
    elif harm == "move":
        pages[-1].write_bytes(pages[-2].read_bytes())
    elif harm == "manifest":
        (run.path / "manifest.json").write_text(json.dumps({}))
    else:
        pages[0 if harm == "drop-first" else -1].unlink()
    with pytest.raises(TamperedError):
        close(run.folder, run.plan, ISSUER, 200)


def test_an_altered_log_is_never_graded(tmp_path):
    run = Run(tmp_path, "a", control="gold")
    digest = run.folder.put_blob(HALF)
    (run.path / "blobs" / digest.replace(":", "/")).write_bytes(PASSING)
    with pytest.raises(TamperedError):
        run.end(*run.due("test"), Report(ending="finished", outputs={"log": digest}))
