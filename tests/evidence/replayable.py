"""Runs that the engine settled from blobs such as pods deliver, and what a dishonest issuer makes of them."""

import json
from dataclasses import replace

from benchgate.engine.attempts import Attempts
from benchgate.engine.journal import Journal
from benchgate.engine.rows import only_packed, unpack
from benchgate.evidence.deep import check_deep
from benchgate.evidence.run import read_run
from benchgate.evidence.stored import Stored
from benchgate.receipts import Attempt, issue
from benchgate.store.directory import DirectoryStore
from benchgate.wire.messages import Report, Request, Usage, transcript
from tests.engine import test_speedups as timing
from tests.engine.builders import HALF, ISSUER, MODEL, PASSING, Run, call

PATCH = b"--- a/f.py\n+++ b/f.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
VERIFIER = {"verifier": {"model": MODEL}}


def solve(run, step, patch, epilogue=b""):
    calls = [call(Request(problem_id="", messages=[], options={}), text) for text in ("ls", "done")]
    outputs = {"transcript": transcript(calls) + epilogue} | ({"patch": patch} if patch else {})
    digests = {name: run.folder.put_blob(data) for name, data in outputs.items()}
    run.end(step, Report(ending="finished", outputs=digests, usage=Usage.of(calls)))


def voting(*ballots):
    """Gives every key of each question the next of these votes."""
    remaining = iter(ballots)

    def reply(request):
        keys = request.options.response_format["json_schema"]["schema"]["required"]
        return json.dumps(dict.fromkeys(keys, next(remaining)))

    return reply


def patches(path):
    """a is resolved, b is not, c has no patch and d times out. The verifier doubts b and a's second rerun."""
    run = Run(path, "abcd", reruns=2, artifact=VERIFIER)
    custom_agents = b'{"kept":0,"messages":[{"role":"output","content":"bye"}]}\n'
    for step in run.due("solve"):
        solve(run, step, None if step.problem == 2 else PATCH, custom_agents * (step.problem == 1))
    a, b, d = run.due("test")
    run.finish(a, log=PASSING)
    run.finish(b, log=HALF)
    run.end(d, Report(ending="timeout"))
    run.answer("verify", voting(True, False, True, False, False, True))
    return run


def leaking(path):
    """b's tests print the canary, and the Artifact lacks a declaration."""
    run = Run(path, artifact={"compliance": {"packs": ["code-sandbox", "nist-ai-rmf"]}})
    for step in run.due("solve"):
        solve(run, step, PATCH)
    a, b = run.due("test")
    run.finish(a, log=PASSING)
    run.finish(b, log=PASSING + b"\n" + run.plan.description.compliance.canary.encode())
    return run


def gold(path):
    run = Run(path, control="gold")
    for step in run.due("test"):
        run.finish(step, log=PASSING)
    return run


def labels(path, batches=None, **spec):
    """a is right, b is wrong and c times out."""
    rows = [
        {"id": name, "input": f"text {name}", "expected": "no" if name == "b" else "yes"} for name in "abc"
    ]
    suite = {"type": "classification", "constrainedDecoding": False}
    run = Run(path, rows=rows, suite=suite, reruns=2, **{"batch": {"size": 4}} | spec)
    run.answer("ask", lambda request: None if request.problem_id == "c" else "yes", batches)
    return run


def essays(path):
    """The judge accepts a's first rerun only, and b says nothing."""
    rows = [{"id": name, "input": f"text {name}", "expected": "reference"} for name in "ab"]
    suite = {"type": "generation", "judge": {"model": MODEL}}
    run = Run(path, rows=rows, suite=suite, reruns=2, artifact=VERIFIER)
    run.answer("ask", lambda request: "an answer" if request.problem_id == "a" else " ")
    run.answer("judge", voting(True, False))
    run.answer("verify", voting(False, True))
    return run


def speedups(path):
    """a is correct, b breaks a test, c cheats and d has no patch."""
    run = timing.speedup(path, "abcd")
    for step, patch in zip(run.due("solve"), (timing.HONEST, timing.HONEST, timing.CHEAT, ""), strict=True):
        solve(run, step, patch.encode())
    for step, status in zip(run.due("test"), ("PASSED", "FAILED", "PASSED"), strict=True):
        run.finish(step, log=timing.log(status))
    for step in run.due("time"):
        run.finish(step, timed=timing.timed(candidate=200) if step.patch_sha else timing.timed())
    return run


def signed(run, changes=None, partial=False, **described):
    """`changes` maps a problem to new fields for its attempts, or to a function that gives them.

    The result passes a plain `verify`: only the blobs can show a change.
    """
    unpack(run.folder, run.plan, only_packed(run.folder, run.plan))
    results = []
    for result in Attempts(run.folder, run.plan, Journal(run.folder).replay()).results(partial=partial):
        change = (changes or {}).get(result.problem_id, {})
        dumps = [attempt.model_dump() for attempt in result.attempts]
        attempts = [Attempt(**each | (change(each) if callable(change) else change)) for each in dumps]
        results.append(replace(result, attempts=attempts))
    return issue(run.plan.description.model_copy(update=described), results, ISSUER, partial=partial)


def deep(run, evidence):
    stored = Stored("run", DirectoryStore(run.path), evidence.manifest, evidence.receipts)
    return check_deep(read_run(stored, ISSUER.public_key))


def publish(run, evidence):
    (run.path / "manifest.json").write_bytes(evidence.manifest)
    (run.path / "receipts.jsonl").write_bytes(evidence.receipts)
    return run.path
