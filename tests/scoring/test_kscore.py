import hashlib
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchgate.errors import InputError
from benchgate.receipts.schema import TestCounts
from benchgate.scoring import sampler_seed
from benchgate.scoring.attempt import swe_bench_score
from benchgate.scoring.kscore import k_score, latency, p95, score, stability
from tests.scoring.builders import measured, scored

PARTS = ("accuracy", "stability", "latency", "compliance", "verifier")
shares = st.floats(0, 1)
times = st.integers(0, 10**7)
attempts = st.builds(measured, shares, st.none() | times)
runs = st.integers(1, 4).flatmap(
    lambda n: st.lists(st.lists(attempts, min_size=n, max_size=n), min_size=1, max_size=6)
)


@pytest.mark.parametrize(
    ("values", "k"),
    [
        ((1, 0.97, 0.92, 1, 0.89), 0.967),
        ((0.625, 1, 1, 1, 1), 0.85),
        ((0, 1, 1, 1, 1), 0.6),
        ((1,) * 4, 0.85),
    ],
)
def test_worked_values_of_k(values, k):
    assert k_score(dict(zip(PARTS, values, strict=False))) == k


@pytest.mark.parametrize(("budgets", "value"), [(0, 1), (1, 1), (2, 0.5), (3, 0.25), (4, 0.125), (10**9, 0)])
def test_latency_halves_with_each_budget(budgets, value):
    assert latency(budgets * 200, 200) == value


def test_accuracies_of_eight_and_six_tenths_give_a_stability_of_eight():
    scores = scored(*[[1, 1]] * 3, [1, 0], [0, 0])
    assert scores.components == {"accuracy": 0.7, "stability": 0.8}
    assert (scores.flip_rate, scores.k_score, scores.k_score_ceiling) == (0.2, 0.4, 0.55)
    assert scores.outcomes == {"resolved": 7, "unresolved": 3}


def test_a_coin_looks_stable_on_a_large_suite_and_the_flip_rate_tells():
    coin = random.Random(1)
    scores = scored(*[[coin.randint(0, 1) for _ in range(10)] for _ in range(500)])
    assert scores.components["stability"] > 0.94
    assert scores.flip_rate > 0.99


def test_what_is_unmeasured_adds_nothing():
    scores = scored([1], latency_ms=50)
    assert (scores.components, scores.unmeasured) == ({"accuracy": 1}, list(PARTS[1:]))
    assert (scores.k_score, scores.k_score_ceiling) == (0.4, 0.4)
    assert (scores.flip_rate, scores.latency_p95_ms) == (None, 50)
    assert "latency" in scored([1], budget=100).unmeasured
    assert scored([1, 1], latency_ms=200, budget=100).k_score == 0.625


def test_the_run_is_pooled_and_is_not_the_mean_of_its_problems():
    assert scored([1, 0]).k_score == scored([0, 1]).k_score == 0.2
    assert scored([1, 0], [0, 1]).k_score == 0.35


@pytest.mark.parametrize(("count", "rank"), [(1, 1), (10, 10), (19, 19), (20, 19), (21, 20), (100, 95)])
def test_p95_is_by_nearest_rank(count, rank):
    assert p95(range(count, 0, -1)) == rank


def test_a_missing_time_ranks_last():
    assert p95([*range(1, 20), None]) == 19
    assert p95([*range(1, 19), None, None]) is None
    assert p95([]) is None


@given(st.lists(times, min_size=1, max_size=60), st.data())
def test_losing_a_time_never_improves_p95(samples, data):
    lost = data.draw(st.sets(st.integers(0, len(samples) - 1), max_size=3))
    after = p95([None if index in lost else sample for index, sample in enumerate(samples)])
    assert after is None or after >= p95(samples)


@given(runs, st.none() | st.integers(1, 10**6))
def test_scores_are_bounded_and_ignore_the_order_of_problems(problems, budget):
    scores = score(problems, latency_budget_ms=budget)
    assert 0 <= scores.k_score <= scores.k_score_ceiling <= 0.7
    assert all(0 <= value <= 1 for value in scores.components.values())
    assert sorted([*scores.components, *scores.unmeasured]) == sorted(PARTS)
    assert score(problems[::-1], latency_budget_ms=budget) == scores


@given(st.fixed_dictionaries(dict.fromkeys(PARTS, shares)), st.sampled_from(PARTS), shares)
def test_a_better_component_never_lowers_k(components, name, other):
    assert k_score(components | {name: max(components[name], other)}) >= k_score(components)


@given(st.lists(shares, min_size=2, max_size=12))
def test_stability_agrees_with_the_standard_library(accuracies):
    assert stability(accuracies) == pytest.approx(1 - 2 * statistics.pstdev(accuracies), abs=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: scored(),
        lambda: scored([]),
        lambda: scored([1], [1, 1]),
        lambda: k_score({"accuracy": 1.1}),
        lambda: k_score({"accuracy": float("nan")}),
        lambda: k_score({"charm": 1}),
        lambda: k_score({"accuracy": 1}, version="0.9"),
    ],
)
def test_nonsense_gets_no_score(call):
    with pytest.raises(InputError):
        call()


def counts(fixed, kept):
    return TestCounts(
        fail_to_pass_passed=fixed, fail_to_pass_total=4, pass_to_pass_passed=kept, pass_to_pass_total=9
    )


@pytest.mark.parametrize(
    ("outcome", "tests", "partial_credit", "patched", "value"),
    [
        ("resolved", counts(4, 9), False, True, 1),
        ("unresolved", counts(3, 9), False, True, 0),
        ("unresolved", counts(3, 9), True, True, 0.75),
        ("unresolved", counts(4, 8), True, True, 0),
        ("unresolved", counts(3, 9), True, False, 0),
        ("timeout", counts(3, 9), True, True, 0),
        ("patch_failed", None, True, True, 0),
    ],
)
def test_an_attempts_score(outcome, tests, partial_credit, patched, value):
    assert swe_bench_score(outcome, tests, partial_credit=partial_credit, patched=patched) == value


@pytest.mark.parametrize("tests", [None, counts(3, 9), counts(4, 8), counts(5, 8)])
def test_resolved_needs_counts_that_say_so(tests):
    with pytest.raises(ValueError, match=r"resolved, but|more tests"):
        swe_bench_score("resolved", tests, partial_credit=True, patched=True)


def test_sampler_seeds_follow_the_documented_formula_and_differ():
    digest = hashlib.sha256(b"benchgate.seed.v1:42:3:a-1").hexdigest()
    assert sampler_seed(42, "a-1", 3) == int(digest[:8], 16) // 2
    seeds = {sampler_seed(s, p, n) for s in (1, 11, 2**53 - 1) for p in ("1", "11") for n in range(12)}
    assert len(seeds) == 72
    assert all(0 <= seed < 2**31 for seed in seeds)
