"""How the init container fails. The operator reads the exit code from the pod's status."""

from enum import IntEnum

from benchgate.errors import InputError


class Exit(IntEnum):
    UNAVAILABLE = 3
    MISSING = 4
    MISMATCH = 5


class MismatchError(InputError):
    """The files are there, but are not the pinned ones."""
