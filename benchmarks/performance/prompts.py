"""A classification suite through benchgate, beside a bare client with the same server and requests."""

import asyncio
import json
import os
import random
import time
from collections.abc import Iterator

import aiohttp

from benchgate import __version__
from benchmarks.performance import runs
from benchmarks.performance.api import Object, connected
from benchmarks.performance.figures import Target, expect, in_turns, median_of
from hack import trial

_ITEMS = int(os.environ.get("ITEMS") or 1000)
# A run's default parallelism, and its default batch.concurrency.
_PODS, _CONCURRENCY = 4, 4
_THINGS = "kettle", "lamp", "chair", "phone", "coat", "book", "bike", "desk", "clock", "rug"
_COLOURS = "red", "blue", "green", "black", "white", "brown", "grey", "pink", "yellow", "orange"
_OPINIONS = {"positive": ("great", "lovely", "perfect"), "negative": ("awful", "broken", "useless")}


def measure() -> list[Target]:
    trial.install()
    with runs.namespaces() as (namespace,):
        url = _serve(namespace)
        artifact = {
            "model": {"name": "smollm2", "endpoint": {"url": url}},
            # The quicker the server, the more of the overhead shows.
            "sampling": {"temperature": 0, "maxTokens": 1},
            "systemPrompt": "Say positive or negative.",
        }
        trial.apply(namespace, runs.resource("Artifact", "model", artifact))
        spec = {
            "artifactRef": {"name": "model"},
            "suite": runs.source(_items()) | {"type": "classification", "constrainedDecoding": False},
        }
        sent: list[Object] = []

        async def operated() -> float:
            async with connected() as api:
                run = await runs.complete(api, namespace, spec)
            sent[:] = _requests(run.status["receipts"]["uri"])
            trial.verify(run.status["receipts"]["uri"], "--deep")
            expect(len(sent), _ITEMS, "the requests")
            return _ITEMS / run.seconds

        found = in_turns(
            {"benchgate": lambda: asyncio.run(operated()), "bare": lambda: asyncio.run(_bare(url, sent))}
        )
    ours, bare = (median_of(name, rates, "items a second") for name, rates in found.items())
    return [Target("throughput against a bare client", ours / bare, at_least=0.9)]


def _items() -> Iterator[Object]:
    chance = random.Random(1)
    for number in range(_ITEMS):
        label = chance.choice(list(_OPINIONS))
        text = " ".join(map(chance.choice, (_OPINIONS[label], _COLOURS, _THINGS)))
        yield {"id": number, "input": text, "expected": label}


def _serve(namespace: str) -> str:
    """On one thread, so that the server has a core to itself, as it would have a machine."""
    flags = "--model /models/smollm2-gguf/model.gguf --host 0.0.0.0 --port 8000 --threads 1 --cache-ram 0"
    server = {
        "name": "server",
        "image": f"localhost/benchgate/llamacpp:{__version__}",
        "imagePullPolicy": "Never",
        "command": ["llama-server", *flags.split(), "--parallel", str(_CONCURRENCY), "--ctx-size", "2048"],
        "resources": {"requests": {"cpu": "1"}},
        "readinessProbe": {"httpGet": {"path": "/health", "port": 8000}, "timeoutSeconds": 10},
        "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    }
    volumes = [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}]
    meta = {"name": "llm", "labels": {"app": "llm"}}
    trial.mount_models(namespace)
    trial.apply(
        namespace,
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": meta,
            "spec": {"containers": [server], "volumes": volumes},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": meta,
            "spec": {"selector": meta["labels"], "ports": [{"port": 8000}]},
        },
    )
    trial.kubectl("wait", "-n", namespace, "pod/llm", "--for=condition=Ready", "--timeout=2m")
    return f"http://llm.{namespace}.svc:8000/v1"


def _requests(uri: str) -> list[Object]:
    """As the run's transcripts have them."""
    receipts = map(json.loads, trial.stored(uri, "receipts.jsonl").splitlines())
    digests = dict.fromkeys(receipt["attempts"][0]["transcript_sha"] for receipt in receipts)
    lines = (
        line for each in digests for line in trial.stored(uri, f"blobs/{each.replace(':', '/')}").splitlines()
    )
    sampling = {"temperature": 0, "max_tokens": 1}
    return [{"messages": call["messages"], **call["options"], **sampling} for call in map(json.loads, lines)]


async def _bare(url: str, requests: list[Object]) -> float:
    started, waiting = time.monotonic(), iter(requests)
    async with aiohttp.ClientSession(raise_for_status=True) as http:

        async def send() -> None:
            for body in waiting:
                async with http.post(f"{url}/chat/completions", json=body) as reply:
                    await reply.read()

        await asyncio.gather(*(send() for _ in range(_PODS * _CONCURRENCY)))
    return len(requests) / (time.monotonic() - started)
