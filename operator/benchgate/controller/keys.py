"""Loads the issuer and gateway keys, making them on first start. A chart cannot: Argo CD has no lookup."""

import base64
import secrets
from collections.abc import Callable

from benchgate.controller.kube import Kube
from benchgate.controller.settings import Settings
from benchgate.errors import InputError
from benchgate.receipts.keys import Issuer
from benchgate.wire.sealing import SharedKey


async def load_keys(kube: Kube, settings: Settings) -> tuple[Issuer, SharedKey]:
    names, namespace = settings.keys, settings.namespace
    shared = await _secret(
        kube, namespace, names.gateway_secret, "gateway.key", lambda: secrets.token_bytes(32)
    )
    make_issuer = (lambda: Issuer.generate().private_pem()) if names.generate_issuer else None
    issuer = Issuer.from_pem(await _secret(kube, namespace, names.issuer_secret, "issuer.key", make_issuer))

    # Each key also stays under its own id, so that a new key does not orphan old receipts.
    public = issuer.public_pem().decode()
    data = {"issuer.pub": public, f"{issuer.key_id.replace(':', '-')}.pub": public}
    meta = {"name": names.public_config_map, "namespace": namespace}
    if not await kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": data}):
        await kube.patch("ConfigMap", namespace, names.public_config_map, {"data": data})
    return issuer, SharedKey(shared)


async def _secret(
    kube: Kube, namespace: str, name: str, entry: str, make: Callable[[], bytes] | None
) -> bytes:
    secret = await kube.get("Secret", namespace, name)
    if secret is None and make is not None:
        meta = {"name": name, "namespace": namespace}
        data = {entry: base64.b64encode(make()).decode()}
        await kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": meta, "data": data})
        secret = await kube.get("Secret", namespace, name)
    if secret is None or entry not in secret.get("data", {}):
        raise InputError(f"Secret {namespace}/{name} must exist and have the entry {entry}")
    return base64.b64decode(secret["data"][entry])
