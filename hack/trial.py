"""benchgate on the development cluster, for the demo and the tests. Runs under `hack/cluster exec`."""

import base64
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import boto3

from benchgate.digest import sha256
from hack import registry
from hack.cache import reporting_errors

ROOT = Path(__file__).resolve().parent.parent
SYSTEM = "benchgate-system"
BUCKET = "benchgate"


class CommandError(Exception):
    pass


def cache() -> Path:
    return Path(os.environ["BENCHGATE_CACHE"])


def require_development_cluster() -> None:
    """What follows installs and deletes things, which must never happen to somebody's real cluster."""
    if not os.environ.get("KUBECONFIG", "").startswith(f"{os.environ.get('BENCHGATE_CACHE', '-')}/"):
        sys.exit("this works only on the development cluster: run it through `hack/cluster exec --`")


def command(*words: str | Path, text: str | None = None) -> str:
    done = subprocess.run(words, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CommandError(f"{' '.join(map(str, words))}: {done.stderr.strip()}")
    return done.stdout


def kubectl(*words: str | Path, text: str | None = None) -> str:
    return command("kubectl", *words, text=text)


def get(*words: str) -> Any:
    return json.loads(kubectl("get", *words, "-o", "json"))


def apply(namespace: str, *objects: dict[str, Any]) -> None:
    listed = {"apiVersion": "v1", "kind": "List", "items": objects}
    kubectl("apply", "--server-side", "-n", namespace, "-f", "-", text=json.dumps(listed))


def install(*settings: str, chart: Path = ROOT / "helm/benchgate") -> None:
    """Installs or upgrades the chart, and fills the registry that CVE audits read.

    The images keep their tag, so their content decides on a restart.
    """
    kubectl(
        "apply", "--server-side", "--force-conflicts", "-f", "-", text=command("helm", "show", "crds", chart)
    )
    with reporting_errors():
        registry.start()
    images = command("ctr", "-n", "k8s.io", "images", "list", "name~=benchgate/operator")
    build = sha256(images.encode())[7:19]
    command(
        *("helm", "upgrade", "--install", "benchgate", chart, "--values", ROOT / "hack/values.yaml"),
        *("--namespace", SYSTEM, "--create-namespace", "--skip-crds", "--wait", "--timeout", "5m"),
        *(f"--set-string={part}.podAnnotations.build={build}" for part in ("operator", "gateway")),
        *(f"--set={setting}" for setting in settings),
    )
    with reporting_errors():
        registry.fill()


def create_namespace(name: str, level: str = "baseline") -> None:
    labels = {"pod-security.kubernetes.io/enforce": level}
    apply(name, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})


def config_map(name: str, text: str) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"rows.jsonl": text}}


def mount_models(namespace: str) -> None:
    """The claim `models`, on the downloaded weights: the cluster has no route to Hugging Face."""
    name = f"{namespace}-models"
    size = {"storage": "1Gi"}
    common = {"accessModes": ["ReadOnlyMany"], "storageClassName": ""}
    volume = {"capacity": size, "hostPath": {"path": str(cache() / "models")}}
    claim = {"resources": {"requests": size}, "volumeName": name}
    meta = {"name": "models", "labels": {"benchgate.dev/usable": "true"}}
    apply(
        namespace,
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": common | volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": meta, "spec": common | claim},
    )
    kubectl("wait", "-n", namespace, "pvc/models", "--for=jsonpath={.status.phase}=Bound", "--timeout=60s")


def service_address(name: str) -> str:
    return str(get("service", name, "-n", SYSTEM)["spec"]["clusterIP"])


def store_environment() -> dict[str, str]:
    """What an S3 client needs for the chart's SeaweedFS, and no credential of the caller's."""
    keys = get("secret", "benchgate-seaweedfs", "-n", SYSTEM)["data"]
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        **{name: base64.b64decode(value).decode() for name, value in keys.items() if name.startswith("AWS_")},
        "AWS_ENDPOINT_URL": f"http://{service_address('benchgate-seaweedfs')}:8333",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def public_key() -> str:
    return str(get("configmap", "benchgate-issuer", "-n", SYSTEM)["data"]["issuer.pub"])


def store_client() -> Any:
    environment = store_environment()
    return boto3.client(
        "s3",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        region_name=environment["AWS_DEFAULT_REGION"],
    )


def stored(uri: str, name: str) -> bytes:
    """A file of a run's folder."""
    prefix = uri.removeprefix(f"s3://{BUCKET}/").rstrip("/")
    return bytes(store_client().get_object(Bucket=BUCKET, Key=f"{prefix}/{name}")["Body"].read())


def verify(uri: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder, "issuer.pub")
        key.write_text(public_key())
        words = ["benchgate", "verify", uri, "--key", str(key), *options]
        done = subprocess.run(words, env=store_environment(), capture_output=True, text=True, check=False)
    if done.returncode:
        raise CommandError(f"{done.stdout}{done.stderr}the evidence at {uri} did not verify")


def container_of(component: str) -> Any:
    (pod,) = get("-n", SYSTEM, "pods", "-l", f"app.kubernetes.io/component={component}")["items"]
    (container,) = pod["status"]["containerStatuses"]
    return container


def process_of(component: str) -> int:
    container = container_of(component)
    tasks = [line.split() for line in command("ctr", "-n", "k8s.io", "tasks", "list").splitlines()]
    (pid,) = (int(task[1]) for task in tasks if container["containerID"].endswith(task[0]))
    return pid
