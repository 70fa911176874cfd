"""The rules are run on example packets by a small interpreter, so the tests state behaviour and not text."""

import ipaddress
import json
import re
from pathlib import Path
from typing import Any

import pytest

from hack.netpol.rules import Endpoint, endpoints, matches, table
from hack.netpol.sources import pod_ips

NODE, STRANGER, OUTSIDE = "10.244.0.1", "10.244.0.99", "192.0.2.7"
WEB, DB, JOB = "10.244.0.2", "10.244.0.3", "10.244.0.4"
PODS = [
    Endpoint(WEB, "shop", {"app": "web"}, {"team": "a"}, {("TCP", "main"): 80}),
    Endpoint(DB, "shop", {"app": "db"}, {"team": "a"}, {("TCP", "main"): 5432}),
    Endpoint(JOB, "batch", {"app": "web"}, {"team": "b"}, {}),
]
MATCH = re.compile(r"ip ([sd])addr (!= )?(\{.*?\}|\S+) |(\w+) dport (\d+)(?:-(\d+))? |meta l4proto (\w+) ")


class Firewall:
    def __init__(self, *specs: dict[str, Any], pods: list[Endpoint] = PODS) -> None:
        policies = [
            {"metadata": {"namespace": "shop"}, "spec": {"podSelector": {}, **spec}} for spec in specs
        ]
        chains = re.findall(r"chain (\w+) \{\n(.*?)\n  \}", table(policies, pods, "10.244.0.0/24"), re.DOTALL)
        self.chains = {name: [rule.strip() for rule in body.splitlines()] for name, body in chains}

    def passes(self, source: str, target: str, port: int = 80, protocol: str = "tcp") -> bool:
        hook = self.chains["input" if target == NODE else "forward"]
        jumps = [rule.removeprefix("jump ") for rule in hook if rule.startswith("jump ")]
        packet = {"s": source, "d": target, "port": port, "protocol": protocol}
        return all(self._verdict(chain, packet) == "return" for chain in jumps)

    def _verdict(self, chain: str, packet: dict[str, Any]) -> str:
        for rule in self.chains[chain]:
            verdict = MATCH.sub("", rule)
            assert verdict in ("return", "drop"), rule
            if all(self._holds(match, packet) for match in MATCH.finditer(rule)):
                return verdict
        return "return"

    @staticmethod
    def _holds(match: re.Match[str], packet: dict[str, Any]) -> bool:
        end, negated, networks, protocol, low, high, any_port = match.groups()
        if end:
            ip = ipaddress.ip_address(packet[end])
            return any(ip in ipaddress.ip_network(n) for n in networks.strip("{ }").split(", ")) != bool(
                negated
            )
        if any_port:
            return bool(packet["protocol"] == any_port)
        return bool(packet["protocol"] == protocol and int(low) <= packet["port"] <= int(high or low))


def app(name: str) -> dict[str, Any]:
    return {"matchLabels": {"app": name}}


def egress(*rules: dict[str, Any]) -> dict[str, Any]:
    return {"policyTypes": ["Egress"], "egress": list(rules)}


def test_without_policies_known_pods_talk_and_unknown_ones_do_not() -> None:
    firewall = Firewall()
    assert all(firewall.passes(WEB, target) for target in (DB, JOB, NODE, OUTSIDE))
    assert not any(firewall.passes(*ends) for ends in ((STRANGER, WEB), (WEB, STRANGER), (STRANGER, NODE)))
    assert not Firewall(pods=[]).passes(WEB, NODE)


def test_denying_egress_covers_the_node_but_not_ingress_or_other_namespaces() -> None:
    firewall = Firewall(egress())
    assert not any(firewall.passes(WEB, target) for target in (DB, JOB, NODE, OUTSIDE))
    assert firewall.passes(WEB, WEB)
    assert firewall.passes(JOB, WEB)
    assert firewall.passes(JOB, NODE)


def test_policy_types_default_to_ingress_and_to_egress_only_with_rules() -> None:
    assert not Firewall({}).passes(JOB, WEB)
    assert Firewall({}).passes(WEB, JOB)
    assert not Firewall({"egress": [{"ports": [{"port": 53}]}]}).passes(WEB, JOB)


@pytest.mark.parametrize(
    ("peers", "allowed"),
    [
        ([], {WEB, JOB}),
        ([{"podSelector": app("web")}], {WEB}),
        ([{"podSelector": app("nobody")}], set()),
        ([{"namespaceSelector": {"matchLabels": {"team": "b"}}}], {JOB}),
        ([{"namespaceSelector": {}, "podSelector": app("web")}], {WEB, JOB}),
        ([{"namespaceSelector": {"matchLabels": {"team": "b"}}, "podSelector": app("db")}], set()),
        ([{"ipBlock": {"cidr": "10.244.0.0/24", "except": [f"{WEB}/32", "10.244.0.128/25"]}}], {JOB}),
        ([{"ipBlock": {"cidr": "::/0"}}], set()),
    ],
)
def test_peers(peers: list[dict[str, Any]], allowed: set[str]) -> None:
    firewall = Firewall({"podSelector": app("db"), "ingress": [{"from": peers}]})
    assert {source for source in (WEB, JOB) if firewall.passes(source, DB)} == allowed


def test_policies_add_up_and_both_ends_must_agree() -> None:
    to_db = {"podSelector": app("web"), **egress({"to": [{"podSelector": app("db")}]})}
    assert Firewall(egress(), to_db).passes(WEB, DB)
    assert not Firewall(to_db, {"podSelector": app("db")}).passes(WEB, DB)


def test_ports_ranges_and_protocols() -> None:
    ports = [{"port": 53, "protocol": "UDP"}, {"port": 8000, "endPort": 8002}, {"protocol": "SCTP"}]
    firewall = Firewall(egress({"ports": ports}))
    assert [port for port in (53, 7999, 8000, 8002, 8003) if firewall.passes(WEB, NODE, port)] == [8000, 8002]
    assert [port for port in (53, 8000) if firewall.passes(WEB, NODE, port, "udp")] == [53]
    assert firewall.passes(WEB, NODE, 1, "sctp")


@pytest.mark.parametrize("direction", ["ingress", "egress"])
def test_a_named_port_is_the_receivers(direction: str) -> None:
    firewall = Firewall({"policyTypes": [direction.title()], direction: [{"ports": [{"port": "main"}]}]})
    assert [port for port in (80, 5432) if firewall.passes(WEB, DB, port)] == [5432]
    assert [port for port in (80, 5432) if firewall.passes(DB, WEB, port)] == [80]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("In", [True, False, False]),
        ("NotIn", [False, True, True]),
        ("Exists", [True, True, False]),
        ("DoesNotExist", [False, False, True]),
    ],
)
def test_match_expressions(operator: str, expected: list[bool]) -> None:
    values = {"values": ["web"]} if operator.endswith("In") else {}
    selector = {"matchExpressions": [{"key": "app", "operator": operator, **values}]}
    assert [matches(selector, labels) for labels in ({"app": "web"}, {"app": "db"}, {})] == expected


def test_addresses_come_from_the_network_plugin_and_not_from_a_stale_status(tmp_path: Path) -> None:
    record = {"cniArgs": [["K8S_POD_UID", "new"]], "result": {"ips": [{"address": f"{WEB}/24"}]}}
    (tmp_path / "pods-1-eth0").write_text(json.dumps(record))
    (tmp_path / "pods-2-eth0").write_text('{"cniAr')
    spec = {"containers": [{"ports": [{"name": "main", "containerPort": 80}, {"containerPort": 81}]}]}
    pods = [
        {"metadata": {"uid": "old", "namespace": "shop"}, "spec": spec, "status": {"podIP": WEB}},
        {"metadata": {"uid": "new", "namespace": "shop", "labels": {"app": "web"}}, "spec": spec},
    ]
    namespaces = [{"metadata": {"name": "shop", "labels": {"team": "a"}}}]
    assert endpoints(pods, namespaces, pod_ips(tmp_path)) == PODS[:1]
