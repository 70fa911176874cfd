"""A namespace, and what its owner does in it."""

import json
import subprocess
import time

import boto3

from hack import trial

API = "benchgate.dev/v1alpha1"
NODE_ADDRESS = "10.244.0.1"
PATHSPEC = "cpburnz__python-pathspec-0.12.1"
FIX_PATHSPEC = r"sed -i '280s/return include/return bool(include)/' pathspec/pathspec.py"


def eventually(probe, timeout=120, what="the condition"):
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        assert time.monotonic() < deadline, f"{what} did not come about in {timeout} s"
        time.sleep(0.5)
    return found


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def demo_rows():
    return [json.loads(line) for line in (trial.cache() / "demo/suite.jsonl").read_text().splitlines()]


def scripted_row(instance_id, script, **more):
    """A problem that is resolved if `script` succeeds in its test pod."""
    (row,) = (row for row in demo_rows() if row["instance_id"] == PATHSPEC)
    lines = [": '>>>>> Start Test Output'", f"{script} && echo PASSED t.py::t", ": '>>>>> End Test Output'"]
    tests = {"FAIL_TO_PASS": ["t.py::t"], "PASS_TO_PASS": [], "eval_script": "\n".join(lines)}
    return row | {"instance_id": instance_id, **tests, **more}


def condition(status, kind="Ready"):
    return next((entry for entry in status.get("conditions", []) if entry["type"] == kind), {})


def check_conditions(resource):
    """What Flux and Argo CD rely on, checked on every status that a test sees."""
    status = resource["status"]
    if status["observedGeneration"] == -1:
        assert status == {"observedGeneration": -1}
        return
    true = {entry["type"] for entry in status["conditions"] if entry["status"] == "True"}
    assert condition(status)["message"]
    assert len(true & {"Ready", "Reconciling", "Stalled"}) <= 1
    if resource["kind"] == "BenchmarkRun":
        assert ("Finished" in true) == (status["phase"] in ("Completed", "Error"))
        assert ("verdict" in status) == ("receipts" in status) == (status["phase"] == "Completed")
        assert ("Ready" in true) == (status.get("verdict") in ("Passed", "NoGate"))


class Store:
    def __init__(self, key_file, environment):
        self.key_file = key_file
        self.environment = environment
        self.client = boto3.client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            region_name="us-east-1",
            verify=self.environment.get("AWS_CA_BUNDLE"),
        )

    def get(self, key):
        return self.client.get_object(Bucket="benchgate", Key=key)["Body"].read()

    def put(self, key, body):
        self.client.put_object(Bucket="benchgate", Key=key, Body=body)

    def keys(self, prefix):
        listed = self.client.list_objects_v2(Bucket="benchgate", Prefix=prefix)
        return [entry["Key"].removeprefix(prefix) for entry in listed.get("Contents", [])]


class Evidence:
    """A completed run's folder, once the real command line has verified it."""

    def __init__(self, store, status):
        self._store = store
        self.status = status
        uri = status["receipts"]["uri"]
        self.prefix = uri.removeprefix("s3://benchgate/").rstrip("/") + "/"
        verify = ["benchgate", "verify", uri, "--key", store.key_file, "-o", "json"]
        done = subprocess.run(verify, env=store.environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        self.verified = json.loads(done.stdout)
        assert self.verified["verdict"] == status["verdict"]
        lines = store.get(self.prefix + "receipts.jsonl").splitlines()
        self.receipts = {receipt["problem_id"]: receipt for receipt in map(json.loads, lines)}
        assert len(self.receipts) == len(lines) == status["receipts"]["count"]
        self.outcomes = {name: receipt["test_outcome"] for name, receipt in self.receipts.items()}

    def attempt(self, problem, nonce=0):
        return self.receipts[problem]["attempts"][nonce]

    def blob(self, digest):
        return self._store.get(f"{self.prefix}blobs/{digest.replace(':', '/')}").decode()

    def keys(self, prefix):
        return self._store.keys(self.prefix + prefix)


class Team:
    def __init__(self, namespace, store):
        self.namespace = namespace
        self.store = store

    def kubectl(self, *words):
        return trial.kubectl("-n", self.namespace, *words)

    def apply(self, kind, name, api="v1", labels=None, **body):
        meta = {"name": name, "labels": labels or {}}
        trial.apply(self.namespace, {"apiVersion": api, "kind": kind, "metadata": meta, **body})

    def rows(self, rows, name="suite"):
        trial.apply(self.namespace, trial.config_map(name, jsonl(rows)))
        return {"source": {"configMap": {"name": name}}}

    def artifact(self, name="coder", **spec):
        self.apply("Artifact", name, API, spec=spec)
        return {"name": name}

    def run(self, name="run", **spec):
        self.apply("BenchmarkRun", name, API, spec=spec)

    def edit(self, name="run", **spec):
        self.kubectl("patch", "benchmarkrun", name, "--type=merge", "-p", json.dumps({"spec": spec}))

    def status(self, name="run", kind="benchmarkrun"):
        """Empty while it describes an earlier generation."""
        resource = trial.get("-n", self.namespace, kind, name)
        check_conditions(resource)
        current = resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
        return resource["status"] if current else {}

    def until(self, wanted, name="run", timeout=240):
        def probe():
            status = self.status(name)
            if status and wanted(status):
                return status
            assert status.get("phase") not in ("Completed", "Error"), condition(status)
            return None

        return eventually(probe, timeout, f"the wanted status of {name}")

    def until_reason(self, reason, name="run"):
        return self.until(lambda status: condition(status)["reason"] == reason, name)

    def completed(self, name="run", timeout=300):
        return Evidence(self.store, self.until(lambda status: status["phase"] == "Completed", name, timeout))

    def stopped(self, reason, name="run"):
        status = self.until(lambda status: status["phase"] == "Error", name)
        assert condition(status, "Stalled")["reason"] == reason, condition(status)
        return condition(status, "Stalled")["message"]

    def pods(self, role="sandbox"):
        return trial.get("-n", self.namespace, "pods", "-l", f"benchgate.dev/role={role}")["items"]

    def events(self):
        about = "--field-selector=involvedObject.kind=BenchmarkRun"
        return [event["reason"] for event in trial.get("-n", self.namespace, "events", about)["items"]]
