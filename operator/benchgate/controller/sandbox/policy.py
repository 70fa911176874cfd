"""The NetworkPolicy that leaves a sandbox pod one door, and the search for others that open more."""

import rfc8785

from benchgate.controller import naming
from benchgate.controller.kube import Object
from benchgate.controller.settings import Settings
from benchgate.digest import sha256

_PREFIX = "benchgate-sandbox-"


def manifest(namespace: str, settings: Settings) -> Object:
    """One for the namespace, owned by no run: else deleting a run could remove it before the pods."""
    gateway = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": settings.namespace}},
        "podSelector": {"matchLabels": settings.gateway.pod_labels},
    }
    spec: Object = {
        "podSelector": {"matchLabels": {naming.ROLE_LABEL: "sandbox"}},
        "policyTypes": ["Ingress", "Egress"],
        "egress": [{"to": [gateway], "ports": [{"protocol": "TCP", "port": settings.gateway.port}]}],
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {
            # Named after its content, so that it never needs changing while pods rely on it.
            "name": f"{_PREFIX}{sha256(rfc8785.dumps(spec))[-8:]}",
            "namespace": namespace,
            "labels": naming.MANAGED,
        },
        "spec": spec,
    }


def is_outdated(found: Object, own: Object) -> bool:
    """Left by an install whose gateway was elsewhere."""
    meta = found["metadata"]
    ours = meta["name"].startswith(_PREFIX) and meta.get("labels", {}).items() >= naming.MANAGED.items()
    return bool(ours and meta["name"] != own["metadata"]["name"])


def openings(policies: list[Object], own: Object, labels: dict[str, str]) -> list[str]:
    """Policies add up, so any other that allows egress from these pods is a hole. A default deny is none."""
    return sorted(
        policy["metadata"]["name"]
        for policy in policies
        if "Egress" in policy["spec"].get("policyTypes", [])
        and policy["spec"].get("egress") not in (None, [], own["spec"]["egress"])
        and _selects(policy["spec"].get("podSelector", {}), labels)
    )


def _selects(selector: Object, labels: dict[str, str]) -> bool:
    exact = all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
    return exact and all(_holds(term, labels) for term in selector.get("matchExpressions", []))


def _holds(term: Object, labels: dict[str, str]) -> bool:
    if term["operator"] in ("Exists", "DoesNotExist"):
        return bool((term["key"] in labels) == (term["operator"] == "Exists"))
    return bool((labels.get(term["key"]) in term["values"]) == (term["operator"] == "In"))
