"""A prompt suite's rows are written while its pods work."""

import json

from tests.controller.run_world import SUITE, running, starting


def test_no_pod_waits_for_the_rows_and_a_restart_goes_on_with_them(cluster):
    def blobs():
        return len(list(cluster.path.glob("runs/**/blobs/sha256/*")))

    items = [{"id": number, "input": f"text {number}", "expected": f"{number % 2}"} for number in range(150)]
    cluster.delete("ConfigMap", "suite")
    cluster.apply("ConfigMap", "suite", data={"f": json.dumps(items)})
    cluster.sandboxes["run"] = starting
    model = cluster.artifact({"name": "gpt", "endpoint": {"url": "http://llm.ns.svc"}})
    cluster.run(artifactRef=model, suite=SUITE | {"type": "classification"})
    cluster.pass_time(6, 2)
    # The pack, and each batch's requests.
    assert (len(cluster.pods()), blobs()) == (2, 3)
    cluster.sandboxes["run"] = running
    cluster.tick()
    assert blobs() == 3 + 100
    cluster.restart()
    cluster.tick()
    assert blobs() == 3 + 150
