"""A run's folder in the store: content-addressed blobs, and write-once records that carry a MAC."""

import hmac
import logging
import threading
from collections.abc import Iterator
from typing import TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel

from benchgate.digest import sha256
from benchgate.store import Store
from benchgate.wire.messages import Message, Report
from benchgate.wire.recent import Recent
from benchgate.wire.sealing import SharedKey

_log = logging.getLogger(__name__)
R = TypeVar("R", bound=BaseModel)
# One for all runs, so that their number does not raise the operator's memory.
_stored = Recent(16 * 2**20)
_writing: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()


class TamperedError(Exception):
    """What the store returned is not what benchgate wrote."""


class Claim(Message):
    """A ticket was traded for a token. The nonce lets the same runner, and no other, ask again."""

    nonce_sha: str


class End(Message):
    """The one record of how a try ended. The pod's result and the operator's fault compete for its key."""

    report: Report
    retry_token: str
    at: float


def claim_key(step: str, try_number: int) -> str:
    return f"work/claims/{step}/{try_number}"


def end_key(step: str, try_number: int) -> str:
    return f"{ends_prefix(step)}{try_number}"


def ends_prefix(step: str) -> str:
    return f"work/ends/{step}/"


def calls_prefix(step: str, try_number: int) -> str:
    return f"work/calls/{step}/{try_number}/"


class Folder:
    def __init__(self, store: Store, shared_key: SharedKey, prefix: str) -> None:
        self._store = store
        self._shared_key = shared_key
        self.prefix = prefix

    def at(self, prefix: str) -> "Folder":
        return Folder(self._store, self._shared_key, prefix)

    def uri(self, key: str = "") -> str:
        return self._store.uri(self.prefix + key)

    def keys(self, prefix: str) -> Iterator[str]:
        return (key.removeprefix(self.prefix) for key in self._store.keys(self.prefix + prefix))

    def read(self, key: str, kind: type[R]) -> R | None:
        body = self._authentic(key)
        return None if body is None else kind.model_validate_json(body)

    def require(self, key: str, kind: type[R]) -> R:
        return kind.model_validate_json(self.unparsed(key))

    def unparsed(self, key: str) -> bytes:
        """A record that must exist, in a fraction of the memory."""
        body = self._authentic(key)
        if body is None:
            raise TamperedError(f"{self.uri(key)} was written and is now missing")
        return body

    def _authentic(self, key: str) -> bytes | None:
        stored = self._store.get(self.prefix + key)
        if stored is None:
            return None
        mac, _, body = stored.partition(b"\n")
        if not hmac.compare_digest(mac, self._shared_key.mac(self.prefix + key, body)):
            raise TamperedError(
                f"{self.uri(key)} has a wrong MAC: it was altered, or the gateway key changed"
            )
        return body

    def write(self, key: str, record: R) -> R:
        """Returns the record that the key holds afterwards: this one, or the one that got there first."""
        body = record.model_dump_json().encode()
        if self._store.put(self.prefix + key, self._shared_key.mac(self.prefix + key, body) + b"\n" + body):
            return record
        return self.require(key, type(record))

    def secret(self, name: str) -> str:
        """The same after a restart, and not to be had from anything that the run publishes."""
        return self._shared_key.mac(f"{self.prefix}secrets/{name}", b"").decode()

    def put_blob(self, data: bytes) -> str:
        digest = sha256(data)
        self._store.put(self.prefix + _blob_key(digest), data)
        return digest

    def digests(self) -> Iterator[str]:
        return (key.removeprefix("blobs/").replace("/", ":") for key in self.keys("blobs/"))

    def blob(self, digest: str) -> bytes:
        data = self._store.get(self.prefix + _blob_key(digest))
        if data is None or sha256(data) != digest:
            raise TamperedError(f"{self.uri(_blob_key(digest))} is missing, or does not match its hash")
        return data

    def put_shared(self, data: bytes) -> str:
        """A blob that many steps need. It is written once, since a store stalls writes that race."""
        key = self.uri(_blob_key(digest := sha256(data)))
        with _writing.setdefault(key, threading.Lock()):
            if _stored.get(key) is None:
                self.put_blob(data)
                _stored.put(key, data)
        return digest

    def shared(self, digest: str) -> bytes:
        """A blob that many steps read, such as a suite's row."""
        key = self.uri(_blob_key(digest))
        if (data := _stored.get(key)) is None:
            _stored.put(key, data := self.blob(digest))
        return data

    def publish(self, name: str, data: bytes) -> None:
        """Writes a file that carries its own signatures."""
        if self._store.put(self.prefix + name, data):
            # In the log, since a record inside the bucket could be covered like the file itself.
            if version := self.version(name):
                _log.info("locked %s as version %s", self.uri(name), version)
        elif self._store.get(self.prefix + name) != data:
            raise TamperedError(f"{self.uri(name)} exists, and is not what this run produced")

    def version(self, name: str) -> str | None:
        """The file's S3 VersionId, under Object Lock."""
        return self._store.version(self.prefix + name)


def _blob_key(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
