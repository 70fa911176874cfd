"""However a prompt suite was frozen, the same prompts go out and each cited row is stored."""

import pytest

from benchgate.engine import rows
from tests.engine.builders import Run, receipts

TEXTS = {"a": "two\nlines\n", "b": "a\u2028separator\x85", "c": "plain"}
ITEMS = [{"id": name, "input": text, "expected": name} for name, text in TEXTS.items()]


@pytest.mark.parametrize(("limit", "only_packed"), [(2**20, [0, 1, 2]), (100, [])], ids=["small", "large"])
def test_a_closed_run_holds_each_row(tmp_path, monkeypatch, limit, only_packed):
    monkeypatch.setattr(rows, "_MAX_PACK_BYTES", limit)
    run = Run(tmp_path, suite={"type": "classification"}, rows=ITEMS, reruns=1, batch={"size": 2})
    assert rows.only_packed(run.folder, run.plan) == only_packed
    asked = run.answer("ask", lambda request: request.problem_id)
    assert {each.problem_id: each.messages[-1]["content"] for each in asked} == TEXTS
    _, by_id = receipts(run)
    assert all(f'"{name}"'.encode() in run.folder.blob(by_id[name]["input_sha"]) for name in TEXTS)
