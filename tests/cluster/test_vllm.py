"""The generated command line, on a real vLLM. Opt-in: `make test-vllm`."""

import json
import os

import pytest

from hack import trial
from tests.cluster.team import PATHSPEC, demo_rows

IMAGE = os.environ.get("BENCHGATE_VLLM_IMAGE")


@pytest.mark.skipif(not IMAGE, reason="needs a CPU build of vLLM, which `make test-vllm` makes")
def test_vllm_answers_a_run(team):
    trial.mount_models(team.namespace)
    digest = trial.command("benchgate", "digest", trial.cache() / "models/smollm2-hf").strip()
    flags = ["--dtype", "float32", "--enforce-eager", "--max-model-len", "2048"]
    model = {
        "name": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "weights": {"volume": {"claimName": "models", "path": "smollm2-hf"}, "digest": digest},
        "serve": {"engine": "vllm", "gpus": 0, "image": IMAGE, "args": flags, "startupTimeout": "10m"},
    }
    suite = team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]}
    artifact = team.artifact(
        model=model, sampling={"maxTokens": 32}, agent={"name": "single-shot", "contextBytes": 600}
    )
    team.run(artifactRef=artifact, suite=suite)
    evidence = team.completed(timeout=900)

    attempt = evidence.attempt(PATHSPEC)
    reply = json.loads(evidence.blob(attempt["transcript_sha"]))["reply"]
    assert reply["choices"][0]["message"]["content"]
    assert attempt["model_name"] == model["name"]
    assert attempt["tokens_output"] > 0
