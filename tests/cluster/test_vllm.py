"""The generated command line, on a real vLLM. Opt-in: `make test-vllm`."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

from benchgate.weights.digest import digest_of
from hack import trial
from tests.cluster.team import PATHSPEC, demo_rows

IMAGE = os.environ.get("BENCHGATE_VLLM_IMAGE")
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.skipif(not IMAGE, reason="needs a CPU build of vLLM, which `make test-vllm` makes")


def weights(folder):
    return {"volume": {"claimName": "models", "path": folder.name}, "digest": digest_of(folder)}


@pytest.fixture
def adapter():
    """A random LoRA adapter for one layer, in PEFT's layout."""
    layer, width, rank = "base_model.model.model.layers.0.self_attn.q_proj", 576, 8
    size = width * rank * 4
    header = json.dumps(
        {
            f"{layer}.lora_A.weight": {"dtype": "F32", "shape": [rank, width], "data_offsets": [0, size]},
            f"{layer}.lora_B.weight": {
                "dtype": "F32",
                "shape": [width, rank],
                "data_offsets": [size, 2 * size],
            },
        }
    ).encode()
    values = np.random.default_rng(0).normal(0, 0.01, 2 * width * rank).astype("<f4")
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": ["q_proj"]}
    with tempfile.TemporaryDirectory(dir=trial.cache() / "models") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "adapter_config.json").write_text(json.dumps(config))
        (folder / "adapter_model.safetensors").write_bytes(
            len(header).to_bytes(8, "little") + header + values.tobytes()
        )
        yield {"weights": weights(folder)}


def attempt_on_vllm(team, agent, context, **serve):
    trial.mount_models(team.namespace)
    flags = ["--dtype", "float32", "--enforce-eager", "--max-model-len", str(context), *serve.pop("args", [])]
    model = {
        "name": NAME,
        "weights": weights(trial.cache() / "models/smollm2-hf"),
        "serve": {
            "engine": "vllm",
            "gpus": 0,
            "image": IMAGE,
            "args": flags,
            "startupTimeout": "5m",
            **serve,
        },
    }
    artifact = team.artifact(model=model, sampling={"maxTokens": 32}, agent=agent)
    team.run(artifactRef=artifact, suite=team.rows(demo_rows()) | {"instanceIds": [PATHSPEC]})
    evidence = team.completed(timeout=900)
    attempt = evidence.attempt(PATHSPEC)
    return attempt, [json.loads(line) for line in evidence.blob(attempt["transcript_sha"]).splitlines()]


def test_vllm_answers_mini_swe_agent(team):
    tools = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    attempt, calls = attempt_on_vllm(team, {"maxSteps": 2}, 4096, args=tools)
    assert (attempt["model_name"], len(calls)) == (NAME, 2)
    assert calls[0]["tools"]
    assert calls[0]["reply"]["choices"][0]["message"]["content"]
    assert attempt["tokens_output"] > 0


def test_vllm_answers_through_a_lora_adapter(team, adapter):
    attempt, _ = attempt_on_vllm(team, {"name": "single-shot", "contextBytes": 600}, 2048, adapter=adapter)
    assert attempt["model_name"] == f"{NAME}-lora"
    assert attempt["tokens_output"] > 0
