"""An Artifact's content id: a hash of what shapes its answers, and of nothing else."""

from typing import Any

import rfc8785

from benchgate.api.artifact import Agent, ArtifactSpec, Model, Weights
from benchgate.digest import sha256
from benchgate.errors import InputError

# A change to an agent's prompts or logic changes its version, and so every CID that uses it.
AGENT_VERSIONS = {"mini-swe-agent": "2.4.6", "single-shot": "1"}


def content_id(artifact: ArtifactSpec) -> str:
    """The Artifact must be pinned: weights at a commit or digest, and the serving image spelled out."""
    shape = {
        "model": _model(artifact.model),
        "sampling": artifact.sampling.document(),
        "agent": _agent(artifact.agent),
    }
    try:
        return f"cidv1:{sha256(rfc8785.dumps(shape))}"
    except rfc8785.CanonicalizationError as error:
        raise InputError(f"sampling.extraBody has no canonical form: {error}") from None


def _model(model: Model) -> dict[str, Any]:
    if model.endpoint:
        return {"name": model.name, "endpoint": model.endpoint.url}
    serve = model.serve
    if serve is None or serve.image is None or model.weights is None:
        raise InputError("a CID needs model.weights and model.serve.image to be spelled out")
    return {
        "weights": _weights(model.weights),
        **({"adapter": _weights(serve.adapter.weights)} if serve.adapter else {}),
        "engine": serve.engine,
        "image": serve.image,
        "args": serve.args or [],
        # Tensor parallelism changes the order of floating-point sums.
        "gpus": serve.gpu_count,
    }


def _weights(weights: Weights) -> dict[str, Any]:
    if hub := weights.hugging_face:
        return hub.model_dump(include={"repository", "revision", "file"}, exclude_none=True)
    return {"digest": weights.digest}


def _agent(agent: Agent) -> dict[str, Any]:
    used = {"context_bytes"} if agent.name == "single-shot" else {"max_steps", "max_cost"}
    return agent.model_dump(by_alias=True, include={"name", *used}) | {"version": AGENT_VERSIONS[agent.name]}
