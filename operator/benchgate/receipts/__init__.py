"""Signed evidence: one receipt per problem, and the manifest that closes a run.

`schema` is what a caller hands to `issue`; it may change. `claims` defines what stored evidence means, and
may only grow. `verify` checks stored bytes against `claims`, and never reads them through `schema`.
"""

MANIFEST = "manifest.json"
RECEIPTS = "receipts.jsonl"
