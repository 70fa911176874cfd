"""The seed that a model samples with in one attempt."""

import hashlib


def sampler_seed(seed: int, problem_id: str, nonce: int) -> int:
    """Below 2**31, which every server accepts. Repeating an old run depends on this never changing."""
    digest = hashlib.sha256(f"benchgate.seed.v1:{seed}:{nonce}:{problem_id}".encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1
