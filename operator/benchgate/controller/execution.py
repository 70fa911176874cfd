"""A frozen run at work: each pass settles what is over, checks the limits, and starts what is due."""

import asyncio
import itertools
import time
from dataclasses import dataclass
from typing import get_args

from benchgate.api.run import BenchmarkRunSpec
from benchgate.api.status import Progress
from benchgate.controller import naming
from benchgate.controller.context import Context
from benchgate.controller.halts import QueuedError, StopError, WaitError
from benchgate.controller.inference import Inference
from benchgate.controller.kube import Object
from benchgate.controller.pods import Pods
from benchgate.controller.sandbox.collector import Collector, in_batches
from benchgate.controller.sandbox.diagnosis import diagnose, fault
from benchgate.controller.sandbox.launcher import Launcher
from benchgate.controller.sandbox.pod import additions
from benchgate.controller.scanned import ScannedImages
from benchgate.engine import history, rows
from benchgate.engine.closing import cannot_pass
from benchgate.engine.orders import calls_at_once
from benchgate.engine.plan import ROLES, Plan, Role
from benchgate.engine.state import Blocker
from benchgate.engine.steps import Settled, Step
from benchgate.wire.folder import Folder
from benchgate.wire.messages import StepKind

RESUME_HINT = "Change spec.retry.token to resume from the finished attempts."
_BROKEN_TASK_HINT = "If the task is at fault, a new run needs it in suite.exclude, or other settings. "

_LAUNCHES_AT_ONCE = 8
# A large parallelism is reached over several passes, so that results are not kept waiting.
_LAUNCHES_PER_PASS = 64
_UNPACKED_PER_PASS = 100
# Looking ahead reads the whole journal, so it rests this many times as long as it took.
_OUTLOOK_REST = 10
# A turn comes as the other runs' steps end, and each of those may last hours.
_QUEUE_PATIENCE_S = 12 * 3600
# These keep new pods from starting, and are nothing to those at work.
_HOLDING_BACK = ("PodRejected", "SecretNotUsable")


@dataclass(frozen=True)
class Activity:
    reason: str
    message: str


class Execution:
    def __init__(self, context: Context, folder: Folder, plan: Plan, pods: Pods) -> None:
        """Blocks while it reads the run's state from the store."""
        history.note_start(folder, plan)
        self.plan = plan
        self._folder = folder
        self._pods = pods
        self._cap = context.cap
        # How many more pods this pass may start.
        self._slots = 0
        scanned = ScannedImages(folder, plan, context.settings)
        self._models = {
            role: Inference(context, plan.description.run, role, holder.model, pods, scanned)
            for role, holder in plan.models.items()
        }
        self._launcher = Launcher(context, folder, plan, pods, self._models, scanned)
        self._collector = Collector(context, folder, plan, pods, self._models)
        self._packed = rows.only_packed(folder, plan)
        self._outlook = (-1, 0.0)
        # Why the last pass started fewer pods than were due, if any is at work.
        self._held_back: WaitError | None = None
        # Set by failFast: the run is to be closed as it stands.
        self.given_up = False
        self.state = self._collector.state
        self.nudge = self._collector.nudge
        # Tries lost since the caller last took them, to announce.
        self.losses: list[Settled] = []

    async def advance(self, spec: BenchmarkRunSpec) -> None:
        self._held_back, went_well = None, True
        try:
            await self._advance(spec)
        except QueuedError:
            raise
        except Exception as error:
            went_well = False
            # A run that can start nothing keeps no other from the endpoint.
            for role, model in self._models.items():
                model.withdraw()
                model.hold(self._calls_in_flight(role))
            if not (
                isinstance(error, WaitError) and error.reason in _HOLDING_BACK and self._collector.active()
            ):
                raise
            self._held_back = error
        finally:
            if self._cap:
                self._cap.finish(self.plan.description.run, went_well=went_well)

    async def _advance(self, spec: BenchmarkRunSpec) -> None:
        self._check_pods()
        self._note(await self._collector.collect(spec))
        for role, model in self._models.items():
            if model.is_anyone_shut_out():
                await self._give_way(spec, "the endpoint", role)
            model.hold(self._calls_in_flight(role))
            if not self.state.calling(role):
                model.leave()
                await model.release()
        if self.state.complete:
            return
        if self.given_up or await self._cannot_pass():
            await self.interrupt(spec, "the gate can no longer be passed")
            self.given_up = True
            return
        self._check_limits(spec)
        await self._take_slots(spec)
        await self._launcher.check_fence(spec)
        # At most one of these kinds has its turn.
        await self._start(spec, self._due(spec, "scan") + self._due(spec, "test") + self._due(spec, "time"))
        for role, model in self._models.items():
            if kind := self.state.calling(role):
                await model.require()
                await self._start_calling(spec, kind, model)
        await self._unpack_some()

    def leave(self) -> None:
        """Gives up the run's share of its endpoints and of the cap on pods."""
        if self._cap:
            self._cap.leave(self.plan.description.run)
        for model in self._models.values():
            model.leave()

    async def interrupt(self, spec: BenchmarkRunSpec, why: str) -> None:
        """Ends every try, charging nobody, and frees the models."""
        self._note(await self._collector.collect(spec, fault("interrupted", "Interrupted", why)))
        self.leave()
        for model in self._models.values():
            await model.release()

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
        stuck = [(pod, why) for pod in active if (why := self._why_stuck(pod, spec))]
        for pod, (reason, message) in sorted(stuck, key=lambda each: each[1][0] == "PodQueued"):
            # A queue that lets some pods through only slows the run down.
            if reason != "PodQueued" or len(stuck) == len(active):
                return Activity(reason, f"pod {pod['metadata']['name']}: {message}")
        if held := self._held_back:
            # A quota that lets some pods through only slows the run down.
            if held.reason == "PodRejected":
                return Activity("Running", f"{self._done}; more pods have to wait: {held}")
            return Activity(held.reason, f"{held}. Until then no more pods start")
        if (
            not active
            and self.state.next_retry_at(spec.retry, time.time())
            and (loss := self.state.last_loss())
        ):
            return Activity("Retrying", _describe(loss))
        if self.state.left("scan"):
            return Activity("Scanning", "Trivy and Grype are scanning the images and SBOMs")
        done = self._done
        if left := self.state.left("time"):
            return Activity("Running", f"{done}; timings left: {left}")
        for kind in ("judge", "verify"):
            if left := self.state.left(kind):
                return Activity("Running", f"{done}; batches left for the {ROLES[kind]}: {left}")
        return Activity("Running", done)

    @property
    def _done(self) -> str:
        return f"{self.state.done} of {self.state.total} attempts are done"

    async def _cannot_pass(self) -> bool:
        looked_at, rest_until = self._outlook
        started = time.monotonic()
        if not self.plan.description.fail_fast or self.state.left("scan"):
            return False
        if looked_at == self.state.settled or started < rest_until:
            return False
        lost = await asyncio.to_thread(cannot_pass, self._folder, self.plan, time.time())
        self._outlook = (self.state.settled, started + (time.monotonic() - started) * _OUTLOOK_REST)
        return lost

    async def _unpack_some(self) -> None:
        """Only while every pod is under way, so that none waits for it. Closing does the rest."""
        phases = {pod.get("status", {}).get("phase") for pod in self._collector.active()}
        if self._packed and phases == {"Running"}:
            await asyncio.to_thread(rows.unpack, self._folder, self.plan, self._packed[:_UNPACKED_PER_PASS])
            del self._packed[:_UNPACKED_PER_PASS]

    def _note(self, settled: list[Settled]) -> None:
        for entry in settled:
            if lost := entry.end.report.fault:
                self.losses.append(entry)
                if lost.reason == "ModelCallRefused" and (role := ROLES.get(entry.step.kind)):
                    self._models[role].doubt_key()

    async def _give_way(self, spec: BenchmarkRunSpec, needed: str, role: Role | None = None) -> None:
        """Pods that cannot start do no work. The oldest stays, so that its deadline still comes."""
        stuck = [
            pod
            for pod in self._collector.active()
            if role in (None, ROLES.get(naming.step_of(pod)[0].kind)) and self._why_stuck(pod, spec)
        ]
        stuck.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        why = fault("interrupted", "Interrupted", f"it could not start, and another run needed {needed}")
        self._note(await self._collector.collect_from(stuck[1:], spec, why))

    def _why_stuck(self, pod: Object, spec: BenchmarkRunSpec) -> tuple[str, str] | None:
        waiting = diagnose(pod, spec.sandbox, time.time(), admitted_at=self._pods.admitted_at(pod)).waiting
        return waiting if waiting and waiting[0] != "PodStarting" else None

    def _calls_in_flight(self, role: Role) -> int:
        kinds = [naming.step_of(pod)[0].kind for pod in self._collector.active()]
        return sum(calls_at_once(self.plan, kind) for kind in kinds if ROLES.get(kind) == role)

    def _check_pods(self) -> None:
        for pod in self._collector.active():
            if naming.step_of(pod)[0].runs_foreign_code and (added := additions(pod)):
                raise StopError(
                    "SandboxAltered",
                    f"an admission webhook added {', '.join(added)} to pod {pod['metadata']['name']}; exempt "
                    "pods labelled benchgate.dev/role=sandbox from it",
                )

    def _check_limits(self, spec: BenchmarkRunSpec) -> None:
        if blockers := self.state.blockers(spec.retry):
            reason = blockers[0].fault.reason
            remedy = _BROKEN_TASK_HINT if reason == "WorkloadBroken" else ""
            raise StopError(reason, f"{_describe(blockers[0])}. {remedy}{RESUME_HINT}")
        if spec.max_cost is None or not any(map(self.state.calling, self._models)):
            return
        if self.plan.rates() is None:
            message = (
                "maxCost needs the Artifact's model.price, which was unset when the run began; remove maxCost"
            )
            raise StopError("CostUnknown", f"{message}, or set a price and apply a new run")
        if self.state.spent >= spec.max_cost:
            message = f"model calls have cost {self.state.spent:.6g}, and maxCost is {spec.max_cost:g}"
            raise StopError("MaxCostReached", f"{message}; raise it to resume from the finished attempts")

    async def _take_slots(self, spec: BenchmarkRunSpec) -> None:
        if self._cap and self._cap.is_anyone_shut_out():
            await self._give_way(spec, "its place under the cap on pods")
        active = len(self._collector.active())
        self._slots = max(0, min(spec.parallelism - active, _LAUNCHES_PER_PASS))
        if self._cap is None:
            return
        wanted = min(self._slots, sum(len(self._due(spec, kind)) for kind in get_args(StepKind)))
        self._slots = await self._cap.take(self.plan.description.run, wanted)
        if wanted and not self._slots and not active:
            message = f"other runs hold all {self._cap.limit} pods that the chart's sandbox.maxPods allows"
            raise QueuedError("PodCapReached", f"{message}, and runs take turns; wait", _QUEUE_PATIENCE_S)

    def _due(self, spec: BenchmarkRunSpec, kind: StepKind) -> list[Step]:
        if not self._slots or not self.state.left(kind):
            return []
        busy = {naming.step_of(pod)[0] for pod in self._collector.active()}
        return list(itertools.islice(self.state.due(kind, busy, spec.retry, time.time()), self._slots))

    async def _start_calling(self, spec: BenchmarkRunSpec, kind: StepKind, model: Inference) -> None:
        due = self._due(spec, kind)
        if due:
            await model.read_key()
        # Taken before any pod is asked for, or another run could take the same calls.
        granted = model.take(len(due), calls_at_once(self.plan, kind))
        await self._start(spec, due[:granted])
        if due and not granted and not self._collector.active():
            message = f"other runs hold the maxConcurrency of the {ROLES[kind]}'s endpoint, and take turns"
            raise QueuedError("EndpointBusy", f"{message}; wait, or suspend them", _QUEUE_PATIENCE_S)

    async def _start(self, spec: BenchmarkRunSpec, steps: list[Step]) -> None:
        self._slots -= len(steps)
        if steps:
            await self._launcher.check_pull_secrets(spec)
        # A few at a time, so that a full quota refuses a few, and not all at each pass.
        for first in range(0, len(steps), _LAUNCHES_AT_ONCE):
            some = steps[first : first + _LAUNCHES_AT_ONCE]
            await in_batches((self._launcher.launch(spec, step, self.state) for step in some), len(some))


def _describe(lost: Blocker) -> str:
    return f"{lost.subject}, try {lost.tries}, pod {lost.pod}: {lost.fault.message.rstrip('.')}"
