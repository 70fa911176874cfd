"""The init container's command. A failure's cause goes into the pod's termination message."""

import argparse
import contextlib
import logging
import os
import sys
from pathlib import Path

from benchgate.api.artifact import Weights
from benchgate.errors import InputError, UnavailableError
from benchgate.weights.digest import digest_of
from benchgate.weights.faults import Exit, MismatchError
from benchgate.weights.hub import Hub

_log = logging.getLogger(__name__)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchgate.weights")
    parser.add_argument("weights", type=Weights.model_validate_json, help="an Artifact's `weights`, as JSON")
    parser.add_argument("path", type=Path, help="where the server will look for them")
    parser.add_argument("--one-file", action="store_true", help="they are one GGUF file, not a folder")
    parser.add_argument("--hub", default="https://huggingface.co")
    parser.add_argument("--termination-log", type=Path, default=Path("/dev/termination-log"))
    options = parser.parse_args(argv)
    try:
        _prepare(options.weights, options.path, options.hub, one_file=options.one_file)
    except (InputError, UnavailableError, OSError) as error:
        _log.error("%s", error)
        # The kubelet makes this file; outside a pod there is none to write.
        with contextlib.suppress(OSError), options.termination_log.open("r+") as log:
            log.write(str(error))
        if isinstance(error, MismatchError):
            return Exit.MISMATCH
        return Exit.MISSING if isinstance(error, InputError) else Exit.UNAVAILABLE
    return 0


def _prepare(weights: Weights, path: Path, hub: str, *, one_file: bool) -> None:
    if weights.hugging_face:
        origin = f"{weights.hugging_face.repository}@{weights.hugging_face.revision}"
        Hub(hub, os.environ.get("HF_TOKEN")).fetch(weights.hugging_face, path)
    elif weights.s3:
        # Importing boto3 takes longer than checking a small model does.
        from benchgate.weights import s3

        origin = weights.s3.uri
        s3.fetch(weights.s3, path, one_file=one_file)
    else:
        assert weights.volume
        origin = f"{weights.volume.path} in claim {weights.volume.claim_name}"
        if not (os.path.isfile(path) if one_file else os.path.isdir(path)):
            kind = "file" if one_file else "folder"
            raise InputError(f"user {os.getuid()} finds no {kind} {origin}; check volume.path and its modes")
    if weights.digest and (found := digest_of(path)) != weights.digest:
        raise MismatchError(
            f"{origin} has digest {found}, not {weights.digest}; restore the files, or pin the new digest"
        )
    _log.info("%s is ready", origin)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    sys.exit(main())
