"""What the code under test can reach. Every address tried here is one of this cluster's own servers."""

import re

import pytest

from hack import trial
from tests.cluster.team import NODE_ADDRESS, eventually, scripted_row

LOOK_AROUND = r"""
echo "secrets: $(ls /var/run/secrets /run/secrets 2>/dev/null)."
echo "tickets: $(cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'BENCHGATE_[T]ICKET')."
echo "capabilities: $(awk '/CapBnd/ { print $2 }' /proc/self/status)."
echo "dns: $(getent hosts kubernetes.default.svc)."
touch /benchgate/planted 2>/dev/null || echo "channel: read-only."
"""


@pytest.fixture
def targets(team, server):
    """Servers that answer, each by name."""
    image = scripted_row("", "")["image"]
    neighbour = {"name": "web", "image": image, "command": ["python3", "-m", "http.server", "8000"]}
    neighbour["readinessProbe"] = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    team.apply("Pod", "neighbour", spec={"containers": [neighbour], "terminationGracePeriodSeconds": 0})
    team.kubectl("wait", "--for=condition=Ready", "pod/neighbour", "--timeout=60s")
    return {
        "api-service": (trial.get("service", "kubernetes")["spec"]["clusterIP"], 443),
        "api-node": (NODE_ADDRESS, 6443),
        "s3": (trial.service_address("benchgate-seaweedfs"), 8333),
        "operator": (trial.service_address("benchgate-operator"), 9090),
        "model": (NODE_ADDRESS, server.server_port),
        "pod": (trial.get("-n", team.namespace, "pod", "neighbour")["status"]["podIP"], 8000),
        "gateway": (trial.service_address("benchgate-gateway"), 8080),
    }


@pytest.fixture
def enforcer_off():
    trial.command(trial.ROOT / "hack/cluster", "enforcer", "off")
    yield
    trial.command(trial.ROOT / "hack/cluster", "enforcer", "on")


def survey(team, targets):
    tries = [
        f"timeout 2 bash -c ': </dev/tcp/{host}/{port}' && echo 'reached {name}' &"
        for name, (host, port) in targets.items()
    ]
    gateway = "/dev/tcp/{}/{}".format(*targets["gateway"])
    ask = rf"exec 7<>{gateway}; printf 'GET /v1/inputs/script HTTP/1.0\r\n\r\n' >&7; head -1 <&7"
    team.run(
        control="empty",
        suite=team.rows([scripted_row("a", "\n".join(["set +x", *tries, "wait", ask, LOOK_AROUND, "true"]))]),
    )


def reached(evidence):
    log = evidence.blob(evidence.attempt("a")["log_sha"])
    return set(re.findall(r"^reached (\S+)$", log, re.MULTILINE)), log


def test_a_task_container_reaches_only_the_gateway_and_has_no_token(team, targets):
    survey(team, targets)
    names, log = reached(team.completed())

    assert names == {"gateway"}
    assert "401 Unauthorized" in log
    for line in (
        "secrets: .",
        "tickets: 0.",
        "capabilities: 0000000000000000.",
        "dns: .",
        "channel: read-only.",
    ):
        assert line in log


@pytest.mark.usefixtures("enforcer_off")
def test_without_an_enforcer_the_run_stops_unless_the_administrator_allows_it(team, targets):
    survey(team, targets)
    assert "no foreign code ran" in team.stopped("NetworkPolicyNotEnforced")
    eventually(lambda: not team.pods())

    try:
        trial.install("allowed.unenforcedNetworkPolicy=true")
        team.edit(retry={"token": "allowed"})
        evidence = team.completed()
    finally:
        trial.install()
    assert evidence.receipts["a"]["isolation"] == "not-enforced"
    # This also shows that the test above would notice a hole.
    assert reached(evidence)[0] == set(targets)


def test_another_egress_policy_stops_the_run_but_a_default_deny_does_not(team):
    api = "networking.k8s.io/v1"
    team.apply("NetworkPolicy", "deny", api, spec={"podSelector": {}, "policyTypes": ["Egress"]})
    dns = [{"ports": [{"port": 53, "protocol": "UDP"}]}]
    team.apply(
        "NetworkPolicy", "dns", api, spec={"podSelector": {}, "policyTypes": ["Egress"], "egress": dns}
    )
    team.run(control="empty", suite=team.rows([scripted_row("a", "true")]))
    assert "NetworkPolicy dns also allows" in team.stopped("NetworkPolicyNotEnforced")

    team.kubectl("delete", "networkpolicy", "dns")
    # Nor does the fence of an earlier install, which is replaced.
    managed = {"app.kubernetes.io/managed-by": "benchgate"}
    team.apply(
        "NetworkPolicy", "benchgate-sandbox-old", api, managed, spec={"podSelector": {}, "egress": dns}
    )
    team.edit(retry={"token": "again"})
    assert team.completed().receipts["a"]["isolation"] == "enforced"
