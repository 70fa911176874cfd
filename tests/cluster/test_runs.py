"""A run's life, with fixed patches."""

import gzip
import json
from urllib.request import urlopen

from hack import trial
from tests.cluster.team import PATHSPEC, condition, demo_rows, eventually, jsonl, scripted_row
from tests.scripted_model import Raw


def metrics():
    with urlopen(f"http://{trial.service_address('benchgate-operator')}:9090/metrics") as page:
        return page.read().decode()


def test_the_gold_control_passes_and_leaves_signed_receipts(team):
    rows = demo_rows()
    skipped = {"id": rows[0]["instance_id"], "reason": "to show an exclusion"}
    team.run(control="gold", suite=team.rows(rows) | {"exclude": [skipped]}, gate={"accuracy": 1})
    evidence = team.completed()

    assert evidence.outcomes == {row["instance_id"]: "resolved" for row in rows[1:]}
    assert evidence.status["components"] == {"accuracy": 1}
    assert evidence.status["unmeasured"] == ["stability", "latency", "compliance", "verifier"]
    assert evidence.status["suite"]["excluded"] == 1
    attempt = evidence.attempt(PATHSPEC)
    assert (attempt["isolation"], attempt["task_image_digest"][:7]) == ("enforced", "sha256:")
    assert attempt["hardware"]["cpu"]
    assert "PASSED tests/test_03_pathspec.py" in evidence.blob(attempt["log_sha"])
    table = dict(zip(*map(str.split, team.kubectl("get", "benchmarkruns").splitlines()), strict=True))
    shown = [table[column] for column in ("PHASE", "PROGRESS", "ACCURACY", "K", "VERDICT")]
    assert shown == ["Completed", "3/3", "1", "0.4", "Passed"]
    assert {"Running", "GatePassed"} <= set(team.events())
    series = f'benchgate_run_k_score{{namespace="{team.namespace}",run="run"}} 0.4'
    assert series in metrics()
    eventually(lambda: not team.kubectl("get", "pods", "-o", "name"))

    team.edit(ttlAfterFinished="1s")
    eventually(lambda: not team.kubectl("get", "benchmarkruns", "-o", "name"))
    eventually(lambda: series not in metrics())
    assert "manifest.json" in evidence.keys("")


def test_predictions_from_a_url_on_a_suite_from_s3(team, server):
    rows = demo_rows()
    good, broken, empty, missing = (row["instance_id"] for row in rows)
    team.store.put(f"namespaces/{team.namespace}/suite.json.gz", gzip.compress(json.dumps(rows).encode()))
    patches = {good: rows[0]["patch"], broken: rows[0]["patch"], empty: None}
    server.answer = lambda _: Raw(
        200, jsonl({"instance_id": k, "model_patch": v} for k, v in patches.items())
    )
    suite = {"source": {"s3": {"key": "suite.json.gz"}}}
    team.run(predictions={"source": {"url": f"{server.url}/p.jsonl"}}, suite=suite, gate={"accuracy": 0.5})
    evidence = team.completed()

    assert evidence.outcomes == {
        good: "resolved",
        broken: "patch_failed",
        empty: "empty_patch",
        missing: "no_prediction",
    }
    assert (evidence.status["verdict"], evidence.status["components"]) == ("Failed", {"accuracy": 0.25})
    assert "0.25" in condition(evidence.status, "Stalled")["message"]


def test_a_missing_image_is_an_error_and_a_new_token_resumes(team):
    image = f"localhost/late/{team.namespace}:dev"
    rows = [scripted_row("a", "true"), scripted_row("b", "true", image=image)]
    team.run(
        control="empty",
        suite=team.rows(rows),
        parallelism=1,
        retry={"limit": 0},
        sandbox={"startupTimeout": "20s"},
    )
    assert image in team.stopped("ImagePullFailed")
    assert team.status()["progress"] | {"summary": ""} == {
        "total": 2,
        "done": 1,
        "running": 0,
        "errored": 1,
        "lostTries": 1,
        "summary": "",
    }

    trial.command("ctr", "-n", "k8s.io", "images", "tag", rows[0]["image"], image)
    try:
        team.edit(retry={"token": "again"})
        evidence = team.completed()
    finally:
        trial.command("ctr", "-n", "k8s.io", "images", "remove", image)
    assert evidence.outcomes == {"a": "resolved", "b": "resolved"}
    assert [evidence.attempt(name)["lost_tries"] for name in "ab"] == [0, 1]


def test_suspending_removes_the_pods_and_so_does_deleting(team):
    team.run(
        control="empty", suite=team.rows(scripted_row(name, "sleep 600") for name in "abc"), parallelism=2
    )
    team.until(lambda status: status.get("progress", {}).get("running") == 2)
    assert len(team.pods()) == 2

    team.edit(suspend=True)
    assert team.until_reason("Suspended")["progress"]["errored"] == 0
    eventually(lambda: not team.pods())

    team.edit(suspend=False, parallelism=3)
    eventually(lambda: len(team.pods()) == 3)
    team.kubectl("delete", "benchmarkrun", "run")
    eventually(lambda: not team.kubectl("get", "pods", "-o", "name"))
    # The fence outlives every run, so no pod is ever without it.
    assert "benchgate-sandbox-" in team.kubectl("get", "networkpolicies")


def test_a_run_waits_for_its_suite_and_for_a_quota(team):
    team.apply("ResourceQuota", "none", spec={"hard": {"pods": "0"}})
    team.run(control="empty", suite={"source": {"configMap": {"name": "suite"}}})
    assert team.until_reason("ConfigMapNotFound")["phase"] == "Pending"
    team.rows([scripted_row("a", "true")])
    assert "quota" in condition(team.until_reason("PodRejected"))["message"]
    team.kubectl("delete", "resourcequota", "none")
    assert team.completed().outcomes == {"a": "resolved"}


def test_the_faults_of_the_code_under_test_are_outcomes(team):
    scripts = {
        "memory": "python3 -c 'bytearray(2**30)' || exit",
        "disk": "head -c 300M /dev/zero >/fill && sleep 600",
    }
    limits = {"memory": "200Mi", "ephemeral-storage": "100Mi"}
    team.run(
        control="empty",
        suite=team.rows(scripted_row(*item) for item in scripts.items()),
        sandbox={"resources": {"limits": limits}},
    )
    team.run(
        "slow",
        control="empty",
        suite=team.rows([scripted_row("hang", "sleep 600")], "slow"),
        sandbox={"timeout": "10s"},
    )

    assert team.completed("slow").outcomes == {"hang": "timeout"}
    evidence = team.completed()
    assert evidence.outcomes["disk"] == "disk_exceeded"
    # Running out of memory kills one process under cgroup v1, and the container under v2.
    assert evidence.outcomes["memory"] == "crashed" or "Killed" in evidence.blob(
        evidence.attempt("memory")["log_sha"]
    )
    assert evidence.status["progress"]["lostTries"] == evidence.status["components"]["accuracy"] == 0
