"""The requests of a batch, and what its replies come to. Its pod only carries them there and back."""

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from benchgate.compliance.inspection import Material, inspect
from benchgate.digest import sha256
from benchgate.engine import rows
from benchgate.engine.plan import ROLES, Plan
from benchgate.engine.steps import Answered, Step
from benchgate.receipts.schema import Agreement, Outcome
from benchgate.scoring.marks import Marks, marked
from benchgate.suites import Problem, prompts, review, speedup
from benchgate.suites.question import Question
from benchgate.wire.folder import Folder, TamperedError
from benchgate.wire.messages import Call, Options, Request, Usage


def requests(folder: Folder, plan: Plan, step: Step, reviewed: Mapping[int, str]) -> list[Request]:
    asked: Iterable[tuple[int, Question]]
    if step.kind == "ask":
        assert plan.task is not None
        assert plan.artifact is not None
        positions = plan.positions(step.problem)
        templates = plan.artifact.prompt, plan.artifact.system_prompt
        asked = zip(
            positions, prompts.questions(plan.task, _items(folder, plan, positions), *templates), strict=True
        )
    elif step.kind == "judge":
        assert plan.task is not None
        pairs = zip(_items(folder, plan, reviewed), _reviewed_calls(folder, plan, reviewed), strict=True)
        asked = zip(reviewed, [judge_question(plan.task, *pair) for pair in pairs], strict=True)
    else:
        reviews = zip(reviewed, _reviews(folder, plan, reviewed), strict=True)
        asked = ((position, question) for position, each in reviews for question in each.questions)
    return [_request(plan, step, position, question) for position, question in asked]


def findings(
    folder: Folder, plan: Plan, step: Step, reviewed: Mapping[int, str], transcript_sha: str
) -> dict[str, Any]:
    """The fields of the batch's `Settled`."""
    calls = read_calls(folder.blob(transcript_sha))
    if step.kind == "ask":
        positions = plan.positions(step.problem)
        _expect(calls, len(positions), step)
        answers = dict(zip(positions, _answers(folder, plan, positions, calls), strict=True))
        said = {position: transcript_sha for position, answer in answers.items() if not answer.is_empty}
        return {"answers": answers, "review_bytes": review_bytes(folder, plan, said)}
    if step.kind == "judge":
        _expect(calls, len(reviewed), step)
        return {
            "accepted": dict(zip(reviewed, (review.judge_accepts(call.text) for call in calls), strict=True))
        }
    reviews = _reviews(folder, plan, reviewed)
    _expect(calls, sum(len(each.questions) for each in reviews), step)
    unread, agreements = iter(calls), {}
    for position, each in zip(reviewed, reviews, strict=True):
        own = list(itertools.islice(unread, len(each.questions)))
        agreements[position] = agreement(each, own, transcript_sha)
    return {"agreements": agreements}


def review_bytes(folder: Folder, plan: Plan, outputs: Mapping[int, str]) -> dict[int, int]:
    """Of those attempts that are sampled. One answer can take many questions, each with the whole task."""
    sampled = {position: blob for position, blob in outputs.items() if plan.is_sampled(position)}
    return {
        position: sum(len(json.dumps([question.messages, question.schema])) for question in each.questions)
        for position, each in zip(sampled, _reviews(folder, plan, sampled), strict=True)
    }


def read_calls(transcript: bytes) -> list[Call]:
    return [Call.model_validate_json(line) for line in transcript.splitlines()]


def answered(task: prompts.Task, item: prompts.Item, call: Call) -> Answered:
    """All but its violations, which are found for many answers at once."""
    (marks,) = prompts.mark(task, [item], [call.text])
    is_empty = not _answer_text(task, call).strip()
    outcome: Outcome | None = call.ending if call.ending != "finished" else None
    if outcome is None and task.type == "generation" and is_empty:
        # A lenient judge must not get the chance to accept nothing.
        marks = Marks(accepted=False)
    if outcome is None and (task.type != "generation" or marks.accepted is not None):
        outcome = marked(task.type, marks)[0]
    return Answered(
        outcome=outcome,
        marks=marks,
        answer_sha=None if call.text is None else sha256(call.text.encode()),
        is_empty=is_empty,
        usage=Usage.of([call]),
    )


def material(task: prompts.Task, call: Call) -> Material:
    """What the packs read of an answer."""
    return Material(answer=_answer_text(task, call), reply=call.text)


def judge_question(task: prompts.Task, item: prompts.Item, call: Call) -> Question:
    return review.judge_question(*_exchange(task, call), prompts.reference(item))


def answer_review(task: prompts.Task, call: Call) -> review.Review:
    if task.type == "extraction" and task.json_schema:
        return review.review_fields(*_exchange(task, call), task.json_schema)
    return review.review_answer(*_exchange(task, call))


def patch_review(benchmark: str, row: bytes, patch: bytes) -> review.Review:
    if benchmark == "speedup":
        return review.review_patch(speedup.statement(speedup.Problem.from_canonical(row)), patch)
    return review.review_patch(Problem.from_canonical(row).problem_statement, patch)


def agreement(asked: review.Review, calls: list[Call], transcript_sha: str | None) -> Agreement:
    """`calls` are the verifier's, one for each of the review's questions."""
    tally = asked.tally([call.text for call in calls])
    return Agreement(
        agreed=tally.agreed,
        units=tally.units,
        unreadable=tally.unreadable,
        transcript_sha=transcript_sha if calls else None,
        model_name=Usage.of(calls).model_name,
    )


def _answers(folder: Folder, plan: Plan, positions: range, calls: list[Call]) -> list[Answered]:
    task = plan.task
    assert task is not None
    found = inspect(plan.packs, [material(task, call) for call in calls], None)
    return [
        answered(task, item, call).model_copy(update={"violations": violations})
        for item, call, violations in zip(_items(folder, plan, positions), calls, found, strict=True)
    ]


def _answer_text(task: prompts.Task, call: Call) -> str:
    return prompts.answer_text(task, call.text) if call.text else ""


def _reviews(folder: Folder, plan: Plan, reviewed: Mapping[int, str]) -> list[review.Review]:
    if plan.task is None:
        pairs = zip(_rows(folder, plan, reviewed), map(folder.blob, reviewed.values()), strict=True)
        return [patch_review(plan.description.benchmark, row, patch) for row, patch in pairs]
    return [answer_review(plan.task, call) for call in _reviewed_calls(folder, plan, reviewed)]


def _reviewed_calls(folder: Folder, plan: Plan, reviewed: Mapping[int, str]) -> list[Call]:
    transcripts = {digest: read_calls(folder.blob(digest)) for digest in set(reviewed.values())}
    return [transcripts[digest][position % plan.batch.size] for position, digest in reviewed.items()]


def _exchange(task: prompts.Task, call: Call) -> tuple[str, str]:
    """The prompt and the answer."""
    prompt = "\n\n".join(message["content"] for message in call.messages)
    return prompt, prompts.answer_text(task, call.text or "")


def _request(plan: Plan, step: Step, position: int, question: Question) -> Request:
    problem, nonce = plan.attempt_at(position)
    constraint = None
    if question.schema:
        named = {"name": "answer", "schema": question.schema, "strict": _is_closed(question.schema)}
        constraint = {"type": "json_schema", "json_schema": named}
    seed = plan.seed_for(ROLES[step.kind], problem, nonce)
    options = Options(seed=seed, response_format=constraint, max_tokens=question.max_tokens)
    return Request(problem_id=plan.problems[problem].id, messages=question.messages, options=options)


def _is_closed(node: Any) -> bool:
    """OpenAI enforces a schema only in strict mode, and refuses that for optional or further properties."""
    if isinstance(node, list):
        return all(map(_is_closed, node))
    if not isinstance(node, dict):
        return True
    kinds = node.get("type")
    if "object" in (kinds if isinstance(kinds, list) else [kinds]) and (
        node.get("additionalProperties") is not False
        or set(node.get("required", ())) != set(node.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, node.values()))


def _items(folder: Folder, plan: Plan, positions: Iterable[int]) -> list[prompts.Item]:
    return [prompts.Item.from_canonical(row) for row in _rows(folder, plan, positions)]


def _rows(folder: Folder, plan: Plan, positions: Iterable[int]) -> list[bytes]:
    return rows.read(folder, plan, [plan.attempt_at(position)[0] for position in positions])


def _expect(calls: list[Call], count: int, step: Step) -> None:
    if len(calls) != count:
        raise TamperedError(f"{step.kind} batch {step.problem} has {len(calls)} replies to {count} requests")
