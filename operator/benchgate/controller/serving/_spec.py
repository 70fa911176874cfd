"""Reads a model's spec: its defaults, and the other objects that it names."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from benchgate.api.artifact import Adapter, HuggingFaceWeights, Model, Serve, Weights
from benchgate.controller.settings import Settings

Part = Literal["model", "adapter"]


class References(NamedTuple):
    secrets: list[str]
    claims: list[str]


def references(model: Model) -> References:
    """Every Secret and claim that the model names."""
    sources = parts(model).values()
    secrets = [
        model.endpoint.api_key_secret_ref if model.endpoint else None,
        *(weights.hugging_face.token_secret_ref for weights in sources if weights.hugging_face),
        *(weights.s3.credentials_secret_ref for weights in sources if weights.s3),
        *(model.serve.pod.image_pull_secrets or [] if model.serve and model.serve.pod else []),
    ]
    return References(
        secrets=sorted({secret.name for secret in secrets if secret}),
        claims=sorted({weights.volume.claim_name for weights in sources if weights.volume}),
    )


def pinned(model: Model, settings: Settings, resolve_commit: Callable[[HuggingFaceWeights], str]) -> Model:
    """Spells out each default that shapes the answers, so that nothing moves under a run."""
    if model.serve is None:
        return model
    sources = {part: _at_commit(weights, resolve_commit) for part, weights in parts(model).items()}
    serve = {
        "image": model.serve.image or own_image(model.serve, settings),
        "gpus": model.serve.gpu_count,
        "adapter": Adapter(weights=sources["adapter"]) if "adapter" in sources else None,
    }
    return model.model_copy(
        update={"weights": sources["model"], "serve": model.serve.model_copy(update=serve)}
    )


def parts(model: Model) -> dict[Part, Weights]:
    """What the server loads, with the model's default source filled in. Empty for an endpoint."""
    if model.serve is None:
        return {}
    weights = model.weights or Weights(hugging_face=HuggingFaceWeights())
    if (hub := weights.hugging_face) and hub.repository is None:
        weights = weights.model_copy(
            update={"hugging_face": hub.model_copy(update={"repository": model.name})}
        )
    if model.serve.adapter:
        return {"model": weights, "adapter": model.serve.adapter.weights}
    return {"model": weights}


def own_image(serve: Serve, settings: Settings) -> str:
    return settings.images.vllm if serve.engine == "vllm" else settings.images.llamacpp


def _at_commit(weights: Weights, resolve_commit: Callable[[HuggingFaceWeights], str]) -> Weights:
    hub = weights.hugging_face
    if hub is None or re.fullmatch(r"[0-9a-f]{40}", hub.revision):
        return weights
    return weights.model_copy(
        update={"hugging_face": hub.model_copy(update={"revision": resolve_commit(hub)})}
    )
