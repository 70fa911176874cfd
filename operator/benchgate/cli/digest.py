"""`benchgate digest`: the value for an Artifact's `weights.digest`."""

from pathlib import Path
from typing import Annotated

import typer

from benchgate.weights.digest import digest_of


def digest(path: Annotated[Path, typer.Argument(help="A GGUF file, or a folder of weights.")]) -> None:
    """Print the digest that pins a file or a folder of weights."""
    typer.echo(digest_of(path))
