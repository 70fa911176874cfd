"""The development cluster's API server, without kubectl, whose start would be part of every figure."""

import json
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from hack import trial

Object = dict[str, Any]
_SERVER = "https://10.244.0.1:6443"


class Api:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http

    async def call(self, method: str, path: str, body: Object | None = None) -> bytes | None:
        """None if the object is gone, or was changed meanwhile."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body)
        async with self._http.request(method, path, data=data, headers={"Content-Type": media}) as reply:
            if reply.status in (404, 409):
                return None
            if not reply.ok:
                raise trial.CommandError(f"{method} {path}: {await reply.text()}")
            return await reply.read()

    async def watch(self, path: str, **selectors: str) -> AsyncIterator[tuple[str, Object]]:
        """What exists, and then each change."""
        # From the server's cache as it stands: this etcd cannot tell an idle cache that it is up to date.
        query = {"watch": "1", "resourceVersion": "0", "timeoutSeconds": "86400", **selectors}
        # The server hangs up on a watcher that falls behind, as on a busy machine.
        while True:
            async with self._http.get(path, params=query, raise_for_status=True) as reply:
                async for line in reply.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise trial.CommandError(f"the watch of {path} failed: {event['object']['message']}")
                    query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    yield event["type"], event["object"]


@asynccontextmanager
async def connected() -> AsyncIterator[Api]:
    pki = trial.cache() / "cluster/pki"
    tls = ssl.create_default_context(cafile=pki / "ca.crt")
    tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    async with aiohttp.ClientSession(
        _SERVER, connector=aiohttp.TCPConnector(ssl=tls), timeout=aiohttp.ClientTimeout(), read_bufsize=2**20
    ) as http:
        yield Api(http)


def pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
