"""The one spelling of a content hash."""

import hashlib


def sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
