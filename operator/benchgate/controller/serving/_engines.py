"""The command line and environment of each model server."""

import json

from benchgate.api.artifact import Model, Serve
from benchgate.controller.serving._spec import Part

PORT = 8000


def served_name(model: Model) -> str:
    """The `model` to put in requests. vLLM applies an adapter only when it is asked for by its own name."""
    return f"{model.name}-lora" if model.serve and model.serve.adapter else model.name


def command(model: Model, serve: Serve, paths: dict[Part, str]) -> list[str]:
    if serve.engine == "vllm":
        line = ["vllm", "serve", paths["model"], "--served-model-name", model.name]
        if serve.gpu_count > 1:
            line += ["--tensor-parallel-size", str(serve.gpu_count)]
        if "adapter" in paths:
            module = {"name": served_name(model), "path": paths["adapter"]}
            line += ["--enable-lora", "--lora-modules", json.dumps(module)]
    else:
        line = ["llama-server", "--model", paths["model"], "--alias", served_name(model)]
        line += ["--offline", "--no-webui", "--no-slots"]
        if "adapter" in paths:
            line += ["--lora", paths["adapter"]]
    return [*line, "--host", "0.0.0.0", "--port", str(PORT), *(serve.args or [])]


def environment(serve: Serve, api_key: str) -> dict[str, str]:
    # The image need not know this user, and only /tmp is writable.
    shared = {"HOME": "/tmp", "USER": "model"}
    if not serve.gpu_count:
        # CUDA images ask for every GPU of the node unless they are told otherwise.
        shared["NVIDIA_VISIBLE_DEVICES"] = "void"
    if serve.engine == "llamacpp":
        return shared | {"LLAMA_API_KEY": api_key}
    return shared | {
        "VLLM_API_KEY": api_key,
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_OFFLINE": "1",
    }
