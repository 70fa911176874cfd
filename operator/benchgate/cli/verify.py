"""`benchgate verify`: checks a run's evidence with nothing but a public key."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from benchgate.cli.output import Format, OutputOption, note, print_json, print_table, printable, say
from benchgate.errors import InputError

if TYPE_CHECKING:
    from benchgate.receipts import PublicKey, Summary
    from benchgate.receipts.verify import Verification
    from benchgate.store import Store

_MAX_PROBLEMS_SHOWN = 50


def verify(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A run's folder, or its s3:// URI.")],
    key: Annotated[
        Path, typer.Option("--key", metavar="FILE", help="The issuer's public key, from a source you trust.")
    ],
    require_pass: Annotated[
        bool, typer.Option("--require-pass", help="Exit 1 unless the verdict is Passed. NoGate is no pass.")
    ] = False,
    output: OutputOption = Format.TEXT,
) -> None:
    """Check a run's signatures, recompute its scores and replay its gate."""
    public_key = _read_key(key)
    result = _check(path, public_key)
    verdict = result.summary.verdict if result.summary else None
    problems = list(result.problems)
    if require_pass and result.ok and verdict != "Passed":
        problems.append(f"a pass is required, and the verdict is {verdict}")

    if output is Format.JSON:
        print_json({"ok": not problems, "verified": result.ok, "problems": problems} | _document(result))
    elif result.summary is None:
        _print_problems(problems)
    else:
        say(f"Verified: signed by {public_key.key_id}, and every score follows from the receipts.\n")
        _print_results(result.summary, result.predicate)
        for problem in problems:
            note(f"benchgate: {problem}")
    for warning in _warnings(result.predicate) if result.ok else []:
        note(f"warning: {warning}")
    if problems:
        raise typer.Exit(1)


def _read_key(file: Path) -> "PublicKey":
    from benchgate.receipts import PublicKey

    try:
        with file.open("rb") as stream:
            return PublicKey.from_pem(stream.read(2**16))
    except OSError as error:
        raise InputError(f"--key {file}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"--key {file}: {error}") from None


def _open(path: str) -> "Store":
    if path.startswith("s3://"):
        from benchgate.store.s3 import S3Store

        return S3Store.from_uri(path)

    from benchgate.store.directory import DirectoryStore

    if not Path(path).is_dir():
        raise InputError(f"{path} is neither a folder nor an s3:// URI: give the folder of manifest.json")
    return DirectoryStore(path)


def _check(path: str, key: "PublicKey") -> "Verification":
    from benchgate.receipts import MANIFEST, RECEIPTS
    from benchgate.receipts import verify as verifier

    store = _open(path)
    manifest, receipts = store.get(MANIFEST), store.get(RECEIPTS)
    if manifest is None and receipts is None:
        raise InputError(
            f"{path} holds no {MANIFEST}: give the folder of a finished run, as in its status.receipts.uri"
        )
    if manifest is None or receipts is None:
        return verifier.Verification([f"{MANIFEST if manifest is None else RECEIPTS} is missing"])
    return verifier.verify(manifest, receipts, key)


def _warnings(predicate: dict[str, Any]) -> list[str]:
    warnings = []
    if predicate.get("isolation") == "not-enforced":
        warnings.append("isolation was not enforced: the code under test may have reached the network")
    if predicate.get("subject") in ("gold", "empty"):
        warnings.append(f"this is the {predicate['subject']} control: it checks the suite, and no model")
    if predicate["suite"].get("partial_credit"):
        warnings.append("accuracy includes partial credit: it is not the share of problems resolved")
    if _selection(predicate["suite"]) == "chosen by id":
        warnings.append("the problems were chosen by id: the score does not speak for the whole suite")
    if template := _image_template(predicate):
        warnings.append(f"the suite's images were replaced by {template}; the receipts have their digests")
    return warnings


def _selection(suite: dict[str, Any]) -> str | None:
    if suite.get("sample"):
        return "sampled"
    if suite.get("source_problems") is None:
        return None
    return "all" if suite["source_problems"] == suite["problems"] + len(suite["excluded"]) else "chosen by id"


def _image_template(predicate: dict[str, Any]) -> str | None:
    sandbox = predicate.get("sandbox")
    return sandbox.get("imageTemplate") if isinstance(sandbox, dict) else None


def _document(result: "Verification") -> dict[str, Any]:
    summary, predicate = result.summary, result.predicate
    if summary is None:
        return {"verdict": None}
    return {
        "verdict": summary.verdict,
        "reasons": summary.reasons,
        "kScore": summary.k_score,
        "kScoreCeiling": summary.k_score_ceiling,
        "components": summary.components,
        "unmeasured": summary.unmeasured,
        "flipRate": summary.flip_rate,
        "latencyP95Ms": summary.latency_p95_ms,
        "outcomes": summary.outcomes,
        "count": summary.count,
        "excluded": predicate["suite"]["excluded"],
        "sourceProblems": predicate["suite"].get("source_problems"),
        "sample": predicate["suite"].get("sample"),
        "partialCredit": predicate["suite"].get("partial_credit"),
        "imageTemplate": _image_template(predicate),
        "reruns": predicate["reruns"],
        "merkleRoot": summary.merkle_root,
        "run": predicate["run"],
        "subject": predicate.get("subject"),
        "artifactCid": predicate["artifact_cid"],
        "suiteDigest": predicate["suite"].get("digest"),
        "gate": predicate["gate"],
        "isolation": predicate["isolation"],
        "earlierRuns": [
            {_camel(name): value for name, value in run.items()} for run in _earlier_runs(predicate)
        ],
        "warnings": _warnings(predicate),
    }


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _earlier_runs(predicate: dict[str, Any]) -> list[dict[str, Any]]:
    runs = predicate.get("earlier_runs")
    return [run for run in runs if isinstance(run, dict)] if isinstance(runs, list) else []


def _print_problems(problems: list[str]) -> None:
    say("NOT VERIFIED")
    for problem in problems[:_MAX_PROBLEMS_SHOWN]:
        say(f"  {printable(problem)}")
    if len(problems) > _MAX_PROBLEMS_SHOWN:
        say(f"  and {len(problems) - _MAX_PROBLEMS_SHOWN} more, which -o json lists")


def _print_results(summary: "Summary", predicate: dict[str, Any]) -> None:
    run, suite, earlier = predicate["run"], predicate["suite"], _earlier_runs(predicate)
    accuracy = summary.components["accuracy"]
    rows = [
        ("Run", f"{run.get('namespace')}/{run.get('name')} ({run.get('uid')})"),
        ("Subject", predicate["artifact_cid"] or predicate.get("subject")),
        ("Suite", f"{suite.get('origin')} ({suite.get('digest')})"),
        ("Problems", f"{summary.count} ({len(suite['excluded'])} excluded), reruns {predicate['reruns']}"),
        ("Selection", (how := _selection(suite)) and f"{how}, of {suite.get('source_problems')}"),
        ("Outcomes", _pairs(summary.outcomes)),
        ("K", f"{summary.k_score:g} of a possible {summary.k_score_ceiling:g}, with accuracy {accuracy:g}"),
        ("Components", _pairs(summary.components)),
        ("Unmeasured", ", ".join(summary.unmeasured) or None),
        ("Flip rate", summary.flip_rate),
        ("Latency p95", None if summary.latency_p95_ms is None else f"{summary.latency_p95_ms} ms"),
        ("Gate", _pairs(predicate["gate"] or {}) or "none"),
        ("Verdict", summary.verdict),
        *(("", reason) for reason in summary.reasons),
        ("Earlier runs", len(earlier)),
        *(("", _describe_earlier(run)) for run in earlier),
    ]
    print_table((), [row for row in rows if row[1] is not None])


def _describe_earlier(run: dict[str, Any]) -> str:
    result = "no known result"
    if run.get("verdict") is not None:
        result = f"{run['verdict']}, K {run.get('k_score')} with accuracy {run.get('accuracy')}"
    return f"{run.get('started_at')} {run.get('namespace')}/{run.get('name')}: {result}"


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )
