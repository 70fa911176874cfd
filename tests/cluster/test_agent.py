"""mini-swe-agent in real solve and test pods, against a scripted model."""

import json
import time

from tests.cluster.team import FIX_PATHSPEC, PATHSPEC, condition, demo_rows, eventually
from tests.scripted_model import SUBMIT, commands, observations

PRICE = {"inputPerMillion": 1, "outputPerMillion": 10}
SOLVE = commands(
    "git grep -n 'def match_file(' pathspec",
    FIX_PATHSPEC,
    """python -c "import pathspec; print(pathspec.PathSpec([]).match_file('a'))" """,
    "git diff -- pathspec/pathspec.py > patch.txt",
    SUBMIT,
)


def test_it_explores_edits_and_resolves(team, server):
    server.answer = SOLVE
    team.apply("Secret", "llm", stringData={"token": "sk-test\n"})
    server.model["endpoint"]["apiKeySecretRef"] = {"name": "llm", "key": "token"}
    artifact = team.artifact(
        model=server.model | {"price": PRICE}, sampling={"temperature": 0.3}, latencyBudget="1m"
    )
    suite = team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]}
    team.run(artifactRef=artifact, suite=suite, reruns=2, gate={"kMin": 0.7})
    assert "benchgate.dev/usable" in condition(team.until_reason("SecretNotUsable"))["message"]
    team.kubectl("label", "secret", "llm", "benchgate.dev/usable=true")
    evidence = team.completed()

    status = evidence.status
    assert (status["verdict"], status["kScore"], status["flipRate"]) == ("Passed", 0.7, 0)
    assert status["components"] == {"accuracy": 1, "stability": 1, "latency": 1}
    assert (status["tokens"], status["cost"]) == (11_000, 0.02)
    found, _, printed, _ = observations(server.requests[-1])
    assert "pathspec/pathspec.py" in found
    assert "False" in printed
    assert server.authorizations == {"Bearer sk-test"}
    attempts = evidence.receipts[PATHSPEC]["attempts"]
    pinned = {(request["model"], request["temperature"], request["seed"]) for request in server.requests}
    assert pinned == {("scripted", 0.3, attempt["sampler_seed"]) for attempt in attempts}
    assert len(pinned) == 2
    assert attempts[0]["model_fingerprint"] == "fp-test"
    assert "+\t\treturn bool(include)" in evidence.blob(attempts[0]["patch_sha"])
    calls = [json.loads(line) for line in evidence.blob(attempts[0]["transcript_sha"]).splitlines()]
    assert len(calls) == 5
    assert calls[0]["messages"] == server.requests[0]["messages"]
    # The two identical patches shared one test pod.
    assert sorted(key.split("-")[0] for key in evidence.keys("work/claims/")) == ["solve", "solve", "test"]
    assert evidence.verified["sourceProblems"] == 4
    assert ["chosen by id" in warning for warning in evidence.verified["warnings"]] == [True]
    assert team.status("coder", "artifact")["verdict"] == "NoGate"


def test_max_cost_stops_a_run_until_it_is_raised(team, server):
    server.answer = SOLVE
    suite = team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]}
    team.run(artifactRef=team.artifact(model=server.model | {"price": PRICE}), suite=suite, maxCost=0.003)
    assert "0.004" in team.stopped("MaxCostReached")
    assert len(server.requests) == 2

    # The run froze its Artifact, and no longer needs it.
    team.kubectl("delete", "artifact", "coder")
    team.edit(maxCost=1)
    evidence = team.completed()
    assert evidence.outcomes == {PATHSPEC: "resolved"}
    assert (evidence.status["cost"], evidence.attempt(PATHSPEC)["cost"]) == (0.014, 0.01)


def test_runs_share_an_endpoints_limit_and_cite_each_other(team, server):
    spans = []

    def slow(_):
        spans.append(time.monotonic())
        time.sleep(3)
        return {"content": "I cannot."}

    server.answer = slow
    server.model["endpoint"]["maxConcurrency"] = 1
    artifact = team.artifact(model=server.model, agent={"name": "single-shot"})
    suite = team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]}
    for name in ("one", "two"):
        team.run(name, artifactRef=artifact, suite=suite)
    one, two = team.completed("one"), team.completed("two")

    assert spans[1] - spans[0] >= 3
    assert one.attempt(PATHSPEC)["latency_ms"] >= 3000
    assert 'path="pathspec/pathspec.py"' in server.requests[0]["messages"][0]["content"]
    assert one.status["artifactCid"] == two.status["artifactCid"]
    assert [run["name"] for run in two.verified["earlierRuns"]] == ["one"]
    eventually(lambda: not team.pods())
