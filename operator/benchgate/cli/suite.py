"""`benchgate suite`: work on suite files, offline."""

from pathlib import Path
from typing import Annotated

import typer

from benchgate.cli.output import Format, OutputOption, note, print_json, print_table
from benchgate.errors import InputError

app = typer.Typer(help="Work on suite files.", no_args_is_help=True, rich_markup_mode=None)

EnvironmentsOption = Annotated[
    Path | None,
    typer.Option(
        "--environments-from",
        metavar="FILE",
        help="A suite in the current schema. Completes rows that lack eval_script, log_parser or image.",
    ),
]
ENVIRONMENTS_REMEDY = "pass --environments-from FILE, such as a copy of SWE-bench/SWE-bench_Verified"


@app.command()
def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rows, as JSONL, JSON or Parquet.")],
    type_name: Annotated[
        str, typer.Option("--type", metavar="TYPE", help="The kind of benchmark.")
    ] = "swe-bench",
    environments_from: EnvironmentsOption = None,
    output: OutputOption = Format.TEXT,
) -> None:
    """Validate a suite, and print the digest that a run of all its rows would sign."""
    from benchgate.files import Fetched
    from benchgate.suites.suite import read_suite, suite_type
    from benchgate.suites.swe_bench import IncompleteError

    kind = suite_type(type_name)
    environments = Fetched.from_path(environments_from) if environments_from else None
    fetched = Fetched.from_path(file)
    try:
        suite = read_suite(fetched, type_name, environments=environments)
    except IncompleteError as error:
        if not error.older_schema:
            raise InputError(f"{error}; complete the row, or {ENVIRONMENTS_REMEDY}") from None
        # A run accepts such a file, so it is no bad input. But its digest covers what is not here.
        instances, digest = error.instances, None
        warnings = [
            f"{file} is in the older schema, with no `eval_script`, `log_parser` or `image`. A run completes "
            "its rows by id from `suite.environmentsFrom`, by default the official sets. "
            f"To check that too and get the digest, {ENVIRONMENTS_REMEDY}"
        ]
    else:
        instances, digest = len(suite.problems), suite.digest
        warnings = [f"{p.instance_id}: {doubt}" for p in suite.problems for doubt in kind.doubts(p)]

    for warning in warnings:
        note(f"warning: {warning}")
    if output is Format.JSON:
        print_json({"type": type_name, "instances": instances, "digest": digest, "warnings": warnings})
    else:
        print_table(
            [], [("Type", type_name), ("Instances", instances), ("Digest", digest or "not known yet")]
        )
