"""What is done and what is left, folded from settled tries. Pure, and each fold takes constant time."""

from collections import Counter, OrderedDict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from benchgate.api.run import Retry
from benchgate.engine.plan import Plan
from benchgate.engine.steps import Settled, Step
from benchgate.wire.messages import Fault, StepKind, Usage

# Preemption does not count against retry.limit, but a step that never survives must not spin for ever.
_MAX_DISRUPTIONS = 25
_FIRST_BACKOFF_S = 5
_MAX_BACKOFF_S = 300


@dataclass(frozen=True)
class Blocker:
    """A step that may not be tried again until the retry settings change."""

    problem_id: str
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
        self._todo: dict[StepKind, OrderedDict[Step, None]] = {"solve": OrderedDict(), "test": OrderedDict()}
        self._tries: Counter[Step] = Counter()
        self._losses: dict[Step, list[_Loss]] = {}
        self._tested: dict[Step, str] = {}
        self._attempts_awaiting: Counter[Step] = Counter()
        self.total = len(plan.problems) * plan.description.reruns
        self.outcomes: Counter[str] = Counter()
        self.lost_tries = 0
        # None while there is no model or price, and from the first reply without token counts.
        self.tokens: int | None = 0 if plan.artifact else None
        self.cost: float | None = 0.0 if plan.rates else None
        # What is known to have been spent, even when `cost` is not the whole.
        self.spent = 0.0
        for index, problem in enumerate(plan.problems):
            if plan.artifact:
                # A problem's reruns go together, while its image is warm.
                for nonce in range(plan.description.reruns):
                    self._todo["solve"][Step.solve(index, nonce)] = None
            elif problem.foregone:
                self.outcomes[problem.foregone] += 1
            else:
                self._await(Step.test(index, problem.patch_sha))

    @property
    def done(self) -> int:
        return self.outcomes.total()

    @property
    def complete(self) -> bool:
        return self.done == self.total

    @property
    def needs_model(self) -> bool:
        return bool(self._todo["solve"])

    def next_try(self, step: Step) -> int:
        return self._tries[step]

    def apply(self, settled: Settled) -> None:
        step, report = settled.step, settled.end.report
        if settled.try_number < self._tries[step]:
            return  # Two operators may each record the same try.
        self._tries[step] = settled.try_number + 1
        if report.usage:
            self._charge(report.usage)
        if report.fault:
            self.lost_tries += 1
            loss = _Loss(report.fault, settled.end.retry_token, settled.end.at, settled.site.pod)
            self._losses.setdefault(step, []).append(loss)
            return
        self._losses.pop(step, None)
        del self._todo[step.kind][step]
        if settled.outcome is None:
            self._await(settled.follow_up)
        elif step.kind == "solve":
            self.outcomes[settled.outcome] += 1
        else:
            self._tested[step] = settled.outcome
            self.outcomes[settled.outcome] += self._attempts_awaiting.pop(step)

    def due(self, kind: StepKind, busy: Container[Step], retry: Retry, now: float) -> Iterator[Step]:
        """The steps that may start now, oldest first."""
        return (
            step for step in self._todo[kind] if step not in busy and self._not_before(step, retry) <= now
        )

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
        return Blocker(self._plan.problems[step.problem].id, loss.pod, self._tries[step], loss.fault)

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

    def _await(self, test: Step) -> None:
        if test in self._tested:
            self.outcomes[self._tested[test]] += 1
        else:
            self._attempts_awaiting[test] += 1
            self._todo["test"].setdefault(test)

    def _charge(self, usage: Usage) -> None:
        cost = usage.cost(self._plan.rates)
        self.spent += cost or 0
        self.cost = None if cost is None or self.cost is None else self.spent
        if self.tokens is None or usage.tokens_input is None or usage.tokens_output is None:
            self.tokens = None
        else:
            self.tokens += usage.tokens_input + usage.tokens_output
