"""Reconciles one Artifact. It is only a description, so it is Ready once it is valid."""

import time

from benchgate.api.artifact import ArtifactSpec
from benchgate.api.status import ArtifactStatus
from benchgate.controller.conditions import Health, conditions
from benchgate.controller.context import Context
from benchgate.controller.events import announce
from benchgate.controller.kube import Object
from benchgate.controller.references import check_artifact, check_namespace
from benchgate.errors import InputError


class ArtifactReconciler:
    def __init__(self, context: Context, resource: Object) -> None:
        self.resource = resource
        self._context = context
        self._status = ArtifactStatus.model_validate(resource.get("status", {}))

    async def reconcile(self) -> None:
        resource, settings = self.resource, self._context.settings
        namespace, generation = resource["metadata"]["namespace"], resource["metadata"]["generation"]
        health: Health
        try:
            check_namespace(namespace, settings)
            check_artifact(ArtifactSpec.parse(resource["spec"]), namespace, settings)
            health, reason, message = (
                "ready",
                "NoGate",
                "valid; a BenchmarkRun can now name it in artifactRef",
            )
        except InputError as error:
            health, reason, message = "stalled", "ArtifactInvalid", str(error)
        status = ArtifactStatus(
            observed_generation=generation,
            verdict="NoGate" if health == "ready" else None,
            conditions=conditions(
                self._status.conditions, health, reason, message, generation, time.time(), finishes=False
            ),
        )
        if status != self._status:
            await self._context.kube.set_status(resource, status.document())
            self._status = status
            await announce(self._context.kube, resource, reason, message, warning=health == "stalled")
