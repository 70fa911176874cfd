"""A frozen run at work: each pass settles what is over, checks the limits, and starts what is due."""

import itertools
import time
from dataclasses import dataclass

from benchgate.api.run import BenchmarkRunSpec
from benchgate.api.status import Progress
from benchgate.controller import naming
from benchgate.controller.context import Context
from benchgate.controller.halts import StopError, WaitError
from benchgate.controller.inference import Inference
from benchgate.controller.pods import Pods
from benchgate.controller.sandbox.collector import Collector, in_batches
from benchgate.controller.sandbox.diagnosis import diagnose, fault
from benchgate.controller.sandbox.launcher import Launcher
from benchgate.controller.sandbox.pod import additions
from benchgate.engine import history
from benchgate.engine.plan import Plan
from benchgate.engine.state import Blocker
from benchgate.engine.steps import Settled, Step
from benchgate.wire.folder import Folder
from benchgate.wire.messages import StepKind

RESUME_HINT = "Change spec.retry.token to resume from the finished attempts."

_LAUNCHES_AT_ONCE = 8
# A large parallelism is reached over several passes, so that results are not kept waiting.
_LAUNCHES_PER_PASS = 64


@dataclass(frozen=True)
class Activity:
    reason: str
    message: str


class Execution:
    def __init__(self, context: Context, folder: Folder, plan: Plan, pods: Pods) -> None:
        """Blocks while it reads the run's state from the store."""
        history.note_start(folder, plan)
        self.plan = plan
        self._model = Inference(context, plan.description.run, plan.artifact, pods) if plan.artifact else None
        self._launcher = Launcher(context, folder, plan, pods, self._model)
        self._collector = Collector(context, folder, plan, pods, self._model)
        self.state = self._collector.state
        self.nudge = self._collector.nudge
        # Tries lost since the caller last took them, to announce.
        self.losses: list[Settled] = []

    async def advance(self, spec: BenchmarkRunSpec) -> None:
        self._check_pods()
        self._note(await self._collector.collect(spec))
        if self._model:
            self._model.solve_slots(self._solving())
            if not self.state.needs_model:
                await self._model.release()
        if self.state.complete:
            return
        self._check_limits(spec)
        await self._launcher.check_fence(spec)
        try:
            await self._start(spec, self._due(spec, "test"))
            if self._model and self.state.needs_model:
                await self._model.require()
                await self._start(spec, self._due(spec, "solve"))
        except WaitError as wait:
            # A quota that lets some pods through only slows the run down.
            if wait.reason != "PodRejected" or not self._collector.active():
                raise

    async def interrupt(self, spec: BenchmarkRunSpec, why: str) -> None:
        """Ends every try, charging nobody, and frees the model."""
        self._note(await self._collector.collect(spec, fault("interrupted", "Interrupted", why)))
        if self._model:
            self._model.solve_slots(0)
            await self._model.release()

    def progress(self, spec: BenchmarkRunSpec) -> Progress:
        state = self.state
        return Progress(
            total=state.total,
            done=state.done,
            running=len(self._collector.active()),
            errored=len(state.blockers(spec.retry)),
            lost_tries=state.lost_tries,
            summary=f"{state.done}/{state.total}",
        )

    def activity(self, spec: BenchmarkRunSpec) -> Activity:
        """The most telling thing that the run is doing or waiting for."""
        active = self._collector.active()
        for pod in active:
            waiting = diagnose(pod, spec.sandbox, time.time()).waiting
            if waiting and waiting[0] != "PodStarting":
                return Activity(waiting[0], f"pod {pod['metadata']['name']}: {waiting[1]}")
        if (
            not active
            and self.state.next_retry_at(spec.retry, time.time())
            and (loss := self.state.last_loss())
        ):
            return Activity("Retrying", _describe(loss))
        if not active and self._model and self._model.solve_slots(0) <= 0:
            return Activity("EndpointBusy", "other runs hold all of the endpoint's maxConcurrency")
        return Activity("Running", f"{self.state.done} of {self.state.total} attempts are done")

    def _note(self, settled: list[Settled]) -> None:
        self.losses += [entry for entry in settled if entry.end.report.fault]

    def _solving(self) -> int:
        return sum(naming.step_of(pod)[0].kind == "solve" for pod in self._collector.active())

    def _check_pods(self) -> None:
        for pod in self._collector.active():
            if added := additions(pod):
                raise StopError(
                    "SandboxAltered",
                    f"an admission webhook added {', '.join(added)} to pod {pod['metadata']['name']}; exempt "
                    "pods labelled benchgate.dev/role=sandbox from it",
                )

    def _check_limits(self, spec: BenchmarkRunSpec) -> None:
        if blockers := self.state.blockers(spec.retry):
            raise StopError(blockers[0].fault.reason, f"{_describe(blockers[0])}. {RESUME_HINT}")
        if spec.max_cost is None or not self.state.needs_model:
            return
        if self.plan.rates is None:
            message = (
                "maxCost needs the Artifact's model.price, which was unset when the run began; remove maxCost"
            )
            raise StopError("CostUnknown", f"{message}, or set a price and apply a new run")
        if self.state.spent >= spec.max_cost:
            message = f"model calls have cost {self.state.spent:.6g}, and maxCost is {spec.max_cost:g}"
            raise StopError("MaxCostReached", f"{message}; raise it to resume from the finished attempts")

    def _due(self, spec: BenchmarkRunSpec, kind: StepKind) -> list[Step]:
        busy = {naming.step_of(pod)[0] for pod in self._collector.active()}
        slots: float = min(spec.parallelism - len(busy), _LAUNCHES_PER_PASS)
        model = self._model if kind == "solve" else None
        if model:
            slots = min(slots, model.solve_slots(self._solving()))
        steps = list(
            itertools.islice(self.state.due(kind, busy, spec.retry, time.time()), max(0, int(slots)))
        )
        if model:
            # Taken before anything is awaited, or another run could take the same slots.
            model.solve_slots(self._solving() + len(steps))
        return steps

    async def _start(self, spec: BenchmarkRunSpec, steps: list[Step]) -> None:
        launches = (
            self._launcher.launch(spec, step, self.state.next_try(step), self.state.spent) for step in steps
        )
        await in_batches(launches, _LAUNCHES_AT_ONCE)


def _describe(lost: Blocker) -> str:
    return f"{lost.problem_id}, try {lost.tries}, pod {lost.pod}: {lost.fault.message.rstrip('.')}"
