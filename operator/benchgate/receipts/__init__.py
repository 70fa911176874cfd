"""Signed evidence: one receipt per problem, and the manifest that closes a run.

`schema` is what a caller hands to `issue`; it may change. `claims` defines what stored evidence means, and
may only grow. `verify` checks stored bytes against `claims`, and never reads them through today's `Attempt`.
"""

from benchgate.receipts.issuing import Evidence, issue
from benchgate.receipts.keys import Issuer, PublicKey
from benchgate.receipts.schema import Attempt, ProblemResult, RunDescription, Summary

# The two files of evidence in a run's folder.
MANIFEST = "manifest.json"
RECEIPTS = "receipts.jsonl"

__all__ = [
    "MANIFEST",
    "RECEIPTS",
    "Attempt",
    "Evidence",
    "Issuer",
    "ProblemResult",
    "PublicKey",
    "RunDescription",
    "Summary",
    "issue",
]
