"""How weights get into a model pod: the volume that holds them, and the command that fetches them."""

import json
import posixpath
from dataclasses import dataclass
from typing import Any

from benchgate.api.artifact import Model, Weights
from benchgate.controller.serving._spec import Part, parts, references
from benchgate.controller.settings import Settings


@dataclass(frozen=True)
class Delivery:
    volume: dict[str, Any]
    mount_path: str
    path: str
    """What the server is told to load."""
    command: list[str]
    env: list[dict[str, Any]]

    def mount(self, *, fetching: bool) -> dict[str, Any]:
        writable = fetching and "emptyDir" in self.volume
        return {"name": self.volume["name"], "mountPath": self.mount_path, "readOnly": not writable}


def deliveries(model: Model, settings: Settings, *, one_file: bool) -> dict[Part, Delivery]:
    claims = references(model).claims
    result = {}
    for part, weights in parts(model).items():
        mount_path = f"/weights/{part}"
        volume: dict[str, Any]
        if source := weights.volume:
            # Named after the claim, not the part: a pod that lists one claim twice never starts.
            volume = {
                "name": f"claim-{claims.index(source.claim_name)}",
                "persistentVolumeClaim": {"claimName": source.claim_name, "readOnly": True},
            }
            path = posixpath.normpath(f"{mount_path}/{source.path}")
        else:
            volume = {"name": part, "emptyDir": {}}
            path = f"{mount_path}/weights.gguf" if one_file else mount_path
        command = ["python", "-m", "benchgate.weights", json.dumps(weights.document()), path]
        command += ["--one-file"] if one_file else []
        command += ["--hub", settings.hugging_face_url] if weights.hugging_face else []
        result[part] = Delivery(volume, mount_path, path, command, _credentials(weights))
    return result


def _credentials(weights: Weights) -> list[dict[str, Any]]:
    if weights.hugging_face and (token := weights.hugging_face.token_secret_ref):
        return [_from_secret("HF_TOKEN", token.name, token.key)]
    if weights.s3 is None:
        return []
    # The node's own role is not the Artifact's to use.
    env: list[dict[str, Any]] = [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}]
    if keys := weights.s3.credentials_secret_ref:
        env += [_from_secret(key, keys.name, key) for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    return env


def _from_secret(variable: str, secret: str, key: str) -> dict[str, Any]:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
