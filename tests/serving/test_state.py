import pytest

from benchgate.controller.serving import state
from benchgate.weights.faults import Exit

RUNNING = {"state": {"running": {}}}
DONE = {"state": {"terminated": {"exitCode": 0}}}
INITIALIZING = {"state": {"waiting": {"reason": "PodInitializing"}}}


def deployment(replicas=1, **status):
    return {"metadata": {"name": "model"}, "spec": {"replicas": replicas}, "status": status}


def pod(fetcher=DONE, server=INITIALIZING, *, name="model-1", ready=False, **status):
    return {
        "metadata": {"name": name},
        "status": {
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "initContainerStatuses": [{"name": "fetch-model", "image": "operator:1", **fetcher}],
            "containerStatuses": [{"name": "server", "image": "vllm:1", **server}],
        }
        | status,
    }


def waiting(reason, message=""):
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def crashed(code, message="", reason="Error"):
    ended = {"exitCode": code, "message": message, "reason": reason}
    return waiting("CrashLoopBackOff") | {"lastState": {"terminated": ended}}


def unschedulable(name="model-1"):
    message = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu. preemption: 0/1 nodes are available."
    return pod(name=name, conditions=[{"type": "PodScheduled", "status": "False", "message": message}])


@pytest.mark.parametrize(
    ("seen", "reason", "cause"),
    [
        ({"metadata": {"name": "model-1"}}, "ModelStarting", "waiting for its node"),
        (pod(RUNNING), "ModelStarting", "checking the weights"),
        (pod(DONE, RUNNING), "ModelStarting", "loading"),
        (pod(crashed(Exit.UNAVAILABLE) | DONE, RUNNING), "ModelStarting", "loading"),
        (unschedulable(), "ModelUnschedulable", "1 Insufficient nvidia.com/gpu; add a node"),
        (pod(waiting("ErrImageNeverPull")), "ModelImagePullFailed", "operator:1"),
        (pod(DONE, waiting("ImagePullBackOff", "denied")), "ModelImagePullFailed", "vllm:1: denied"),
        (pod(waiting("CreateContainerConfigError", "no key token")), "ModelMisconfigured", "no key token"),
        (pod(crashed(Exit.UNAVAILABLE, "timed out")), "WeightsUnavailable", "timed out"),
        (
            pod(DONE, crashed(1, "INFO up\nValueError: too long\nbye")),
            "ModelCrashing",
            ": ValueError: too long;",
        ),
        (pod(DONE, crashed(1, 'error in argument "-c": stoi\n\nusage')), "ModelCrashing", '"-c": stoi'),
        (pod(DONE, crashed(Exit.MISMATCH)), "ModelCrashing", "exited with code 5"),
        (pod(DONE, crashed(137, reason="OOMKilled")), "ModelCrashing", "limits.memory"),
        (pod(phase="Failed", message="low on ephemeral-storage"), "ModelEvicted", "low on ephemeral-storage"),
    ],
)
def test_waiting_names_the_pod_and_the_cause(seen, reason, cause):
    result = state(deployment(), [seen])
    assert (result.ready, result.reason, result.fatal) == (False, reason, False)
    assert "pod model-1" in result.message
    assert cause in result.message


@pytest.mark.parametrize(
    ("code", "reason"), [(Exit.MISMATCH, "WeightsMismatch"), (Exit.MISSING, "WeightsMissing")]
)
def test_wrong_weights_are_fatal_whatever_the_other_replicas_do(code, reason):
    pods = [unschedulable("model-0"), pod(crashed(int(code), "the cause"))]
    assert state(deployment(2), pods) == (False, reason, "pod model-1: the cause", True)


def test_ready_takes_every_replica():
    up = [pod(DONE, RUNNING, name=name, ready=True) for name in "ab"]
    assert state(deployment(2), up).ready
    assert state(deployment(2), [up[0], unschedulable()]).reason == "ModelUnschedulable"


def test_pods_that_are_going_or_gone_do_not_count():
    going = pod(DONE, RUNNING, ready=True)
    going["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert state(deployment(), [going])[:2] == (False, "ModelStarting")
    assert state(deployment(), [pod(phase="Failed"), pod(DONE, RUNNING, name="b", ready=True)]).ready


def test_a_quota_is_named():
    failure = {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: gpus"}
    result = state(deployment(conditions=[failure]), [])
    assert result.reason == "ModelPodRejected"
    assert "exceeded quota: gpus" in result.message


def test_no_deployment_yet():
    assert state(None, [])[:2] == (False, "ModelStarting")
