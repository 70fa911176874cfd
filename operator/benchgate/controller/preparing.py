"""Gathers and checks a run's inputs, and freezes them. What cannot work stops here, before any pod."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from benchgate.api.artifact import ArtifactSpec, HuggingFaceWeights
from benchgate.api.cid import content_id
from benchgate.api.run import BenchmarkRunSpec
from benchgate.controller import serving
from benchgate.controller.context import Context
from benchgate.controller.halts import StopError, WaitError, blaming
from benchgate.controller.references import References, check_artifact
from benchgate.engine.plan import Inputs, Plan, Predictions, freeze
from benchgate.errors import UnavailableError
from benchgate.receipts.schema import PredictionsDescription, RunRef
from benchgate.scoring.gate import unreachable
from benchgate.sources import Sources
from benchgate.sources.hub import resolve_model_commit
from benchgate.suites import load_predictions, load_suite
from benchgate.wire.folder import Folder

_T = TypeVar("_T")


async def prepare(context: Context, run: RunRef, spec: BenchmarkRunSpec, folder: Folder) -> Plan:
    references = References(context.kube, run.namespace)
    artifact = None
    if spec.artifact_ref:
        with blaming("ArtifactInvalid"):
            artifact = await references.artifact(spec.artifact_ref.name)
            check_artifact(artifact, run.namespace, context.settings)
        await references.check_model(artifact)
    _check_gate(spec, artifact)
    gatherer = _Gatherer(context, references, run, asyncio.get_running_loop())
    async with context.freezing:
        try:
            inputs = await asyncio.to_thread(gatherer.inputs, spec, artifact)
        except UnavailableError as error:
            raise WaitError("SourceUnavailable", str(error)) from None
        return await asyncio.to_thread(freeze, folder, inputs, time.time())


def _check_gate(spec: BenchmarkRunSpec, artifact: ArtifactSpec | None) -> None:
    if spec.gate is None:
        return
    has_budget = artifact is not None and artifact.latency_budget is not None
    if why := unreachable(
        spec.gate, reruns=spec.reruns, has_model=bool(artifact), has_latency_budget=has_budget
    ):
        raise StopError("GateUnreachable", why)


class _Gatherer:
    """Downloads and parses in a thread, and goes back to the event loop for what is in the cluster."""

    def __init__(
        self, context: Context, references: References, run: RunRef, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._settings = context.settings
        self._references = references
        self._run = run
        self._loop = loop
        self._sources = Sources(
            run.namespace,
            lambda name: self._ask(references.config_map(name)),
            lambda reference: self._ask(references.secret_value(reference)),
            context.store.get,
            context.settings.allowed.hosts,
            context.settings.hugging_face_url,
        )

    def inputs(self, spec: BenchmarkRunSpec, artifact: ArtifactSpec | None) -> Inputs:
        if artifact:
            with blaming("ArtifactInvalid"):
                model = serving.pinned(artifact.model, self._settings, self._commit)
                artifact = artifact.model_copy(update={"model": model})
                content_id(artifact)
        with blaming("SuiteInvalid"):
            suite = load_suite(spec.suite, self._sources.fetch)
        predictions = None
        if spec.predictions:
            with blaming("PredictionsInvalid"):
                fetched = self._sources.fetch(spec.predictions.source)
                about = PredictionsDescription(origin=fetched.origin, sha256=fetched.sha256)
                predictions = Predictions(load_predictions(fetched, suite), about)
        return Inputs(self._run, spec, suite, artifact, predictions, self._settings.images.runner)

    def _commit(self, weights: HuggingFaceWeights) -> str:
        assert weights.repository is not None
        reference = weights.token_secret_ref
        return resolve_model_commit(
            weights.repository,
            weights.revision,
            self._ask(self._references.secret_value(reference)) if reference else None,
            hugging_face_url=self._settings.hugging_face_url,
            allowed_hosts=self._settings.allowed.hosts,
        )

    def _ask(self, question: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(question, self._loop).result()
