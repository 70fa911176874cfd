"""What is done and what is left, folded from settled tries. Pure, and each fold takes constant time."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from benchgate.api.run import Retry
from benchgate.engine.plan import ROLES, Plan, Role
from benchgate.engine.steps import Settled, Step
from benchgate.engine.tally import Tally
from benchgate.scoring.marks import Marks, marked
from benchgate.wire.messages import Fault, StepKind, Usage

# Preemption does not count against retry.limit, but a step that never survives must not spin for ever.
_MAX_DISRUPTIONS = 25
_FIRST_BACKOFF_S = 5
_MAX_BACKOFF_S = 300
_MAX_VERIFY_BYTES = 8 * 2**20
# The scan goes first, since no GPU should wait on a broken scanner. The models then take turns, so that one
# GPU can serve them all and none adds to another's latency.
_AFTER: dict[StepKind, tuple[StepKind, ...]] = {
    "scan": (),
    "test": (),
    "solve": ("scan",),
    "ask": ("scan",),
    "judge": ("ask",),
    "verify": ("solve", "ask", "judge"),
    # Last, so that none of the run's other work disturbs it.
    "time": ("solve", "test", "verify"),
}


@dataclass(frozen=True)
class Blocker:
    """A step that may not be tried again until the retry settings change."""

    subject: str
    pod: str
    tries: int
    fault: Fault


@dataclass(frozen=True)
class _Loss:
    fault: Fault
    retry_token: str
    at: float
    pod: str


class RunState:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._todo: dict[StepKind, OrderedDict[Step, None]] = {kind: OrderedDict() for kind in _AFTER}
        self._reviewed: defaultdict[Step, dict[int, str]] = defaultdict(dict)
        # The last verify batch: its number, attempts and bytes.
        self._filling = (0, 0, 0)
        self._tries: Counter[Step] = Counter()
        self._losses: dict[Step, list[_Loss]] = {}
        # Each finished step that attempts may share: its outcome, or the step that follows it.
        self._led_to: dict[Step, str | Step] = {}
        self._attempts_awaiting: Counter[Step] = Counter()
        self.total = plan.total
        self.settled = 0
        self.outcomes: Counter[str] = Counter()
        self.tally = Tally(plan)
        # None while there is no model or price, and from the first reply without token counts.
        self.tokens: int | None = 0 if plan.artifact else None
        self.cost: float | None = 0.0 if plan.rates() else None
        # What is known to have been spent, even when `cost` is not the whole.
        self.spent = 0.0
        if plan.scans:
            self._add(Step.scan())
        if plan.task:
            for number in range(-(-plan.total // plan.batch.size)):
                self._add(Step.batch("ask", number))
            return
        for index, problem in enumerate(plan.problems):
            # A problem's reruns go together, while its image is warm.
            for nonce in range(plan.description.reruns):
                self._await(plan.first_step(index, nonce) or str(problem.foregone), 1)

    @property
    def done(self) -> int:
        return self.outcomes.total()

    @property
    def lost_tries(self) -> int:
        return self.tally.losses.total()

    @property
    def complete(self) -> bool:
        return not any(self._todo.values())

    def left(self, kind: StepKind) -> int:
        """The unfinished steps of this kind, once it is their turn."""
        return 0 if any(self._todo[earlier] for earlier in _AFTER[kind]) else len(self._todo[kind])

    def calling(self, role: Role) -> StepKind | None:
        """The kind of step that needs this model now."""
        return next((kind for kind in ROLES if ROLES[kind] == role and self.left(kind)), None)

    def reviewed(self, step: Step) -> dict[int, str]:
        """The blobs that earlier steps left for this one.

        A judge or verify step has a patch or an ask transcript by position, and a checking run its chain.
        """
        return dict(sorted(self._reviewed.get(step, {}).items()))

    def is_unfinished(self, step: Step) -> bool:
        return step in self._todo.get(step.kind, ())

    def next_try(self, step: Step) -> int:
        return self._tries[step]

    def apply(self, settled: Settled) -> None:
        step, report = settled.step, settled.end.report
        if settled.try_number < self._tries[step]:
            return  # Two operators may each record the same try.
        self._tries[step] = settled.try_number + 1
        self.tally.add(settled)
        if report.usage:
            self._charge(ROLES[step.kind], report.usage)
        if report.fault:
            loss = _Loss(report.fault, settled.end.retry_token, settled.end.at, settled.site.pod)
            self._losses.setdefault(step, []).append(loss)
            return
        self._losses.pop(step, None)
        del self._todo[step.kind][step]
        self._reviewed.pop(step, None)
        self.settled += 1
        if step.runs_foreign_code:
            led_to = settled.outcome or settled.follow_up
            if step.kind != "solve":
                self._led_to[step] = led_to
            self._await(led_to, self._attempts_awaiting.pop(step))
        if settled.chain_sha:
            self._review(settled.follow_up, 0, settled.chain_sha)
            # While its image is warm, and so that outcomes come in as the run goes.
            self._todo["test"].move_to_end(settled.follow_up, last=False)
        for position, answer in settled.answers.items():
            if answer.outcome:
                self.outcomes[answer.outcome] += 1
            else:
                self._review(Step.batch("judge", step.problem), position, report.outputs["transcript"])
        for position, size in settled.review_bytes.items():
            output = report.outputs["patch" if step.kind == "solve" else "transcript"]
            self._review(self._verify_step(size), position, output)
        self.outcomes.update(
            marked("generation", Marks(accepted=each))[0] for each in settled.accepted.values()
        )

    def due(self, kind: StepKind, busy: Container[Step], retry: Retry, now: float) -> Iterator[Step]:
        """The steps that may start now, oldest first."""
        waiting = self._todo[kind] if self.left(kind) else ()
        return (step for step in waiting if step not in busy and self._not_before(step, retry) <= now)

    def next_retry_at(self, retry: Retry, now: float) -> float | None:
        return min((at for step in self._losses if (at := self._not_before(step, retry)) > now), default=None)

    def last_loss(self) -> Blocker | None:
        """The latest lost try among unfinished steps."""
        step = max(self._losses, key=lambda step: self._losses[step][-1].at, default=None)
        return None if step is None else self._blocker(step, self._losses[step][-1])

    def blockers(self, retry: Retry) -> list[Blocker]:
        found = []
        for step in self._losses:
            for severity, limit in (("fatal", 0), ("counted", retry.limit), ("disrupted", _MAX_DISRUPTIONS)):
                losses = self._current(step, retry, severity)
                if len(losses) > limit:
                    found.append(self._blocker(step, losses[-1]))
                    break
        return found

    def _blocker(self, step: Step, loss: _Loss) -> Blocker:
        if step.runs_foreign_code:
            subject = self._plan.problems[step.problem].id
        else:
            subject = "the CVE scan" if step.kind == "scan" else f"{step.kind} batch {step.problem}"
        return Blocker(subject, loss.pod, self._tries[step], loss.fault)

    def _current(self, step: Step, retry: Retry, severity: str) -> list[_Loss]:
        """A new retry token forgives the losses before it."""
        return [
            loss
            for loss in self._losses.get(step, ())
            if loss.retry_token == retry.token and loss.fault.severity == severity
        ]

    def _not_before(self, step: Step, retry: Retry) -> float:
        if counted := self._current(step, retry, "counted"):
            return counted[-1].at + min(_FIRST_BACKOFF_S * 2.0 ** (len(counted) - 1), _MAX_BACKOFF_S)
        disrupted = self._current(step, retry, "disrupted")
        return disrupted[-1].at + (len(disrupted) - 1) ** 2 if disrupted else 0

    def _add(self, step: Step) -> None:
        self._todo[step.kind].setdefault(step)

    def _verify_step(self, size: int) -> Step:
        """Filled in the journal's order, so that a replay arrives at the same batches."""
        number, count, total = self._filling
        if count and (count == self._plan.batch.size or total + size > _MAX_VERIFY_BYTES):
            number, count, total = number + 1, 0, 0
        self._filling = (number, count + 1, total + size)
        return Step.batch("verify", number)

    def _review(self, step: Step, position: int, blob: str) -> None:
        self._reviewed[step][position] = blob
        self._add(step)

    def _await(self, what: str | Step, attempts: int) -> None:
        while isinstance(what, Step) and what in self._led_to:
            what = self._led_to[what]
        if isinstance(what, Step):
            self._attempts_awaiting[what] += attempts
            self._add(what)
        else:
            self.outcomes[what] += attempts

    def _charge(self, role: Role, usage: Usage) -> None:
        rates = self._plan.rates(role)
        cost = usage.cost(rates)
        self.spent += cost or 0
        if rates:
            self.cost = None if cost is None or self.cost is None else self.spent
        if role != "model":
            return
        if self.tokens is None or usage.tokens_input is None or usage.tokens_output is None:
            self.tokens = None
        else:
            self.tokens += usage.tokens_input + usage.tokens_output
