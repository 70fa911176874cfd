"""A compile, from edit to verdict. Every status that is written is held to the kstatus rules."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from benchgate.api.artifact import ArtifactSpec
from benchgate.controller import preparing
from benchgate.controller.compile import fingerprint, resolving
from benchgate.controller.execution import RESUME_HINT
from benchgate.controller.halts import WaitError
from benchgate.controller.queueing import QUEUE_LABEL
from benchgate.receipts import Issuer
from tests.cluster.team import condition
from tests.controller.compile_world import CRITICAL, World, entry, model
from tests.serving.builders import settings


@pytest.fixture
def world(tmp_path):
    with asyncio.Runner() as runner:
        yield World(tmp_path, runner)


@pytest.fixture
def no_downloads(monkeypatch):
    return lambda: [monkeypatch.delattr(preparing, name) for name in ("pin", "score_key")]


def stalled(status):
    return condition(status, "Stalled")["status"] == "True"


def test_a_pass_is_listed_before_it_is_ready(world):
    status = world.passing()
    (run,) = world.runs
    assert "app.kubernetes.io/instance" not in run["metadata"]["labels"]
    assert (status["components"], status["tier"]) == ({"accuracy": 0.75}, "Experimental")
    assert status["lastPassedCid"] == status["cid"]
    assert status["compile"][0]["evidence"] == world.verdicts()[0].as_uri()
    assert [(condition(written)["reason"], listed) for written, listed in world.api.written] == [
        ("Resolving", {}),
        ("Pending", {}),
        ("GatePassed", {"coder": [status["cid"]]}),
    ]
    assert world.api.events == ["Resolving", "Pending", "GatePassed"]


def test_a_run_joins_its_artifacts_queue_and_a_new_queue_starts_no_run(world):
    world.passing()
    world.api.objects["Artifact", "coder"]["metadata"]["labels"][QUEUE_LABEL] = "team-a"
    assert world.look()["verdict"] == "Passed"
    world.edit(model=model(2))
    assert [run["metadata"]["labels"].get(QUEUE_LABEL) for run in world.runs] == [None, "team-a"]


def test_thresholds_and_restarts_need_no_run_and_no_download(world, no_downloads):
    passed = world.passing()
    no_downloads()
    failed = world.edit(compile=[entry(accuracy=0.8)])
    assert (failed["verdict"], stalled(failed), world.api.passed()) == ("Failed", True, {})
    assert not {"tier", "lastPassedCid"} & failed.keys()
    assert world.edit(compile=[entry(gate={"kMin": 0.85})])["reason"] == "GateUnreachable"
    world.restart()
    assert world.edit(compile=[entry()])["compile"] == passed["compile"]
    assert (len(world.runs), len(world.verdicts())) == (1, 2)


def test_the_last_pass_stays_admitted_while_another_cid_is_tried(world):
    first = world.passing(runHistoryLimit=1)["cid"]
    del world.api.written[:]
    assert "verdict" not in world.edit(model=model(2))
    abandoned = world.runs[-1]
    world.edit(model=model(3))
    assert abandoned not in world.runs
    world.finish(0, 0, 0, 0)
    assert world.look()["verdict"] == "Failed"
    world.edit(runHistoryLimit=0)
    assert len(world.runs) == 1

    reverted = world.edit(model=model(1))
    assert (reverted["verdict"], reverted["cid"], world.runs) == ("Passed", first, [])
    assert all(listed == {"coder": [first]} for _, listed in world.api.written)
    assert world.edit(compile=None)["verdict"] == "NoGate"
    assert world.api.passed() == {}


def test_a_changed_suite_withdraws_the_cid_before_it_is_read(world):
    cid = world.passing()["cid"]
    del world.api.written[:]
    world.suite("abc")
    assert world.look()["reason"] == "Pending"
    status, listed = world.api.written[0]
    assert (condition(status)["reason"], status["cid"], listed) == ("Resolving", cid, {})
    assert not {"verdict", "kScore", "tier"} & status.keys()


def test_an_edit_in_mid_run_replaces_the_run(world):
    before = world.create()["cid"]
    (outdated,) = world.runs
    world.report(outdated, "Running")
    assert world.edit(model=model(2))["cid"] != before
    (current,) = world.runs
    assert current["metadata"]["name"] != outdated["metadata"]["name"]
    assert not world.api.passed()


def test_an_artifacts_deadline_outlasts_a_restart(world, monkeypatch):
    del world.api.objects["ConfigMap", "suite"]
    assert world.create()["waiting"]["cause"] == "ConfigMapNotFound"
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 200)
    world.restart()
    assert "still waiting" not in world.look()["message"]
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 200)
    assert "still waiting after 300 s" in world.look()["message"]
    world.suite("abcd")
    assert "waiting" not in world.look()


def test_an_artifact_leaves_a_throttling_source_alone(world, monkeypatch):
    asked = []

    async def throttled(*_):
        asked.append(True)
        raise WaitError("SourceUnavailable", "HTTP 429", pause_s=300)

    monkeypatch.setattr(preparing, "score_key", throttled)
    world.create()
    for tries in (1, 2):
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 200)
        assert (world.look()["reason"], len(asked)) == ("SourceUnavailable", tries)


def test_deleting_a_failed_run_buys_no_second_try(world):
    world.create()
    world.finish(0, 0, 0, 1)
    # Before the operator has seen it end.
    world.restart()
    del world.api.objects["BenchmarkRun", world.runs[0]["metadata"]["name"]]
    assert (world.look()["verdict"], world.runs) == ("Failed", [])


@pytest.mark.parametrize("measured", [None, "another suite"])
def test_a_runs_own_word_is_no_verdict(world, measured):
    world.create()
    (run,) = world.runs
    if measured:
        run["spec"]["suite"]["instanceIds"] = ["a"]
        world.finish(1, key="any")
    world.report(run, "Completed", verdict="Passed")
    assert (world.look()["reason"], world.api.passed()) == ("EvidenceMissing", {})


def test_a_run_of_someone_else_is_left_alone(world):
    world.create()
    del world.runs[0]["metadata"]["ownerReferences"]
    assert world.look()["reason"] == "RunNameTaken"
    world.edit(model=model(2), runHistoryLimit=0)
    assert len(world.runs) == 2


def test_a_partial_run_stands_until_it_might_pass(world):
    world.create(compile=[entry(accuracy=1, failFast=True)])
    world.finish(0)
    status = world.look()
    assert (status["verdict"], status["partial"], "kScore" in status) == ("Failed", True, False)
    assert world.edit(compile=[entry(accuracy=0.8)])["verdict"] == "Failed"
    assert world.edit(compile=[entry(accuracy=0.7)])["reason"] == "Pending"
    world.finish(1, 1, 1, 1)
    assert world.look()["verdict"] == "Passed"
    assert world.edit(compile=[entry(accuracy=1)])["verdict"] == "Failed"


def test_every_entry_must_pass_and_the_lowest_is_shown(world):
    entries = [entry("one"), entry("two", seed=2), entry("two-again", 0.1, seed=2)]
    world.create(compile=entries)
    one, two = world.runs
    world.finish(1, 1, 1, 1, run=one)
    world.report(two, "Running", "ModelStarting")
    status = world.look()
    assert (status["reason"], "verdict" in status, "kScore" in status) == ("ModelStarting", False, False)
    world.finish(1, 1, 0, 0, run=two)
    status = world.look()
    assert (status["verdict"], status["components"]["accuracy"]) == ("Passed", 0.5)
    status = world.edit(compile=[entry("new", seed=3), entry("two", 0.9, seed=2)])
    assert (status["verdict"], stalled(status)) == ("Failed", True)


def test_an_error_is_resumed_through_the_artifact(world):
    world.create()
    world.report(world.runs[0], "Error", "RetriesExhausted", f"the model is down. {RESUME_HINT}")
    status = world.look()
    assert (stalled(status), "verdict" in status) == (True, False)
    assert (
        status["message"].count("retry.token") == status["message"].count("Artifact's spec.retry.token") == 1
    )
    assert not stalled(world.edit(retry={"token": "again"}, compile=[entry(parallelism=9)]))
    (run,) = world.runs
    assert (run["spec"]["retry"]["token"], run["spec"]["parallelism"]) == ("again", 9)


def test_a_superseded_run_is_made_again_with_back_off(world, monkeypatch):
    def superseded_at(now):
        monkeypatch.setattr(resolving, "time", SimpleNamespace(monotonic=lambda: now))
        (run,) = world.runs
        world.report(run, "Error", "Superseded")
        assert not stalled(world.look())
        return run not in world.runs

    world.create()
    assert [superseded_at(now) for now in (0, 1, 2, 5, 6)] == [True, False, True, False, True]
    assert world.api.events.count("Resolving") == 4
    assert [superseded_at(now) for now in (100, 200)] == [True, True]
    world.report(*world.runs, "Error", "Superseded")
    assert world.look()["reason"] == "InputsUnstable"


def test_a_withdrawn_cid_comes_back_only_by_passing(world):
    first = world.passing()["cid"]
    world.edit(compile=[entry(seed=1)])
    del world.api.written[:]
    world.edit(retry={"token": "b"})
    status = world.edit(model=model(2))
    assert (status["lastPassedCid"], status["lastPassedWithdrawn"]) == (first, True)
    assert {str(listed) for _, listed in world.api.written} == {"{}"}


def test_an_outage_keeps_a_settled_verdict_and_makes_none(world):
    passed = world.passing()
    world.restart()
    world.store.down = True
    assert world.look() == passed
    assert world.api.passed() == {"coder": [passed["cid"]]}
    status = world.edit(compile=[entry(accuracy=0.6)])
    assert (status["reason"], "verdict" in status, world.api.passed()) == ("StoreUnavailable", False, {})
    world.store.down = False
    assert world.look()["verdict"] == "Passed"


@pytest.mark.parametrize("outage", [False, True])
def test_a_pass_ends_with_its_waiver(world, monkeypatch, outage):
    world.create(cveAudit={"policy": "default"})
    world.finish(1, 1, 1, 1, findings=[CRITICAL])
    assert CRITICAL["id"] in world.look()["message"]
    last_day = (datetime.now(UTC) + timedelta(days=1)).date()
    waiver = {"id": CRITICAL["id"], "reason": "not reachable", "expires": last_day.isoformat()}
    status = world.edit(cveAudit={"waivers": [waiver]})
    lapses = f"{last_day + timedelta(days=1)}T00:00:00Z"
    assert (status["verdict"], status["compile"][0]["holdsUntil"], len(world.runs)) == ("Passed", lapses, 1)
    if outage:
        world.restart()
        world.store.down = True
    monkeypatch.setattr(time, "time", datetime.fromisoformat(lapses).timestamp)
    assert world.look()["reason"] == ("StoreUnavailable" if outage else "GateFailed")
    assert world.api.passed() == {}


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (
            {"cveAudit": {"waivers": [{"id": "CVE-1", "reason": "x", "expires": "2027-02-31"}]}},
            "ArtifactInvalid",
        ),
        ({"compile": [entry(gate={"kMin": 0.85})]}, "GateUnreachable"),
        ({"compile": [entry(suite={**entry()["suite"], "instanceIds": ["z"]})]}, "SuiteInvalid"),
        ({"compile": [entry(suite={"source": {"configMap": {"name": "other"}}})]}, "ConfigMapNotFound"),
    ],
)
def test_a_bad_edit_is_not_healthy_and_starts_nothing(world, edit, reason):
    world.passing()
    status = world.edit(**edit)
    assert (status["reason"], "verdict" in status, world.api.passed()) == (reason, False, {})
    written = len(world.api.written)
    world.look()
    assert (len(world.runs), len(world.api.written)) == (1, written)


def test_the_pass_list_is_repaired_and_loses_deleted_artifacts(world):
    cids = {name: [world.passing(name)["cid"]] for name in ("coder", "other")}
    (stored,) = world.api.of("PassList")
    for damage in (lambda: stored["spec"].update(passed={"x": cids["coder"]}), world.api.objects.popitem):
        world.api.objects["PassList", "benchgate"] = world.api.objects.pop(("PassList", "benchgate"))
        damage()
        world.wait(world.pass_list.reconcile())
        assert world.api.passed() == cids
    world.restart()
    del world.api.objects["Artifact", "other"]
    world.wait(world.pass_list.reconcile())
    assert world.api.passed() == {"coder": cids["coder"]}
    del world.api.objects["Artifact", "coder"]
    world.wait(world.pass_list.reconcile())
    assert [each["spec"] for each in world.api.of("PassList")] == [{"passed": {}}]


def test_a_missing_crd_holds_up_only_what_compiles(world):
    world.api.missing_kinds.add("PassList")
    world.create()
    world.finish(1, 1, 1, 1)
    status = world.look()
    assert (status["reason"], "verdict" in status) == ("PassListUnavailable", False)
    assert "kubectl apply" in status["message"]
    assert world.create("plain", compile=None)["reason"] == "NoGate"
    world.api.missing_kinds.clear()
    assert world.look()["verdict"] == "Passed"


def test_a_status_names_the_generation_that_it_was_decided_for(world, monkeypatch):
    world.passing()
    pin = preparing.pin

    async def edited_meanwhile(*arguments):
        world.reconcilers["coder"].resource = world.api.edit("Artifact", "coder", {"model": model(2)})
        return await pin(*arguments)

    monkeypatch.setattr(preparing, "pin", edited_meanwhile)
    reconciler = world.reconcilers["coder"]
    reconciler.resource = world.api.edit("Artifact", "coder", {"retry": {"token": "again"}})
    assert world.wait(reconciler.reconcile()) == 0
    status, _ = world.api.written[-1]
    assert (status["observedGeneration"], condition(status)["reason"]) == (2, "Resolving")


def test_metrics_hide_a_verdict_on_an_earlier_spec(world):
    world.passing()
    metrics = world.context.metrics
    metrics.artifacts["uid"] = world.api.objects["Artifact", "coder"]
    assert b'tier="Experimental",verdict="Passed"} 1' in generate_latest(metrics.registry)
    world.api.edit("Artifact", "coder", {"model": model(2)})
    assert b"Passed" not in generate_latest(metrics.registry)


def _fingerprints(changes, data=None):
    written = {"model": model(), "compile": [entry()]} | changes
    config_maps = {"suite": {"data": {"a": "1"}}, "more": {"data": data or {"a": "1"}}}
    inputs = fingerprint.of_inputs(ArtifactSpec.parse(written), config_maps)
    return fingerprint.of_identity(written, settings().images), inputs


@pytest.mark.parametrize(
    ("changes", "resolves"),
    [
        ({"compile": [entry(accuracy=1, failFast=True, parallelism=1, maxCost=1)]}, False),
        ({"cveAudit": {"policy": "strict"}, "retry": {"limit": 1}, "runHistoryLimit": 9}, False),
        ({"cveAudit": {"policy": "skip"}}, True),
        ({"retry": {"token": "again"}}, True),
        ({"prompt": "{{ input }}"}, True),
        ({"latencyBudget": "1s"}, True),
        ({"verifier": {"model": model(2)}}, True),
        ({"compliance": {"packs": ["code-sandbox"]}}, True),
        ({"compile": [entry(seed=1)]}, True),
        ({"model": model() | {"endpoint": model()["endpoint"] | {"maxConcurrency": 1}}}, True),
    ],
)
def test_what_calls_for_resolving_again(changes, resolves):
    assert (_fingerprints(changes) != _fingerprints({})) == resolves


@pytest.mark.parametrize(
    "naming",
    [
        {"compliance": {"customPacks": [{"name": "more", "key": "a"}]}},
        {"cveAudit": {"sboms": [{"configMap": {"name": "more", "key": "a"}}]}},
    ],
)
def test_only_the_named_entry_of_a_config_map_counts(naming):
    assert (
        _fingerprints(naming)
        == _fingerprints(naming, {"a": "1", "b": "2"})
        != _fingerprints(naming, {"a": "2"})
    )


def test_a_custom_agents_image_is_audited(world):
    world.create(agent={"image": "localhost/agent:1", "command": ["run"]}, cveAudit={"policy": "default"})
    world.finish(1, 1, 1, 1)
    (plan,) = world.path.glob("runs/*/*/*/work/plan")
    assert '{"role":"agent","name":"localhost/agent:1"}' in plan.read_text()


def test_a_verdict_outlives_a_rotation_but_not_a_revocation(world):
    passed, old = world.passing(), world.context.issuer
    world.context.issuer = Issuer.generate()
    world.context.issuer.trusted.append(old.public_key)
    world.restart()
    assert world.look()["compile"] == passed["compile"]
    world.context.issuer = Issuer.generate()
    world.restart()
    assert (world.look()["reason"], world.api.passed()) == ("EvidenceInvalid", {})
