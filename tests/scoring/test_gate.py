from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchgate.api.gate import Gate
from benchgate.errors import InputError
from benchgate.scoring.gate import Judgement, judge, unreachable
from benchgate.scoring.kscore import k_score
from tests.scoring.builders import scored

SCORES = scored(*[[1, 1]] * 3, [1, 0], [0, 0], latency_ms=1100, budget=2000)
JUST_MET = {"kMin": 0.55, "accuracy": 0.7, "stability": 0.8, "maxFlipRate": 0.2, "latencyP95": "1.1s"}


def test_every_threshold_of_the_api_holds_at_its_boundary():
    assert set(JUST_MET) == {field.alias for field in Gate.model_fields.values()}
    assert judge(Gate.parse(JUST_MET).document(), SCORES) == Judgement("Passed", [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"kMin": 0.550001}, "K is 0.55, under gate.kMin 0.550001"),
        ({"accuracy": 0.75}, "accuracy is 0.7, under gate.accuracy 0.75"),
        ({"stability": 1.0}, "stability is 0.8, under gate.stability 1"),
        ({"maxFlipRate": 0}, "the flip rate is 0.2, over gate.maxFlipRate 0"),
        ({"latencyP95": "1s99ms"}, "p95 model time is 1100 ms, over gate.latencyP95 1s99ms"),
    ],
)
def test_one_missed_threshold_fails_the_gate(change, reason):
    assert judge(JUST_MET | change, SCORES) == Judgement("Failed", [reason])


def test_a_threshold_on_something_unmeasured_fails_however_lax():
    judgement = judge({"stability": 0, "maxFlipRate": 1, "latencyP95": "9h"}, scored([1]))
    assert judgement.verdict == "Failed"
    assert ["was not measured" in reason for reason in judgement.reasons] == [True] * 3


def test_no_gate_is_no_pass_and_no_kmin_is_no_k_threshold():
    assert judge(None, SCORES) == Judgement("NoGate", [])
    assert judge({"accuracy": 0}, scored([0])).verdict == "Passed"


@pytest.mark.parametrize("gate", [{}, {"accuracy": 0, "charm": 0}])
def test_an_empty_or_unknown_gate_is_refused(gate):
    with pytest.raises(InputError):
        judge(gate, SCORES)


@given(st.integers(-1000, 1000))
def test_the_default_threshold_is_met_from_an_accuracy_of_five_eighths(steps):
    perfect = dict.fromkeys(("stability", "latency", "compliance", "verifier"), 1)
    scores = replace(SCORES, k_score=k_score({"accuracy": 0.625 + steps / 100_000, **perfect}))
    assert (judge({"kMin": 0.85}, scores).verdict == "Passed") == (steps >= 0)


@pytest.mark.parametrize("gate", [*({"kMin": k} for k in (0.4, 0.41, 0.55, 0.56, 0.7, 0.85)), *JUST_MET])
@pytest.mark.parametrize(
    ("reruns", "has_model", "budget"),
    [(1, False, None), (1, True, None), (1, True, 10), (2, True, None), (2, True, 10)],
)
def test_a_gate_is_unreachable_exactly_when_a_perfect_run_fails_it(gate, reruns, has_model, budget):
    gate = {gate: JUST_MET[gate]} if isinstance(gate, str) else gate
    perfect = scored([1] * reruns, latency_ms=0 if has_model else None, budget=budget)
    why = unreachable(Gate.parse(gate), reruns=reruns, has_model=has_model, has_latency_budget=bool(budget))
    assert (why is None) == (judge(gate, perfect).verdict == "Passed")


@pytest.mark.parametrize(
    ("gate", "has_model", "remedy"),
    [
        ({"kMin": 0.5}, True, "set reruns to 2 or more or give the Artifact a latencyBudget"),
        ({"kMin": 0.7}, True, "set reruns to 2 or more and give the Artifact a latencyBudget"),
        ({"kMin": 0.85}, True, "neither compliance nor a verifier"),
        ({"kMin": 0.85}, False, "lower kMin to 0.4 or less, or gate on accuracy"),
        ({"stability": 0.9}, True, "set reruns to 2 or more"),
        ({"latencyP95": "1s"}, False, "calls no model"),
    ],
)
def test_an_unreachable_gate_says_what_to_add(gate, has_model, remedy):
    assert remedy in unreachable(Gate.parse(gate), reruns=1, has_model=has_model, has_latency_budget=False)
