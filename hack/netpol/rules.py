"""Turns NetworkPolicy, Pod and Namespace objects into one nftables table. Pure."""

import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Object = Mapping[str, Any]
Direction = Literal["ingress", "egress"]

PEERS = {"ingress": "from", "egress": "to"}
OWN_END = {"ingress": "daddr", "egress": "saddr"}
FAR_END = {"ingress": "saddr", "egress": "daddr"}


@dataclass(frozen=True)
class Endpoint:
    """A pod that has an address."""

    ip: str
    namespace: str
    labels: Mapping[str, str]
    namespace_labels: Mapping[str, str]
    ports: Mapping[tuple[str, str], int]


def endpoints(pods: Iterable[Object], namespaces: Iterable[Object], ips: Mapping[str, str]) -> list[Endpoint]:
    """Joins pods with their namespaces, and with `ips`, which is keyed by pod UID."""
    labels = {
        namespace["metadata"]["name"]: namespace["metadata"].get("labels", {}) for namespace in namespaces
    }
    found = []
    for pod in pods:
        meta, spec = pod["metadata"], pod["spec"]
        if meta["uid"] not in ips or meta["namespace"] not in labels:
            continue
        ports = {
            (port.get("protocol", "TCP"), port["name"]): port["containerPort"]
            for container in (*spec.get("initContainers", ()), *spec["containers"])
            for port in container.get("ports", ())
            if "name" in port
        }
        namespace = meta["namespace"]
        found.append(Endpoint(ips[meta["uid"]], namespace, meta.get("labels", {}), labels[namespace], ports))
    return sorted(found, key=lambda endpoint: endpoint.ip)


def matches(selector: Object, labels: Mapping[str, str]) -> bool:
    if any(labels.get(key) != value for key, value in selector.get("matchLabels", {}).items()):
        return False
    for expression in selector.get("matchExpressions", ()):
        present = expression["key"] in labels
        listed = labels.get(expression["key"]) in expression.get("values", ())
        holds = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
        if not holds[expression["operator"]]:
            return False
    return True


def table(policies: Sequence[Object], pods: Sequence[Endpoint], pod_cidr: str) -> str:
    """An nft script that replaces the whole table in one transaction.

    Traffic from the node passes neither hook, so the kubelet's probes always arrive. A pod that is not
    known yet is cut off: otherwise it could talk before its policies apply.
    """
    established = ["ct state established,related accept", "meta nfproto ipv6 drop"]
    known = f" != {_set(pod.ip for pod in pods)}" if pods else f" {pod_cidr}"
    chains = {
        "forward": [
            "type filter hook forward priority filter - 1;",
            *established,
            "jump to_pod",
            "jump from_pod",
        ],
        "input": [
            "type filter hook input priority filter - 1;",
            'iifname "lo" accept',
            *established,
            "jump from_pod",
        ],
        "to_pod": [f"ip daddr {pod_cidr} ip daddr{known} drop", *_chain("ingress", policies, pods)],
        "from_pod": [f"ip saddr{known} drop", *_chain("egress", policies, pods)],
    }
    lines = ["add table inet netpol", "delete table inet netpol", "table inet netpol {"]
    for name, rules in chains.items():
        lines += [f"  chain {name} {{", *(f"    {rule}" for rule in rules), "  }"]
    return "\n".join([*lines, "}", ""])


def _chain(direction: Direction, policies: Sequence[Object], pods: Sequence[Endpoint]) -> Iterator[str]:
    """Allowed traffic returns to the caller, since the other direction has its say too."""
    for pod in pods:
        selecting = [policy for policy in policies if _selects(policy, direction, pod)]
        if not selecting:
            continue
        own = f"ip {OWN_END[direction]} {pod.ip}"
        yield f"{own} ip {FAR_END[direction]} {pod.ip} return"  # a pod can always reach itself
        for policy in selecting:
            for rule in policy["spec"].get(direction, ()):
                for match in _allowed(direction, rule, pod, pods):
                    yield " ".join(filter(None, (own, *match, "return")))
        yield f"{own} drop"


def _selects(policy: Object, direction: Direction, pod: Endpoint) -> bool:
    spec = policy["spec"]
    types = spec.get("policyTypes") or ["Ingress", *(["Egress"] if spec.get("egress") else [])]
    return (
        direction.title() in types
        and policy["metadata"]["namespace"] == pod.namespace
        and matches(spec.get("podSelector", {}), pod.labels)
    )


def _allowed(
    direction: Direction, rule: Object, pod: Endpoint, pods: Sequence[Endpoint]
) -> Iterator[tuple[str, str]]:
    """The pairs of address match and port match that one rule allows. An empty match means any."""
    far = f"ip {FAR_END[direction]}"
    for peer in rule.get(PEERS[direction]) or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]:
        members = [other for other in pods if _is_peer(peer, pod.namespace, other)]
        if block := peer.get("ipBlock"):
            if ipaddress.ip_network(block["cidr"], strict=False).version == 6:
                continue
            address = " ".join(
                [f"{far} {block['cidr']}", *(f"{far} != {c}" for c in block.get("except", ()))]
            )
        elif members:
            address = f"{far} {_set(member.ip for member in members)}"
        else:
            continue
        if not rule.get("ports"):
            yield address, ""
        for port in rule.get("ports", ()):
            protocol, number = port.get("protocol", "TCP"), port.get("port")
            if number is None:
                yield address, f"meta l4proto {protocol.lower()}"
            elif isinstance(number, int):
                span = f"{number}-{port['endPort']}" if port.get("endPort", number) > number else number
                yield address, f"{protocol.lower()} dport {span}"
            else:
                # A name means whatever the receiving pod says it means.
                for receiver in [pod] if direction == "ingress" else members:
                    if resolved := receiver.ports.get((protocol, number)):
                        source = address if direction == "ingress" else f"{far} {receiver.ip}"
                        yield source, f"{protocol.lower()} dport {resolved}"


def _is_peer(peer: Object, namespace: str, other: Endpoint) -> bool:
    if block := peer.get("ipBlock"):
        ip = ipaddress.ip_address(other.ip)
        inside = [
            ip in ipaddress.ip_network(c, strict=False) for c in (block["cidr"], *block.get("except", ()))
        ]
        return inside[0] and not any(inside[1:])
    if "namespaceSelector" in peer:
        in_namespace = matches(peer["namespaceSelector"], other.namespace_labels)
    else:
        in_namespace = other.namespace == namespace
    return in_namespace and matches(peer.get("podSelector", {}), other.labels)


def _set(ips: Iterable[str]) -> str:
    return f"{{ {', '.join(ips)} }}"
