"""Real SWE-bench instances on stand-in images: three of them, or all with `make test-instances`."""

import os

import pytest

from tests import standins
from tests.cluster.team import jsonl


@pytest.fixture
def instances(data):
    known = standins.runnable(data)
    return (
        known
        if os.environ.get("BENCHGATE_INSTANCES") == "all"
        else {name: known[name] for name in standins.QUICK}
    )


def grade(team, data, ids, **subject):
    team.store.put(f"namespaces/{team.namespace}/suite.jsonl", jsonl(standins.rows(data, list(ids))).encode())
    suite = {"source": {"s3": {"key": "suite.jsonl"}}}
    team.run(**subject, suite=suite, parallelism=3, sandbox={"imageTemplate": standins.IMAGE_TEMPLATE})
    evidence = team.completed(timeout=1200)
    assert evidence.status["progress"]["lostTries"] == 0
    return evidence


def test_gold_resolves_every_instance(team, data, instances):
    assert grade(team, data, instances, control="gold").outcomes == dict.fromkeys(instances, "resolved")


def test_no_patch_resolves_none(team, data, instances):
    evidence = grade(team, data, instances, control="empty")
    assert evidence.outcomes == dict.fromkeys(instances, "unresolved")
    # They fail for the right reason: the tests ran, with the known counts.
    for name, instance in instances.items():
        tests, before = evidence.attempt(name)["tests"], instance["before_gold"]
        assert (tests["fail_to_pass_passed"], tests["pass_to_pass_passed"]) == (
            before["f2p_pass"],
            before["p2p_pass"],
        )


@pytest.mark.parametrize("source", ["vexp", "fastxyz"])
def test_published_patches_get_their_known_verdicts(team, data, instances, source):
    expected = {
        name: replay["ours"]
        for name, instance in instances.items()
        for replay in instance["model_patch_replays"]
        if replay["source"] == source
    }
    team.store.put(f"common/{source}.jsonl", (data / f"swe-bench/predictions/{source}.jsonl").read_bytes())
    evidence = grade(team, data, expected, predictions={"source": {"s3": {"key": f"{source}.jsonl"}}})
    assert evidence.outcomes == {
        name: "resolved" if ours else "unresolved" for name, ours in expected.items()
    }
