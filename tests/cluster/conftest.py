import secrets

import pytest

from hack import trial
from tests.cluster.team import NODE_ADDRESS, Store, Team
from tests.scripted_model import scripted_model


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    trial.require_development_cluster()
    trial.install()
    key_file = tmp_path_factory.mktemp("issuer") / "issuer.pub"
    key_file.write_text(trial.public_key())
    return Store(key_file, trial.store_environment())


@pytest.fixture
def team(store):
    namespace = f"test-{secrets.token_hex(3)}"
    trial.create_namespace(namespace)
    yield Team(namespace, store)
    # Shown only when the test failed.
    print(trial.kubectl("get", "-n", namespace, "benchmarkruns,pods,events", "-o", "wide"))
    print(trial.kubectl("logs", "-n", trial.SYSTEM, "deployment/benchgate-operator", "--tail=40"))
    trial.kubectl(
        "delete", f"namespace/{namespace}", f"pv/{namespace}-models", "--wait=false", "--ignore-not-found"
    )


@pytest.fixture
def server(team):
    """A scripted server in this process, behind the Service `scripted` of the team's namespace."""
    with scripted_model(NODE_ADDRESS) as running:
        team.apply("Service", "scripted", spec={"ports": [{"name": "http", "port": 80}]})
        team.apply(
            "EndpointSlice",
            "scripted",
            "discovery.k8s.io/v1",
            {"kubernetes.io/service-name": "scripted"},
            addressType="IPv4",
            endpoints=[{"addresses": [NODE_ADDRESS]}],
            ports=[{"name": "http", "port": running.server_port}],
        )
        running.url = f"http://scripted.{team.namespace}.svc"
        running.model = {"name": "scripted", "endpoint": {"url": f"{running.url}/v1"}}
        yield running
