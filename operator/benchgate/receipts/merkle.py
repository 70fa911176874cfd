"""The Merkle tree hash of RFC 6962, section 2.1."""

import hashlib
from collections.abc import Sequence


def root(leaves: Sequence[bytes]) -> str:
    return f"sha256:{_tree(leaves).hex()}"


def _tree(leaves: Sequence[bytes]) -> bytes:
    if not leaves:
        return hashlib.sha256().digest()
    if len(leaves) == 1:
        return hashlib.sha256(b"\x00" + leaves[0]).digest()
    # The largest power of two that is smaller than the count.
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    return hashlib.sha256(b"\x01" + _tree(leaves[:split]) + _tree(leaves[split:])).digest()
