import json

import pytest

from benchgate.digest import sha256
from benchgate.errors import InputError, UnavailableError
from benchgate.sources.hub import resolve_model_commit

COMMIT = "0123456789" * 4
REVISION = "/api/datasets/acme/bugs/revision/main"
SHARDS = ["data/test-00000-of-00002.parquet", "data/test-00001-of-00002.parquet"]


def publish(server, names, configs=None):
    """Each file holds its own name."""
    info = {"sha": COMMIT, "siblings": [{"rfilename": n} for n in names], "cardData": {"configs": configs}}
    server.serve(REVISION, json.dumps(info).encode())
    for name in names:
        server.serve(f"/datasets/acme/bugs/resolve/{COMMIT}/{name}", name.encode())


def source(**fields):
    return {"huggingFace": {"dataset": "acme/bugs", **fields}}


def test_shards_come_from_one_commit_and_the_token_stays_on_the_hub(fetch, server, other):
    publish(server, ["README.md", "data/dev-00000-of-00001.parquet", *reversed(SHARDS)])
    server.redirect(f"/datasets/acme/bugs/resolve/{COMMIT}/{SHARDS[1]}", other.serve("/blob?s=1", b"second"))
    fetched = fetch(source(tokenSecretRef={"name": "hub", "key": "token"}))
    assert [file.data for file in fetched.files] == [SHARDS[0].encode(), b"second"]
    assert fetched.origin == f"hf://datasets/acme/bugs@{COMMIT} (split test)"
    assert fetched.sha256 == sha256(SHARDS[0].encode() + b"second")
    assert {token for _, token in server.requests} == {"Bearer hub-token"}
    assert other.requests == [("/blob?s=1", None)]


def config(name, path, **fields):
    return {"config_name": name, "data_files": [{"split": "test", "path": path}], **fields}


@pytest.mark.parametrize(
    ("names", "configs", "expected"),
    [
        (["latest.jsonl", "test.jsonl", "train.jsonl"], None, ["test.jsonl"]),
        (["test/a.json", "test/dataset_info.json", "dev/a.json"], None, ["test/a.json"]),
        ([*SHARDS, "old/test.jsonl"], [config("default", "data/test-*")], SHARDS),
        (["a.jsonl", "old/a.jsonl", "test.jsonl"], [config("only", ["a*.jsonl"])], ["a.jsonl"]),
        (["a/x.json", "b/x.json"], [config("a", "a/*"), config("b", "b/**/*", default=True)], ["b/x.json"]),
        (["a/test.json", "b/test.json"], [{"config_name": "default", "data_dir": "b"}], ["b/test.json"]),
    ],
)
def test_a_split_is_found_by_the_card_or_by_name(fetch, server, names, configs, expected):
    publish(server, names, configs)
    assert [file.data.decode() for file in fetch(source()).files] == expected


def test_one_file_can_be_named(fetch, server):
    publish(server, [*SHARDS, "extra/rows.jsonl"])
    fetched = fetch(source(file="extra/rows.jsonl"))
    assert fetched.origin == f"hf://datasets/acme/bugs@{COMMIT}/extra/rows.jsonl"
    assert fetched.sha256 == sha256(b"extra/rows.jsonl")
    with pytest.raises(InputError, match="not a plain path"):
        fetch(source(file="../main/extra/rows.jsonl"))


@pytest.mark.parametrize(
    ("names", "configs", "message"),
    [
        (["train.jsonl"], None, r"for the split test; .*it has train.jsonl"),
        (["test.jsonl", "test.parquet"], None, "several candidates"),
        (["a/x.json", "b/x.json"], [config("a", "a/*"), config("b", "b/*")], "no default"),
        (SHARDS, 7, "unreadable `configs`"),
    ],
)
def test_an_unclear_split_is_refused(fetch, server, names, configs, message):
    publish(server, names, configs)
    with pytest.raises(InputError, match=message):
        fetch(source())


@pytest.mark.parametrize(
    ("status", "code", "kind", "message"),
    [
        (404, "RevisionNotFound", InputError, "acme/bugs has no revision main"),
        (403, "GatedRepo", InputError, "is gated"),
        (401, "", InputError, "missing or private.*`tokenSecretRef`"),
        (502, "", UnavailableError, "HTTP 502"),
        (200, "", UnavailableError, "did not answer as the Hub does"),
    ],
)
def test_the_hub_s_refusals_are_explained(fetch, server, status, code, kind, message):
    server.serve(REVISION, b"<html>", status, {"X-Error-Code": code})
    with pytest.raises(kind, match=message):
        fetch(source())


def test_a_model_s_revision_resolves_to_a_commit(server):
    hub = {"hugging_face_url": server.url + "/", "allowed_hosts": [server.address]}
    assert resolve_model_commit("acme/model", "A" * 40, None, **hub) == "a" * 40
    assert server.requests == []
    server.serve("/api/models/acme/model/revision/refs%2Fpr%2F1", json.dumps({"sha": COMMIT}).encode())
    assert resolve_model_commit("acme/model", "refs/pr/1", "t", **hub) == COMMIT
    assert [token for _, token in server.requests] == ["Bearer t"]
