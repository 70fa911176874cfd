"""What every store refuses, so that a key that works in one works in all."""

from benchgate.errors import InputError

# Starts the name of a file that a directory store is still writing.
PARTIAL = ".partial-"


def check_key(key: str) -> None:
    parts = key.split("/")
    if not key.isprintable() or any(part in ("", ".", "..") or part.startswith(PARTIAL) for part in parts):
        raise InputError(
            f"{key!r} is not a valid key: use printable names joined by single slashes, without '.' or '..'"
        )


def check_prefix(prefix: str) -> None:
    """A prefix may be empty, end in a slash or stop within a name; its folders must be valid."""
    folder, slash, _ = prefix.rpartition("/")
    if slash:
        check_key(folder)


def check_size(uri: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{uri} has {size:,} bytes, and benchgate reads at most {limit:,}")
