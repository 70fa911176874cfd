"""The digest that pins weights.

A file's digest is its SHA-256. A folder's is the SHA-256 of what `sha256sum --zero` prints for its files,
named from the folder and sorted by bytes. Links are followed. What tools leave behind is ignored.
"""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchgate.digest import sha256
from benchgate.errors import InputError


def digest_of(path: str | Path) -> str:
    path = Path(path)
    try:
        if path.is_file():
            return f"sha256:{_hex(path)}"
        if not path.is_dir():
            raise InputError(f"there is no file or folder at {path}")
        files = sorted(_files(path, frozenset()), key=os.fsencode)
        if not files:
            raise InputError(f"{path} holds no files")
        with ThreadPoolExecutor(4) as pool:
            lines = [
                b"%s  %s\0" % (value.encode(), os.fsencode(file.relative_to(path)))
                for file, value in zip(files, pool.map(_hex, files), strict=True)
            ]
    except PermissionError as error:
        raise InputError(f"user {os.getuid()} may not read {error.filename}; make it readable") from None
    return sha256(b"".join(lines))


def is_ignored(relative_path: str) -> bool:
    return any(part.startswith(".") or part == "lost+found" for part in relative_path.split("/"))


def _files(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:
        raise InputError(f"{folder} links back to a folder that holds it; remove the link")
    for entry in folder.iterdir():
        if is_ignored(entry.name):
            continue
        if entry.is_dir():
            yield from _files(entry, ancestors | {real})
        elif entry.is_file():
            yield entry
        else:
            raise InputError(f"{entry} is a broken link or a special file; mend or remove it")


def _hex(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
