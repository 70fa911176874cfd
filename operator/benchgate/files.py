"""Files as a source delivers them and a suite reads them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from benchgate.errors import InputError

MAX_BYTES = 256 * 2**20
"""The most that one source may hold, before and after decompression."""


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Fetched:
    files: list[File]
    """Several for a sharded Hugging Face split."""
    origin: str
    """Fit for a signed manifest: it holds no credentials and no query string."""
    sha256: str
    """Of the files' bytes, end to end."""

    @classmethod
    def of(cls, origin: str, *files: File) -> Self:
        digest = hashlib.sha256()
        for file in files:
            digest.update(file.data)
        return cls(list(files), origin, f"sha256:{digest.hexdigest()}")

    @classmethod
    def from_path(cls, path: Path) -> Self:
        try:
            with path.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise too_large(str(path))
        return cls.of(str(path), File(str(path), data))


def too_large(name: str) -> InputError:
    return InputError(f"{name} holds more than {MAX_BYTES >> 20} MiB; keep only the rows that you need")
