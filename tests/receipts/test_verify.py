import json
import math
from functools import cache
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchgate.receipts import Issuer, PublicKey, canonical, issue, signatures
from benchgate.receipts.comparing import differences
from benchgate.receipts.verify import verify
from benchgate.scoring.kscore import k_score, rounded
from tests.receipts.builders import (
    FINDING,
    ISSUER,
    VIOLATION,
    answer,
    answers,
    compiled,
    description,
    evidence,
    join,
    problem,
    problems,
    receipts_of,
    resign,
    statement_of,
)
from tests.receipts.speedups import timed_evidence

GOOD = evidence()
LINES = GOOD.receipts.splitlines()
OTHER_RUN = evidence(run={"namespace": "team", "name": "nightly", "uid": "uid-2"})
OTHER_ISSUER = issue(description(), problems(), Issuer.generate())
positions = st.integers(0, len(LINES) - 1)


def faults(manifest=GOOD.manifest, receipts=GOOD.receipts):
    result = verify(manifest, receipts, ISSUER.public_key)
    assert result.ok == (not result.problems) == (result.summary is not None)
    return "\n".join(result.problems)


def replaced(index, line):
    return join([*LINES[:index], line, *LINES[index + 1 :]])


def test_honest_evidence_holds():
    assert verify(GOOD.manifest, GOOD.receipts, ISSUER.public_key).summary == GOOD.summary
    assert faults(*resign(statement_of(GOOD), receipts_of(GOOD))) == ""


def test_evidence_of_the_first_format_still_holds():
    """Never regenerate this folder: it stands for what users have stored."""
    folder = Path(__file__).parent / "stored/v1"
    manifest, receipts, key = (
        (folder / name).read_bytes() for name in ("manifest.json", "receipts.jsonl", "issuer.pub")
    )
    result = verify(manifest, receipts, PublicKey.from_pem(key))
    assert result.problems == []
    assert (result.summary.k_score, result.summary.verdict) == (0.475, "Passed")


def test_fields_of_a_later_version_are_accepted_and_covered():
    statement, receipts = statement_of(GOOD), receipts_of(GOOD)
    statement["predicate"]["note"] = "new"
    receipts[0] |= {"hmac": "abc", "note": "new"}
    receipts[0]["attempts"][0]["samples"] = [1.5]
    manifest, lines = resign(statement, receipts)
    assert faults(manifest, lines) == ""
    assert "(p-0): is not signed" in faults(manifest, lines.replace(b"[1.5]", b"[1.6]"))


def test_a_key_that_the_evidence_names_is_not_trusted():
    assert "is not signed by the key" in faults(OTHER_ISSUER.manifest, OTHER_ISSUER.receipts)
    relabelled = json.loads(OTHER_ISSUER.manifest)
    relabelled["signatures"][0]["keyid"] = ISSUER.key_id
    assert "is not signed by the key" in faults(json.dumps(relabelled).encode(), OTHER_ISSUER.receipts)


@given(positions, st.data())
def test_a_changed_receipt_is_named(index, data):
    line = bytearray(LINES[index])
    line[data.draw(st.integers(0, len(line) - 1))] ^= data.draw(st.integers(1, 255))
    found = faults(receipts=replaced(index, bytes(line)))
    assert "merkle_root" in found
    # Spare bits of base64 can change without touching the signature; the root still catches that.
    assert f"receipt {index + 1}" in found or line.split(b'"signature"')[0] in LINES[index]


@given(st.lists(positions, max_size=7))
def test_dropping_repeating_or_reordering_fails_even_when_signed_again(order):
    assume(order != list(range(len(LINES))))
    assert "merkle_root" in faults(receipts=join(LINES[index] for index in order))
    receipts = receipts_of(GOOD)
    assert "receipts: " in faults(*resign(statement_of(GOOD), [receipts[index] for index in order]))


@given(positions, st.sampled_from([(OTHER_RUN, "does not belong"), (OTHER_ISSUER, "is not signed")]))
def test_a_receipt_from_elsewhere_is_named(index, source):
    swapped = replaced(index, source[0].receipts.splitlines()[index])
    assert f"receipt {index + 1} (p-{index}): {source[1]}" in faults(receipts=swapped)


@given(positions, st.floats(0, 1))
def test_a_signed_k_that_does_not_follow_is_named(index, k):
    receipts = receipts_of(GOOD)
    assume(k != receipts[index]["k_score"])
    receipts[index]["k_score"] = k
    assert f"(p-{index}): k_score is" in faults(*resign(statement_of(GOOD), receipts))


@cache
def of_kind(kind, uid="uid-1"):
    run = {"namespace": "team", "name": "nightly", "uid": uid}
    if kind == "partial":
        unfinished = [problem(name, answer(0, predicted="no")) for name in ("p-0", "p-1")]
        return compiled(unfinished, partial=True, count=3, gate={"accuracy": 1}, run=run)
    return {"swe-bench": evidence, "compile": compiled, "speedup": timed_evidence}[kind](run=run)


kinds = st.sampled_from(["swe-bench", "compile", "speedup", "partial"])


@given(kinds, st.sampled_from(["change", "drop", "repeat", "reorder", "swap in"]), st.data())
def test_no_receipt_of_any_kind_of_run_can_be_tampered_with(kind, how, data):
    issued = of_kind(kind)
    lines = issued.receipts.splitlines()
    index, other = data.draw(st.permutations(range(len(lines))))[:2]
    receipt = json.loads(lines[index])
    if how == "change":
        name = data.draw(st.sampled_from(sorted(receipt.keys() - {"problem_id"})))
        lines[index] = canonical.dumps(receipt | {name: [receipt[name]]})
    elif how == "drop":
        del lines[index]
    elif how == "repeat":
        lines.insert(other, lines[index])
    elif how == "reorder":
        lines[index], lines[other] = lines[other], lines[index]
    else:
        lines[index] = of_kind(kind, "uid-2").receipts.splitlines()[index]
    found = faults(issued.manifest, join(lines))
    assert "merkle_root" in found
    assert how in ("drop", "reorder") or receipt["problem_id"] in found


@given(kinds, st.floats(0, 1).map(rounded), st.data())
def test_a_signed_k_fails_even_when_it_follows_from_its_stated_components(kind, value, data):
    issued = of_kind(kind)
    receipts = receipts_of(issued)
    receipt = data.draw(st.sampled_from(receipts))
    name = data.draw(st.sampled_from(sorted(receipt["components"])))
    assume(value != receipt["components"][name])
    receipt["components"][name] = value
    receipt["k_score"] = k_score(receipt["components"])
    assert f"({receipt['problem_id']}): components.{name} is" in faults(
        *resign(statement_of(issued), receipts)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 1}, "attempt 0 scores 1, but its outcome and test counts earn 0"),
        ({"score": 1, "outcome": "resolved"}, "it is resolved, but 2 of its tests did not pass"),
        ({"nonce": 1}, "has attempts [1, 1]"),
        ({"isolation": "not-enforced"}, 'isolation is "enforced", but its attempts give "not-enforced"'),
        ({"latency_ms": 9000}, "latency_p95_ms is 2000, but its attempts give 9000"),
    ],
)
def test_a_signed_attempt_must_add_up(change, message):
    receipts = receipts_of(GOOD)
    receipts[4]["attempts"][0] |= change
    assert message in faults(*resign(statement_of(GOOD), receipts))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k_score": 0.91}, "k_score is 0.91, but the receipts give 0.475"),
        ({"gate": {"accuracy": 0.8}}, 'verdict is "Passed", but the receipts give "Failed"'),
        ({"gate": None}, 'the receipts give "NoGate"'),
        ({"gate": {"accuracy": 0.7, "charm": 1}}, "gate.charm is unknown to this benchgate: upgrade it"),
        ({"k_score_version": "9"}, "upgrade it"),
        ({"evidence_version": 3}, "upgrade it"),
        ({"tier": "Public"}, 'tier is "Public", but the receipts give "Experimental"'),
        ({"benchmark": "chess"}, "upgrade it"),
        ({"unmeasured": []}, "unmeasured is []"),
    ],
)
def test_a_signed_manifest_must_add_up(change, message):
    statement = statement_of(GOOD)
    statement["predicate"] |= change
    assert message in faults(*resign(statement, receipts_of(GOOD)))


@pytest.mark.parametrize("claim", [math.inf, [1, -math.inf], {"total": math.inf}])
def test_a_claim_that_is_not_json_never_holds(claim):
    (fault,) = differences({"cost": claim}, {"cost": json.loads(json.dumps(claim))}, "the receipts give")
    assert fault.startswith("cost")


def test_a_receipt_has_one_spelling():
    assert "(p-0): is not in canonical form" in faults(receipts=replaced(0, b'{"k_score":1,' + LINES[0][1:]))
    assert "subjects do not include receipts.jsonl" in faults(receipts=GOOD.receipts.rstrip())


@pytest.mark.parametrize(
    "junk",
    [
        *(b"", b"\n", b"\xff", b"null", b"[]", b"{}", b'{"a":NaN}', b'{"problem_id":"\\ud800"}'),
        b'{"\\ud800":1}',
        b'{"payloadType":"application/vnd.in-toto+json","payload":"e30=","signatures":[1,{"sig":"\\u00e9"}]}',
        pytest.param(b"[" * 100_000, id="too deep to read"),
        pytest.param(b'{"a":' * 900 + b"1" + b"}" * 900, id="deep"),
        pytest.param(b'{"a":' + b"9" * 10_000 + b"}", id="long number"),
    ],
)
def test_junk_is_reported(junk):
    assert faults(manifest=junk).startswith("manifest: ")
    assert "receipt 2" in faults(receipts=replaced(1, junk))


def mutations(value):
    """The value with one part, at any depth, removed or replaced by something of another shape."""
    yield from (None, "x", -1, [{}])
    if isinstance(value, dict):
        for name in value:
            yield {other: part for other, part in value.items() if other != name}
            yield from (value | {name: changed} for changed in mutations(value[name]))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in mutations(value[0]))


@pytest.mark.parametrize(
    "small",
    [
        issue(description(count=1), problems()[:1], ISSUER),
        pytest.param(
            compiled(answers(answer(0, violations=[VIOLATION]), answer(1))[1:], [FINDING], count=1),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_no_signed_malformation_crashes_it_or_moves_a_score(small):
    cases = [
        (signatures.seal_manifest(changed, ISSUER), small.receipts)
        for changed in mutations(statement_of(small))
    ] + [
        resign(statement_of(small), [changed])
        for changed in mutations(receipts_of(small)[0])
        if isinstance(changed, dict)
    ]
    results = [verify(*case, ISSUER.public_key) for case in cases]
    assert {result.summary.k_score for result in results if result.ok} == {small.summary.k_score}
    assert sum(not result.ok for result in results) > len(cases) / 2
