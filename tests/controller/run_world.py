"""Runs' reconcilers on virtual time, with the test as the scheduler, the kubelet and the runners."""

import base64
import copy
import json
import time
from contextlib import suppress

from benchgate.api import API_VERSION, USABLE_LABEL
from benchgate.controller import naming
from benchgate.controller.context import Context
from benchgate.controller.kube import RefusedError
from benchgate.controller.metrics import Metrics
from benchgate.controller.runs import RunReconciler
from benchgate.engine.plan import folder_prefix, timestamp
from benchgate.local.api import MemoryApi
from benchgate.receipts.schema import RunRef
from benchgate.receipts.verify import verify
from benchgate.store.directory import DirectoryStore
from benchgate.wire.folder import End, Folder, end_key
from benchgate.wire.messages import Report
from tests.cluster.team import check_conditions, condition
from tests.engine.builders import ISSUER, KEY, PASSING, USAGE, row
from tests.serving.builders import settings

MINUTE = 60
SUITE = {"source": {"configMap": {"name": "suite"}}}


def starting(pod):
    return {"phase": "Pending"}


def running(pod):
    states = [
        {
            "name": each["name"],
            "image": each["image"],
            "imageID": f"i@sha256:{'a' * 64}",
            "state": {"running": {}},
        }
        for each in pod["spec"]["containers"]
    ]
    return {"phase": "Running", "containerStatuses": states}


def unpullable(message, reason="ImagePullBackOff"):
    def status(pod):
        waiting = {"waiting": {"reason": reason, "message": message}}
        states = running(pod)["containerStatuses"]
        stuck = [each if each["name"] == "runner" else each | {"state": waiting} for each in states]
        return {"phase": "Pending", "containerStatuses": stuck}

    return status


def unschedulable(pod):
    refusal = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes: 3 Insufficient memory."}
    return {"phase": "Pending", "conditions": [refusal]}


def ready(pod):
    (was,) = pod.get("status", {}).get("conditions") or [{}]
    since = was["lastTransitionTime"] if was.get("type") == "Ready" else timestamp(time.time())
    return running(pod) | {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}]}


class Api(MemoryApi):
    def __init__(self):
        super().__init__()
        self.made = []
        # Takes an object, and may give the status and the words with which to refuse it.
        self.admission = lambda body: None

    def of(self, kind):
        return [found for (its_kind, _), found in self._objects.items() if its_kind == kind]

    async def create(self, body):
        if refusal := self.admission(body):
            raise RefusedError(*refusal)
        self.made.append(body)
        uid = f"{len(self.made):08}-0000-4000-8000-000000000000"
        return await super().create(body | {"metadata": body["metadata"] | {"uid": uid}})

    async def set_status(self, resource, status):
        if resource["kind"] == "BenchmarkRun":
            check_conditions(resource | {"status": status})
        await super().set_status(resource, status)


class _Context(Context):
    async def gateway_address(self):
        return "127.0.0.1"


class World:
    def __init__(self, path, runner, monkeypatch):
        self.api, self.store, self.path, self.wait = Api(), DirectoryStore(path), path, runner.run
        self.elapsed = 0
        for clock in (time.time, time.monotonic):
            monkeypatch.setattr(time, clock.__name__, lambda clock=clock: clock() + self.elapsed)
        # By run: what gives its sandbox pods' status. Those of other runs finish, and resolve.
        self.sandboxes = {}
        # The same for model pods. None is a Deployment that has no pod.
        self.servers = ready
        # By run, as its last reconcile asked.
        self.next_look_s = {}
        self.max_pods = 0
        self.suite("ab")
        self.restart()

    def restart(self):
        allowed = settings(hosts=["*.svc", "127.0.0.1"]).model_copy(update={"max_pods": self.max_pods})
        self.context = _Context(allowed, self.api, self.store, KEY, ISSUER, Metrics(), store_ready=True)
        self._reconcilers = {}

    def apply(self, kind, name, labels=None, **body):
        self.delete(kind, name)
        meta = {"name": name, "namespace": "ns", "labels": labels or {}}
        return self.wait(self.api.create({"apiVersion": API_VERSION, "kind": kind, "metadata": meta, **body}))

    def delete(self, kind, name):
        self.wait(self.api.delete(kind, "ns", name))

    def edit(self, kind="BenchmarkRun", name="run", **spec):
        self.wait(self.api.patch(kind, "ns", name, {"spec": spec}))

    def suite(self, problems):
        self.apply("ConfigMap", "suite", data={"f": json.dumps([row(name) for name in problems])})

    def secret(self, name, value="key"):
        self.apply(
            "Secret", name, {USABLE_LABEL: "true"}, data={"key": base64.b64encode(value.encode()).decode()}
        )

    def artifact(self, model, name="coder"):
        self.apply("Artifact", name, spec={"model": model, "agent": {"name": "single-shot"}})
        return {"name": name}

    def run(self, name="run", **spec):
        subject = {} if "artifactRef" in spec else {"control": "gold"}
        return self.apply("BenchmarkRun", name, spec={"suite": SUITE, **subject, **spec})

    def status(self, name="run"):
        """With Ready's reason and message."""
        status = self.wait(self.api.get("BenchmarkRun", "ns", name)).get("status", {})
        return status | {key: condition(status).get(key) for key in ("reason", "message")}

    def pods(self, run="run", role="sandbox"):
        wanted = {"benchgate.dev/run": run, naming.ROLE_LABEL: role}.items()
        return [pod for pod in self.api.of("Pod") if wanted <= pod["metadata"]["labels"].items()]

    def tick(self, seconds=2):
        """The cluster acts, time passes, and each run is reconciled once."""
        self.wait(self._act())
        self.elapsed += seconds
        self.wait(self._reconcile())

    def pass_time(self, seconds, step=MINUTE):
        for _ in range(seconds // step):
            self.tick(step)

    def until(self, wanted, name="run", step=2):
        """A phase or a reason. Only the wanted end may come first."""
        for _ in range(200):
            self.tick(step)
            status = self.status(name)
            if wanted in (status.get("phase"), status["reason"]):
                return status
            assert status.get("phase") not in ("Completed", "Error"), status["message"]
        raise AssertionError(f"{name} hangs: {self.status(name)}")

    def stopped(self, reason, name="run", step=MINUTE):
        """The message of a run that ends with no score and no pod."""
        status = self.until("Error", name, step)
        assert status["reason"] == reason, status["message"]
        assert not status.keys() & {"verdict", "kScore", "outcomes", "waiting"}
        assert not self.pods(name) + self.pods(name, "model")
        return status["message"]

    def resolved(self, name="run", step=2):
        """The receipts, by problem, of a run that verifies and lost no point."""
        assert self.until("Completed", name, step)["components"]["accuracy"] == 1
        folder = (
            self.path / self._folder(self.wait(self.api.get("BenchmarkRun", "ns", name))["metadata"]).prefix
        )
        manifest, lines = ((folder / file).read_bytes() for file in ("manifest.json", "receipts.jsonl"))
        assert verify(manifest, lines, ISSUER.public_key).problems == []
        assert not self.pods(name) + self.pods(name, "model")
        return {each["problem_id"]: each for each in map(json.loads, lines.splitlines())}

    def report(self, pod, report=None):
        """As the pod's runner, by default of a success. Gives the status that the pod then has."""
        step, try_number = naming.step_of(pod)
        folder = self._folder(pod["metadata"]["ownerReferences"][0])
        name, output = ("patch", b"diff --git a/x b/x\n") if step.kind == "solve" else ("log", PASSING)
        usage = USAGE if step.kind == "solve" else None
        success = Report(
            ending="finished", outputs={name: folder.put_blob(output)}, usage=usage, isolation="enforced"
        )
        grant = self.grant(pod)
        folder.write(
            end_key(step.key, try_number),
            End(report=report or success, retry_token=grant.retry_token, at=time.time()),
        )
        ended = {"state": {"terminated": {"exitCode": 0}}}
        return {
            "phase": "Succeeded",
            "containerStatuses": [each | ended for each in running(pod)["containerStatuses"]],
        }

    def nudge(self, step_key):
        for reconciler in self._reconcilers.values():
            reconciler.nudge(step_key)

    def grant(self, pod):
        (runner,) = (each for each in pod["spec"]["containers"] if each["name"] == "runner")
        (ticket,) = (each["value"] for each in runner["env"] if "TICKET" in each["name"])
        return KEY.open(ticket, "ticket", 0)

    def _folder(self, run):
        return Folder(
            self.store, KEY, folder_prefix(RunRef(namespace="ns", name=run["name"], uid=run["uid"]))
        )

    async def _act(self):
        for deployment in self.api.of("Deployment") if self.servers else ():
            meta, template = deployment["metadata"], deployment["spec"]["template"]
            owner = [{"uid": meta["uid"]}]
            named = template["metadata"] | {"name": meta["name"], "namespace": "ns", "ownerReferences": owner}
            with suppress(RefusedError):
                await self.api.create(template | {"kind": "Pod", "metadata": named})
        for pod in self.api.of("Pod"):
            labels = pod["metadata"]["labels"]
            is_worker = labels[naming.ROLE_LABEL] in naming.WORKERS
            fate = self.sandboxes.get(labels["benchgate.dev/run"], self.report) if is_worker else self.servers
            await self.api.set_status(pod, fate(pod))

    async def _reconcile(self):
        for resource in copy.deepcopy(self.api.of("BenchmarkRun")):
            uid = resource["metadata"]["uid"]
            if uid not in self._reconcilers:
                self._reconcilers[uid] = RunReconciler(self.context, resource)
            self._watch()
            self._reconcilers[uid].resource = resource
            self.next_look_s[resource["metadata"]["name"]] = await self._reconcilers[uid].reconcile()

    def _watch(self):
        while not self.api.changes.empty():
            change, found = self.api.changes.get_nowait()
            uid = found["metadata"].get("labels", {}).get(naming.RUN_UID_LABEL)
            if found["kind"] == "Pod" and self.context.cap:
                self.context.cap.observe(found, gone=change == "DELETED")
            if found["kind"] == "Pod" and uid in self._reconcilers:
                self._reconcilers[uid].pods.observe(found, gone=change == "DELETED")
