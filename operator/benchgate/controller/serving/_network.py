"""Who may reach a model pod, and what it may reach."""

import re
from typing import Any
from urllib.parse import urlsplit

from benchgate.api.artifact import Model
from benchgate.controller.serving._engines import PORT
from benchgate.controller.serving._spec import parts
from benchgate.controller.settings import Settings

# A policy cannot name hosts. These are all addresses but those of the clouds' metadata services.
_ANYWHERE = [
    {"ipBlock": {"cidr": "0.0.0.0/0", "except": ["169.254.0.0/16"]}},
    {"ipBlock": {"cidr": "::/0", "except": ["fe80::/10", "fd00:ec2::/32"]}},
]
_EKS_POD_IDENTITY = [{"ipBlock": {"cidr": "169.254.170.23/32"}}, {"ipBlock": {"cidr": "fd00:ec2::23/128"}}]
_SERVICE_HOST = re.compile(r"[^.]+\.([^.]+)\.svc(\..+)?")


def policy_spec(model: Model, selector: dict[str, str], settings: Settings) -> dict[str, Any]:
    gateway = _in(settings.namespace) | {"podSelector": {"matchLabels": dict(settings.gateway.pod_labels)}}
    return {
        "podSelector": {"matchLabels": selector},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [gateway], "ports": _tcp(PORT)}],
        "egress": _egress(model, settings),
    }


def _egress(model: Model, settings: Settings) -> list[dict[str, Any]]:
    sources = parts(model).values()
    urls = {settings.hugging_face_url for weights in sources if weights.hugging_face}
    urls |= {weights.s3.endpoint or "https://s3.amazonaws.com" for weights in sources if weights.s3}
    if not urls:
        return []
    rules: list[dict[str, Any]] = [{"ports": [{"protocol": "UDP", "port": 53}, *_tcp(53)]}]
    ports = set()
    for url in map(urlsplit, sorted(urls)):
        if service := _SERVICE_HOST.fullmatch(url.hostname or ""):
            # Policies see the pod's port, which the Service's port does not tell.
            rules.append({"to": [_in(service[1])]})
        else:
            ports |= {443, url.port or (80 if url.scheme == "http" else 443)}
    pod = model.serve.pod if model.serve else None
    if pod and pod.service_account_name and any(weights.s3 for weights in sources):
        ports.add(443)
        rules.append({"to": _EKS_POD_IDENTITY, "ports": _tcp(80)})
    if ports:
        rules.append({"to": _ANYWHERE, "ports": _tcp(*sorted(ports))})
    return rules


def _in(namespace: str) -> dict[str, Any]:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def _tcp(*ports: int) -> list[dict[str, Any]]:
    return [{"protocol": "TCP", "port": port} for port in ports]
