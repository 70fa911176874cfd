import itertools
import json
import time

import pytest

from benchgate.runner import isolation
from benchgate.runner.agents.retrieval import retrieve
from benchgate.runner.agents.single_shot import extract_patch
from benchgate.runner.stops import Clock, FaultError
from benchgate.wire.messages import AgentOrders, Call, Rates, Usage
from tests.scripted_model import SUBMIT, Raw, bash, commands, observations

PATCH = (
    "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
)
STATEMENT = {"statement": b"add subtracts {{ 1/0 }}"}


def agent(name="mini-swe-agent", **more):
    usual = {
        "max_steps": 9,
        "max_cost": 0,
        "context_bytes": 40,
        "rates": None,
        "run_budget": None,
        "call_timeout_s": 60,
    }
    return AgentOrders(name=name, **usual | more)


def in_turn(*answers):
    waiting = list(answers)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@pytest.mark.parametrize("patch", [PATCH, PATCH.replace("add(a, b)", "add(x, y)")], ids=["exact", "fuzzy"])
def test_a_patch_is_applied_before_the_script(run_step, patch):
    report, outputs = run_step({"patch": patch.encode(), "script": b"cat calc.py"})
    assert (report.ending, report.isolation) == ("finished", "enforced")
    assert b"a + b" in outputs["log"]


def test_a_patch_that_does_not_apply_runs_no_tests(run_step):
    report, outputs = run_step({"patch": PATCH.replace("a - b", "a * b").encode(), "script": b"echo RAN"})
    assert report.ending == "patch_failed"
    assert b"RAN" not in outputs["log"]


def test_a_time_out_keeps_the_log_so_far(run_step):
    report, outputs = run_step({"script": b"echo early; sleep 600"}, timeout_s=4)
    assert (report.ending, outputs["log"]) == ("timeout", b"early\n")


def test_no_foreign_code_runs_without_isolation(run_step, repository):
    report, _ = run_step({"script": b"touch ran"}, isolated=False)
    assert (report.fault.reason, report.fault.severity) == ("NetworkPolicyNotEnforced", "fatal")
    assert not (repository / "ran").exists()


def test_a_policy_known_to_be_open_is_recorded_though_the_probe_is_silent(run_step):
    report, _ = run_step({"script": b"true"}, allow_unenforced=True, policy_opened=True)
    assert (report.ending, report.isolation) == ("finished", "not-enforced")


def test_mini_swe_agent_uses_its_stock_prompts_and_every_call_is_stored(run_step, model):
    script = commands("cat calc.py", "sed -i 's/a - b/a + b/' calc.py; git diff > patch.txt", SUBMIT)
    model.answer = lambda request: script(request) if len(model.requests) > 1 else {"content": "No tool."}
    report, outputs = run_step(STATEMENT, model, agent=agent())

    assert (report.agent_exit, report.usage.calls, report.usage.tokens_input) == ("Submitted", 4, 4000)
    assert outputs["patch"].endswith(PATCH.encode())
    first, last = model.requests[0], model.requests[-1]
    assert first["messages"][1]["content"].startswith(
        "<pr_description>\nConsider the following PR description:\nadd subtracts {{ 1/0 }}"
    )
    assert "No tool calls found" in last["messages"][2]["content"]
    assert (
        observations(last)[0]
        == "<returncode>0</returncode>\n<output>\ndef add(a, b):\n    return a - b\n</output>"
    )
    prompt = []
    for line, request in zip(outputs["transcript"].splitlines(), model.requests, strict=True):
        call = json.loads(line)
        prompt = prompt[: call["kept"]] + call["messages"]
        assert prompt == request["messages"]


@pytest.mark.parametrize(
    ("answer", "limits", "ended", "calls"),
    [
        (bash("true"), {"max_steps": 2}, "LimitsExceeded", 2),
        (bash("true"), {"max_cost": 0.003, "rates": Rates(input=1, cached=1, output=0)}, "LimitsExceeded", 3),
        ({"tool_calls": [7, {"function": None}]}, {}, "RepeatedFormatError", 3),
    ],
)
def test_an_agent_that_never_submits_leaves_no_patch(run_step, model, answer, limits, ended, calls):
    model.answer = lambda _: answer
    report, outputs = run_step(STATEMENT, model, agent=agent(**limits))
    assert (report.ending, report.agent_exit, report.usage.calls) == ("finished", ended, calls)
    assert "patch" not in outputs


def test_the_clock_stops_while_the_model_is_down(run_step, model):
    down = [Raw(429, headers={"Retry-After": 4.2}), Raw(503), Raw(200, '{"choices": [{"mess'), Raw(500)]
    model.answer = in_turn(*down, {"content": f"```diff\n{PATCH}```"})
    report, outputs = run_step(STATEMENT, model, agent=agent("single-shot"), timeout_s=4)
    assert (report.ending, report.usage.calls, outputs["patch"]) == ("finished", 1, PATCH.encode())


def test_a_slow_model_uses_up_the_steps_time_and_it_counts_as_latency(run_step, model):
    model.answer = lambda _: time.sleep(4.1) or {"content": PATCH}
    report, _ = run_step(STATEMENT, model, agent=agent("single-shot"), timeout_s=4)
    assert (report.ending, report.usage.calls) == ("timeout", 1)
    assert report.usage.latency_ms >= 4100


def test_a_hung_server_is_an_outage_and_not_the_models_time(run_step, model):
    model.answer = lambda _: time.sleep(9 if len(model.requests) == 1 else 0) or {"content": PATCH}
    report, _ = run_step(STATEMENT, model, agent=agent("single-shot", call_timeout_s=4.1), timeout_s=4)
    assert (report.ending, report.usage.calls, len(model.requests)) == ("finished", 1, 2)


def test_a_reply_that_never_ends_is_the_models_time_out(run_step, model):
    model.answer = lambda request: time.sleep(0 if request.get("max_tokens") == 1 else 9) or {"content": ""}
    report, _ = run_step(STATEMENT, model, agent=agent("single-shot", call_timeout_s=0.3))
    assert (report.ending, report.usage.calls, len(model.requests)) == ("timeout", 1, 3)
    assert report.usage.latency_ms >= 300


def test_mini_swe_agent_can_do_without_tool_calls(run_step, model):
    script = ["sed -i 's/a - b/a + b/' calc.py; git diff > patch.txt", SUBMIT]
    model.answer = in_turn(*({"content": f"Next.\n```mswea_bash_command\n{line}\n```"} for line in script))
    report, outputs = run_step(STATEMENT, model, agent=agent(tool_calls=False))
    assert (report.agent_exit, outputs["patch"].endswith(PATCH.encode())) == ("Submitted", True)
    assert "tools" not in model.requests[0]
    assert "```mswea_bash_command" in model.requests[0]["messages"][0]["content"]


def test_a_port_that_was_open_is_not_closed_by_one_silence(monkeypatch):
    def connect(_host, port, *_):
        return next(probes) if port == 2 else 0.001

    monkeypatch.setattr(isolation, "_connect", connect)
    monkeypatch.setattr(isolation.time, "sleep", lambda _: None)
    probes = itertools.cycle([0.001, None, None])
    assert not isolation.is_isolated("gateway", 1, 2, 0.05)
    probes = itertools.chain([0.001], itertools.repeat(None))
    assert isolation.is_isolated("gateway", 1, 2, 60)


@pytest.mark.parametrize(
    ("answer", "ending", "reason"),
    [
        (Raw(400, "This model's maximum context length is 2048 tokens."), "context_overflow", None),
        (Raw(400, "request (5000 tokens) exceeds the available context size"), "context_overflow", None),
        (Raw(400, "tool choice requires --enable-auto-tool-choice"), None, "ModelCallRefused"),
        (Raw(400, '{"error": {"code": "content_filter"}}'), "content_filtered", None),
        (
            Raw(200, '{"choices": [{"message": {"content": ""}, "finish_reason": "error"}]}'),
            None,
            "ModelCallFailed",
        ),
        (Raw(401, "bad key"), None, "ModelCallRefused"),
        (Raw(500, "broken"), None, "ModelCallFailed"),
    ],
)
def test_whose_fault_a_refusal_is(run_step, model, answer, ending, reason):
    model.answer = lambda _: answer
    report, _ = run_step(STATEMENT, model, agent=agent("single-shot"))
    assert (report.ending, report.fault and report.fault.reason) == (ending, reason)


def test_max_cost_is_not_left_unenforced_by_a_server_that_counts_nothing(run_step, model):
    model.answer = lambda _: Raw(200, '{"choices": [{"message": {"content": ""}}]}')
    orders = agent("single-shot", rates=Rates(input=1, cached=1, output=1), run_budget=5)
    assert run_step(STATEMENT, model, agent=orders)[0].fault.reason == "CostUnknown"


def test_an_outage_has_an_end():
    with pytest.raises(FaultError, match="down"):
        Clock(60, outage_allowance_s=1).wait_out(time.monotonic(), 2, FaultError("ModelUnavailable", "down"))


def test_cached_tokens_have_their_own_price():
    counts = {
        "prompt_tokens": 10**6,
        "completion_tokens": 10**5,
        "prompt_tokens_details": {"cached_tokens": 5 * 10**5},
    }
    usage = Usage.of([Call(kept=0, messages=[], reply={"choices": [], "usage": counts}, latency_ms=1)])
    assert usage.cost(Rates(input=2, cached=0.2, output=10)) == 2.1


def test_retrieval_ranks_files_and_keeps_to_its_budget(workspace):
    statement = "greet should return goodbye"
    assert [excerpt.path for excerpt in retrieve(statement, workspace, 1000)] == ["other.py", "calc.py"]
    assert [excerpt.text for excerpt in retrieve(statement, workspace, 20)] == ["def greet():"]


@pytest.mark.parametrize(
    ("reply", "patch"),
    [
        (f"Here:\n```diff\n{PATCH}```\n- I changed a sign", PATCH),
        (PATCH.replace("-1,2 +1,2", "-1,7 +1") + "\n\nDone.", PATCH),
        (f"<think>{PATCH.replace('a + b', 'b')}</think>\n{PATCH}", PATCH),
        ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n a\n\n-b\n", "--- a/x\n+++ b/x\n@@ -1,3 +1,2 @@\n a\n \n-b\n"),
        ("Use a plus.", ""),
    ],
)
def test_the_diff_is_taken_from_a_reply(reply, patch):
    assert extract_patch(reply) == patch
