"""The cache that all checkouts on a machine share, and running the programs that fill it."""

import fcntl
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(
    os.environ.get("BENCHGATE_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchgate"
).resolve()


class BuildError(Exception):
    """A failure that its message explains, with no need for a traceback."""


def say(message: str) -> None:
    sys.stderr.write(f"{message}\n")


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name)


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Lets one thread of one process at a time make the thing with this name."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / slug(name)).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run(*command: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
    """Returns the command's standard output. The rest is shown only if it fails."""
    done = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        tail = "\n".join([*done.stdout.splitlines()[-30:], *done.stderr.splitlines()[-30:]])
        raise BuildError(f"{tail}\n`{' '.join(map(str, command))}` exited with {done.returncode}")
    return done.stdout


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        sys.exit(str(error))
