"""Settings, and replies that a healthy server does not give."""

import time
from contextlib import ExitStack

import pytest

from benchgate.errors import InputError, UnavailableError
from benchgate.store.s3 import S3Store
from tests.store.servers import error, scripted_server

OK = (200, b"")
CONFLICT = error(409, "ConditionalRequestConflict")
EXISTS = error(412, "PreconditionFailed")


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _seconds: None)
    with ExitStack() as stack:

        def scripted(*replies):
            endpoint, requests = stack.enter_context(scripted_server(replies))
            return S3Store("bucket", "/team/", endpoint=endpoint), requests

        yield scripted


@pytest.mark.parametrize(("last", "written"), [(OK, True), (EXISTS, False)])
def test_a_conflict_is_tried_again(scripted, last, written):
    store, requests = scripted(CONFLICT, CONFLICT, last)
    assert store.put("a", b"x") is written
    assert [(each.path, each.headers["If-None-Match"]) for each in requests] == [("/bucket/team/a", "*")] * 3
    assert not any("checksum" in name.lower() or "trailer" in name.lower() for name in requests[0].headers)


@pytest.mark.parametrize(("reply", "tries"), [(CONFLICT, 6), (error(503, "SlowDown"), 3)])
def test_retries_end(scripted, reply, tries):
    store, requests = scripted(reply)
    with pytest.raises(UnavailableError, match=r"cannot write s3://bucket/team/a: (Conditional|SlowDown)"):
        store.put("a", b"x")
    assert len(requests) == tries


@pytest.mark.parametrize("reply", [OK, error(501, "NotImplemented")])
def test_a_server_without_conditional_writes_is_refused(scripted, reply):
    with pytest.raises(InputError, match="If-None-Match"):
        scripted(reply)[0].prepare()


@pytest.mark.parametrize("reply", [(200, b"half", 8), (404, b"<html>no such route</html>")])
def test_a_broken_reply_is_neither_a_body_nor_an_absence(scripted, reply):
    with pytest.raises(UnavailableError, match="cannot read"):
        scripted(reply)[0].get("a")


def test_a_listing_follows_its_pages(scripted):
    def page(keys, more=""):
        entries = "".join(f"<Contents><Key>team/{key}</Key></Contents>" for key in keys)
        return 200, f"<ListBucketResult>{entries}{more}</ListBucketResult>".encode()

    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>"
    store, _ = scripted(page(["r/", "r/1"], more), page(["r/2"]))
    assert list(store.keys("r/")) == ["r/1", "r/2"]


def test_a_server_that_has_gone_is_unavailable(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _seconds: None)
    with scripted_server([OK]) as (endpoint, _):
        store = S3Store("bucket", endpoint=endpoint)
    with pytest.raises(UnavailableError, match="Could not connect"):
        list(store.keys(""))


def test_an_empty_setting_is_unset(monkeypatch):
    for name in ("PREFIX", "ENDPOINT", "REGION", "CA_FILE", "ADDRESSING", "CREATE_BUCKET"):
        monkeypatch.setenv(f"BENCHGATE_S3_{name}", "")
    monkeypatch.setenv("BENCHGATE_S3_BUCKET", "bucket")
    assert S3Store.from_environment().uri("a") == "s3://bucket/a"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("BUCKET", "", "BENCHGATE_S3_BUCKET is not set"),
        ("ADDRESSING", "dns", "auto, path or virtual"),
        ("CREATE_BUCKET", "yes", "true or false"),
        ("CA_FILE", "absent.crt", "absent.crt, does not exist"),
        ("ENDPOINT", "no scheme", "Invalid endpoint"),
        ("PREFIX", "a/../b", "not a valid key"),
    ],
)
def test_a_bad_setting_is_named(name, value, message):
    with pytest.raises(InputError, match=message):
        S3Store.from_environment({"BENCHGATE_S3_BUCKET": "bucket", f"BENCHGATE_S3_{name}": value})
