"""Models that the operator serves."""

import json

import pytest
import yaml

from hack import trial
from tests.cluster.team import PATHSPEC, condition, demo_rows, eventually


@pytest.fixture
def small_model(team):
    trial.mount_models(team.namespace)
    artifact, _ = yaml.safe_load_all((trial.ROOT / "examples/02-small-model.yaml").read_text())
    return artifact["spec"]


@pytest.fixture
def suite(team):
    return team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]}


def advertise_gpus(count):
    (node,) = trial.get("nodes")["items"]
    gpus = {"nvidia.com/gpu": count}
    patch = json.dumps({"status": {"capacity": gpus, "allocatable": gpus}})
    trial.kubectl(
        "patch", "node", node["metadata"]["name"], "--subresource=status", "--type=merge", "-p", patch
    )


def test_llamacpp_answers_a_run_and_is_then_removed(team, small_model, suite):
    team.run(artifactRef=team.artifact(**small_model), suite=suite, gate={"accuracy": 1})
    evidence = team.completed()

    attempt = evidence.attempt(PATHSPEC)
    assert evidence.status["verdict"] == "Failed"
    assert min(attempt["tokens_input"], attempt["tokens_output"], attempt["latency_ms"]) > 0
    assert attempt["hardware"]["serving_image_digest"].startswith("sha256:")
    assert json.loads(evidence.blob(attempt["transcript_sha"]))["reply"]["choices"][0]["message"]["content"]
    eventually(
        lambda: (
            not team.kubectl(
                "get", "pods,deployments,services,networkpolicies", "-l", "benchgate.dev/run", "-o", "name"
            )
        )
    )


def test_a_model_pod_that_is_lost_in_mid_run_costs_no_retry(team, small_model, suite):
    team.run(artifactRef=team.artifact(**small_model), suite=suite, retry={"limit": 0})
    eventually(team.pods)
    team.kubectl("delete", "pod", team.pods("model")[0]["metadata"]["name"], "--grace-period=1")
    evidence = team.completed()
    assert evidence.status["progress"]["lostTries"] == 0
    assert evidence.attempt(PATHSPEC)["model_calls"] == 1


def test_other_weights_than_the_pinned_ones_are_never_served(team, small_model, suite):
    small_model["model"]["weights"]["digest"] = "sha256:" + "0" * 64
    team.run(artifactRef=team.artifact(**small_model), suite=suite)
    assert "0" * 64 in team.stopped("WeightsMismatch")
    eventually(lambda: not team.pods("model"))


def test_a_gpu_model_waits_until_a_node_has_one(team, small_model, suite):
    small_model["model"]["serve"] = {"engine": "vllm", "gpus": 1}
    small_model["model"]["weights"]["volume"]["path"] = "smollm2-hf"
    small_model["model"]["weights"]["digest"] = trial.command(
        "benchgate", "digest", trial.cache() / "models/smollm2-hf"
    ).strip()
    team.run(artifactRef=team.artifact(**small_model), suite=suite)
    message = condition(team.until_reason("ModelUnschedulable"))["message"]
    (pod,) = team.pods("model")
    assert "Insufficient nvidia.com/gpu" in message
    assert pod["metadata"]["name"] in message
    assert not team.pods()

    try:
        advertise_gpus("1")
        eventually(lambda: team.pods("model")[0]["spec"].get("nodeName"))
        # This cluster has no GPU image, so that is as far as the pod gets.
        team.until_reason("ModelImagePullFailed")
    finally:
        advertise_gpus(None)


def test_a_prompt_that_overflows_the_context_is_an_outcome(team, small_model, suite):
    small_model["agent"]["contextBytes"] = 100_000
    team.run(artifactRef=team.artifact(**small_model), suite=suite)
    assert team.completed().outcomes == {PATHSPEC: "context_overflow"}
