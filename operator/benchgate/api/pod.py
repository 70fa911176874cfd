"""Where pods run and what they may use. Nothing here can weaken the sandbox."""

import re
from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema, field_validator

from benchgate.api.base import ApiModel, FreeForm, Name, NameRef

Quantity = Annotated[
    str | int,
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "pattern": r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$"}
    ),
]

# Keys that make webhooks, runtimes or network plugins add containers, credentials or interfaces.
_WEAKENING = re.compile(
    r"inject|apparmor|seccomp|^io\.(kubernetes|katacontainers|containerd)|^dev\.gvisor\.|"
    r"(^|\.)(benchgate\.dev|istio\.io|linkerd\.io|kuma\.io|dapr\.io|hashicorp\.com|cni\.cncf\.io|"
    r"projectcalico\.org|cilium\.io|iam\.amazonaws\.com|azure\.workload\.identity|gke-gcsfuse)/"
)


class Resources(ApiModel):
    requests: dict[str, Quantity] | None = Field(None, max_length=16)
    """What the scheduler reserves."""
    limits: dict[str, Quantity] | None = Field(None, max_length=16)
    """What the container may use at most."""


class Toleration(ApiModel):
    key: str | None = Field(None, max_length=317)
    """The taint's key."""
    operator: Literal["Exists", "Equal"] | None = None
    """How the value is compared."""
    value: str | None = Field(None, max_length=63)
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect."""
    toleration_seconds: int | None = None
    """How long a NoExecute taint is borne."""


class Placement(ApiModel):
    labels: dict[str, str] | None = Field(None, max_length=64)
    """Added to each pod. Keys that ask for sidecars, credentials or other networks are refused."""
    annotations: dict[str, str] | None = Field(None, max_length=64)
    """Added to each pod, under the same rule as labels."""
    node_selector: dict[str, str] | None = Field(None, max_length=64)
    """As in a Pod."""
    tolerations: list[Toleration] | None = Field(None, max_length=64)
    """As in a Pod."""
    affinity: FreeForm | None = None
    """As in a Pod."""
    priority_class_name: Name | None = None
    """As in a Pod."""
    image_pull_secrets: list[NameRef] | None = Field(None, max_length=16)
    """As in a Pod. Each Secret must be labelled benchgate.dev/usable=true."""

    @field_validator("labels", "annotations")
    @classmethod
    def _harmless(cls, entries: dict[str, str] | None) -> dict[str, str] | None:
        for key in entries or {}:
            if _WEAKENING.search(key.lower()):
                raise ValueError(f"{key!r} is reserved, or could weaken the pod's isolation; remove it")
        return entries

    def pod_spec(self) -> dict[str, object]:
        """The entries that go into a pod's `spec` as they are."""
        names = set(Placement.model_fields) - {"labels", "annotations"}
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, include=names)
