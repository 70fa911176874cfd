"""The NetworkPolicy that leaves a sandbox pod one door, and the search for others that open more."""

from benchgate.controller import naming
from benchgate.controller.kube import Object
from benchgate.controller.settings import Settings
from benchgate.receipts.schema import RunRef


def manifest(run: RunRef, settings: Settings) -> Object:
    gateway = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": settings.namespace}},
        "podSelector": {"matchLabels": settings.gateway.pod_labels},
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {
            "name": naming.object_name(run, "sandbox"),
            "namespace": run.namespace,
            "labels": naming.labels(run, "sandbox"),
            "ownerReferences": [naming.owner(run)],
        },
        "spec": {
            "podSelector": {"matchLabels": naming.selector(run, "sandbox")},
            "policyTypes": ["Ingress", "Egress"],
            "egress": [{"to": [gateway], "ports": [{"protocol": "TCP", "port": settings.gateway.port}]}],
        },
    }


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
