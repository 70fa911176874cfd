"""`benchgate verify` on made-up receipts of an agent's run, beside their Ed25519 checks alone."""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchgate.digest import sha256
from benchgate.receipts import Attempt, Issuer, ProblemResult, PublicKey, RunDescription, issue
from benchmarks.performance.figures import Target, expect, in_turns, median_of, peak_mb

_COUNT = int(os.environ.get("RECEIPTS") or 100_000)
_TIME = "2026-01-01T10:00:00Z"
# It tells its own peak, since the one that `wait4` gives starts from its parent's.
_CLI = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module("benchgate.cli", run_name="__main__")
"""


def measure() -> list[Target]:
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        write_run(large, _COUNT)
        write_run(small, _COUNT // 10)
        results = in_turns(
            {
                "bare": lambda: (_bare_s(large), 0.0),
                "large": lambda: _verify(large, _COUNT),
                "small": lambda: _verify(small, _COUNT // 10),
            }
        )
        print(f"a receipt: {(large / 'receipts.jsonl').stat().st_size // _COUNT} bytes")
    bare = median_of("Ed25519 alone", [s for s, _ in results["bare"]], "s")
    ours = median_of(f"verify, {_COUNT:,} receipts", [s for s, _ in results["large"]], "s")
    peaks = [median_of(f"peak, {name}", [mb for _, mb in results[name]], "MB") for name in ("large", "small")]
    return [
        Target("verify against Ed25519 alone", ours / bare, at_most=2.5),
        Target("its memory against a tenth of the receipts", peaks[0] / peaks[1], at_most=1.2),
    ]


def write_run(folder: Path, count: int) -> None:
    description = RunDescription.model_validate(
        {
            "run": {"namespace": "team", "name": "nightly", "uid": "0e9c1f0a-6a57-4a3e-9d3b-5b1f6c2d7e80"},
            "benchmark": "swe-bench",
            "subject": "artifact",
            "artifact_cid": f"cidv1:{sha256(b'artifact')}",
            "artifact": {"model": {"name": "coder"}},
            "suite": {"digest": sha256(b"suite"), "origin": "made up", "problems": count},
            "seed": 42,
            "reruns": 1,
            "latency_budget_ms": 120_000,
            "gate": {"accuracy": 0.3},
            "sandbox": {"timeout": "30m"},
            "runner_image": "runner:1",
            "benchgate_version": "0.1.0",
            "started_at": _TIME,
            "finished_at": _TIME,
        }
    )
    issuer = Issuer.generate()
    evidence = issue(description, _results(count), issuer)
    folder.mkdir()
    (folder / "receipts.jsonl").write_bytes(evidence.receipts)
    (folder / "manifest.json").write_bytes(evidence.manifest)
    folder.with_suffix(".pub").write_bytes(issuer.public_pem())


def _results(count: int) -> Iterator[ProblemResult]:
    chance = random.Random(1)
    for number in range(count):
        resolved = chance.random() < 0.5
        blobs = ("patch_sha", "log_sha", "transcript_sha", "task_image_digest")
        attempt = {
            "nonce": 0,
            "outcome": "resolved" if resolved else "unresolved",
            "score": float(resolved),
            "tests": {
                "fail_to_pass_passed": 3 if resolved else 1,
                "fail_to_pass_total": 3,
                "pass_to_pass_passed": 50,
                "pass_to_pass_total": 50,
            },
            **{name: sha256(chance.randbytes(8)) for name in blobs},
            "sampler_seed": chance.getrandbits(31),
            "latency_ms": round(chance.lognormvariate(10.5, 0.7)),
            "model_calls": chance.randrange(5, 60),
            "tokens_input": chance.randrange(10**4, 10**6),
            "tokens_output": chance.randrange(10**3, 10**4),
            "cost": round(chance.random(), 6),
            "model_name": "coder",
            "task_image": f"tasks/problem-{number}:latest",
            "isolation": "enforced",
            "hardware": {"cpu": "made up"},
            "finished_at": _TIME,
        }
        yield ProblemResult(f"problem-{number:07}", sha256(b"%d" % number), [Attempt.model_validate(attempt)])


def _bare_s(folder: Path) -> float:
    """Only the checks are timed: the messages are cut out and the signatures decoded beforehand."""
    key, pairs = PublicKey.from_pem(folder.with_suffix(".pub").read_bytes()), []
    for line in (folder / "receipts.jsonl").read_bytes().splitlines():
        signature = json.loads(line)["signature"].encode()
        pairs.append((base64.b64decode(signature), line.replace(b',"signature":"%b"' % signature, b"")))
    started = time.monotonic()
    held = sum(key.verifies(*pair) for pair in pairs)
    took = time.monotonic() - started
    expect(held, len(pairs), "signatures that hold")
    return took


def _verify(folder: Path, count: int) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes."""
    words = "verify", folder, "--key", folder.with_suffix(".pub"), "-o", "json"
    started = time.monotonic()
    done = subprocess.run([sys.executable, "-c", _CLI, *words], capture_output=True, text=True, check=False)
    took = time.monotonic() - started
    said = json.loads(done.stdout)
    expect((said["ok"], sum(said["outcomes"].values())), (True, count), "what verify said")
    return took, peak_mb(done.stderr)
