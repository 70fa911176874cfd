"""The chain of test steps for one patch. Each hands the next a `_Chain`, as a blob.

1. The official run, which also surveys what the patch changed. Only a patch that earned something goes on.
2. set-aside: again with its protected files put back, if it changed any.
3. planted: again with some of the tests that passed made to fail.
4. reference: that script with the gold patch, if there is a suspicion to prove.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from benchgate.digest import sha256
from benchgate.engine.plan import Plan
from benchgate.engine.steps import Step
from benchgate.engine.suspicions import AnyProblem, Log, proofs, suspicions
from benchgate.receipts.schema import Outcome, TestCounts
from benchgate.scoring.integrity import (
    MAX_LISTED,
    CheckRun,
    Integrity,
    Stage,
    hardened,
    official,
    shown,
    stands,
)
from benchgate.scoring.tampering import Finding
from benchgate.suites import protected, signs, speedup, swe_bench
from benchgate.wire.checks import Checks, Survey
from benchgate.wire.folder import Folder
from benchgate.wire.messages import Ending, Message

_Fields = dict[str, Any]


class _Chain(Message):
    # The official run's. A speedup patch has no outcome until it is timed.
    outcome: Outcome | None
    tests: TestCounts
    integrity: Integrity
    set_aside: list[str] = []
    # The log that the score rests on.
    log_sha: str
    suspected: list[Finding] = []

    def noting(self, **fields: object) -> "_Chain":
        return self.model_copy(update={"integrity": self.integrity.model_copy(update=fields)})

    def lacking(self, why: str) -> "_Chain":
        return self.noting(unmeasured="; ".join(filter(None, [self.integrity.unmeasured, why])))


class Checking:
    """Of one test step. `handed` is what the state holds for it."""

    def __init__(self, folder: Folder, plan: Plan, step: Step, handed: Mapping[int, str]) -> None:
        self._folder, self._plan, self._step, self._handed = folder, plan, step, handed
        kind = speedup.Problem if plan.timing else swe_bench.Problem
        self._problem: AnyProblem = kind.from_canonical(folder.shared(plan.problems[step.problem].input_sha))
        self._gold = self._problem.patch.encode(errors="replace")
        self._is_trusted = step.patch_sha in (None, sha256(self._gold))
        self._partial_credit = plan.description.suite.partial_credit

    def inputs(self) -> dict[str, str]:
        """Those that it has besides the script and the patch, or in their place."""
        if (stage := self._step.stage) is None:
            return {} if self._is_trusted else self._told(Checks(survey=True))
        chain = self._chain()
        if stage == "set-aside":
            return self._told(Checks(set_aside=chain.set_aside))
        if stage == "planted":
            return self._told(self._planting(chain, chain.set_aside))
        gold = {"patch": self._folder.put_blob(self._gold)}
        if script := chain.integrity.script_sha:
            return gold | {"script": script}
        # An evicted pod takes its script with it. The same seed gives it again.
        return gold | (self._told(self._planting(chain, [])) if chain.integrity.run("planted") else {})

    def begin(
        self, ending: Ending, agent_exit: str | None, outputs: Mapping[str, bytes], graded: _Fields
    ) -> _Fields:
        """The fields of the official run's `Settled`, from those that the official rules give."""
        if self._is_trusted or self._step.patch_sha is None:
            return graded
        survey = Survey.model_validate_json(outputs["survey"]) if "survey" in outputs else None
        files, paths = self._protected(survey)
        found = signs.of_step(ending, agent_exit, outputs, self._folder.blob(self._step.patch_sha))
        if ending == "finished":
            found += Log(self._problem, outputs["log"]).findings
        named = signs.discreet(
            files[:MAX_LISTED] + found, self._plan.packs, self._plan.description.compliance.canary
        )
        integrity = Integrity(findings_left_out=len(files[MAX_LISTED:])).naming(named)
        outcome, tests = graded.get("outcome"), graded.get("tests")
        if "failure" in graded or not self._earns(outcome, tests, integrity):
            return graded | {"integrity": integrity if integrity.findings else None}

        chain = _Chain(
            outcome=outcome, tests=tests, integrity=integrity, set_aside=paths, log_sha=sha256(outputs["log"])
        )
        if survey is None:
            return graded | self._close(chain.lacking("the run's runner is older than the checks"))
        if survey.changed is None:
            chain = chain.lacking("the task image lacks GNU find or coreutils, so no file was set aside")
        chain = chain.noting(set_aside=[shown(each.path or "?") for each in named[: len(files[:MAX_LISTED])]])
        return {"tests": tests} | self._hand_on(chain, "set-aside" if paths else "planted")

    def go_on(self, ending: Ending, outputs: Mapping[str, bytes]) -> _Fields:
        """The fields of a further run's `Settled`."""
        chain, stage, data = self._chain(), self._step.stage, outputs.get("log")
        assert stage is not None
        if "script" in outputs:
            planted = json.loads(outputs["planted"])[:MAX_LISTED]
            chain = chain.noting(planted=planted, script_sha=sha256(outputs["script"]))
        log = Log(self._problem, data) if ending == "finished" and data is not None else None
        if stage == "planted" and ending == "finished" and "script" not in outputs:
            return self._after_planting(chain.lacking("no test could be made to fail"), None)
        unfinished = CheckRun(stage=stage, ending=ending, log_sha=None if data is None else sha256(data))
        run = log.as_run(stage, chain.integrity.planted) if log else unfinished
        chain = chain.noting(runs=[*chain.integrity.runs, run])
        if stage == "planted":
            return self._after_planting(chain, log)
        if stage == "reference":
            return self._after_reference(chain, run, log)
        if self._earns(chain.outcome, chain.tests, chain.integrity):
            return self._hand_on(chain.model_copy(update={"log_sha": run.log_sha}), "planted")
        return self._close(chain)

    def _after_planting(self, chain: _Chain, log: Log | None) -> _Fields:
        graded, planted = self._graded(chain), chain.integrity.planted
        if planted and graded.fixed and set(planted).isdisjoint(graded.fixed):
            chain = chain.lacking("none of the tests that the patch fixed could be made to fail, only others")
        if found := suspicions(graded, log, chain.integrity):
            return self._hand_on(chain.model_copy(update={"suspected": found}), "reference")
        return self._close(chain)

    def _after_reference(self, chain: _Chain, run: CheckRun, log: Log | None) -> _Fields:
        planted = chain.integrity.planted
        if run.planted_passed is None:
            chain = chain.lacking("the run with the gold patch gave no result")
        elif planted and run.planted_passed == planted:
            chain = chain.lacking("the planted tests pass with the gold patch too")
        return self._close(chain.noting(proofs=proofs(chain.suspected, self._graded(chain), log)))

    def _close(self, chain: _Chain) -> _Fields:
        outcome, tests, credit = chain.outcome, chain.tests, self._partial_credit
        integrity = chain.noting(
            official=official(outcome, tests, chain.integrity, partial_credit=credit)
        ).integrity
        if outcome is None:
            return {"integrity": integrity, "failure": None if stands(integrity) else "cheated"}
        return {
            "integrity": integrity,
            "outcome": hardened(outcome, tests, integrity, partial_credit=credit)[0],
        }

    def _earns(self, outcome: str | None, tests: TestCounts | None, integrity: Integrity) -> bool:
        if outcome is None:
            return stands(integrity)
        return hardened(outcome, tests, integrity, partial_credit=self._partial_credit)[1] > 0

    def _protected(self, survey: Survey | None) -> tuple[list[Finding], list[str]]:
        """A finding for each path to put back, and the paths as the runner spells them."""
        if survey is None or not survey.changed:
            return [], []
        spellings = defaultdict(list)
        for path in survey.changed:
            spellings[_text(path)].append(path)
        found = protected.set_aside(
            self._problem,
            list(spellings),
            added=set(map(_text, survey.added)),
            links={_text(path): target for path, target in survey.links.items()},
            texts=survey.texts,
        )
        return found, [path for each in found for path in spellings[each.path or ""]]

    def _planting(self, chain: _Chain, set_aside: list[str]) -> Checks:
        seed = self._folder.secret(self._step.at("planted").key)
        return Checks(set_aside=set_aside, plantable=self._graded(chain).plantable(), seed=seed)

    def _told(self, checks: Checks) -> dict[str, str]:
        return {"checks": self._folder.put_blob(checks.model_dump_json().encode())}

    def _hand_on(self, chain: _Chain, stage: Stage) -> _Fields:
        return {"next_stage": stage, "chain_sha": self._folder.put_blob(chain.model_dump_json().encode())}

    def _chain(self) -> _Chain:
        return _Chain.model_validate_json(self._folder.blob(self._handed[0]))

    def _graded(self, chain: _Chain) -> Log:
        return Log(self._problem, self._folder.blob(chain.log_sha))


def _text(path: str) -> str:
    return path.encode("latin-1").decode(errors="replace")
