"""Downloads one commit of a model from Hugging Face, over plain HTTP, checking each file's hash."""

import hashlib
import http.client
import json
import logging
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urlsplit

from benchgate.api.artifact import HuggingFaceWeights
from benchgate.errors import InputError, UnavailableError
from benchgate.weights.digest import is_ignored

_log = logging.getLogger(__name__)

_PAUSES = (1, 2, 4, 8, 16)
_PICKLES = {".bin", ".pt", ".pth", ".ckpt"}
_OTHER_RUNTIMES = {".gguf", ".onnx", ".onnx_data", ".h5", ".msgpack", ".ot", ".tflite", ".nemo"}


@dataclass(frozen=True)
class _File:
    name: str
    size: int | None
    sha256: str | None
    git_blob: str | None

    def matches(self, path: Path) -> bool:
        size = path.stat().st_size
        if self.size not in (None, size):
            return False
        with path.open("rb") as stream:
            if self.sha256:
                return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256
            if self.git_blob:
                blob = hashlib.file_digest(stream, lambda: hashlib.sha1(b"blob %d\0" % size))
                return blob.hexdigest() == self.git_blob
        return True


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Large files come from other hosts, which must not see the token."""

    def redirect_request(self, req: urllib.request.Request, *rest: Any, **named: Any) -> Any:
        onward = super().redirect_request(req, *rest, **named)
        if onward and urlsplit(onward.full_url)[:2] != urlsplit(req.full_url)[:2]:
            onward.remove_header("Authorization")
        return onward


class Hub:
    def __init__(self, url: str, token: str | None, sleep: Callable[[float], None] = time.sleep) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._sleep = sleep
        self._opener = urllib.request.build_opener(_Redirects)

    def fetch(self, source: HuggingFaceWeights, target: Path) -> None:
        """Makes `target` the one file that the source names, or else a folder of what a server loads."""
        label = f"{source.repository}@{source.revision}"
        files = self._retry(label, lambda: self._list(source))
        if source.file:
            wanted = [source.file] if source.file in files else []
            if not wanted:
                offer = ", ".join([name for name in files if name.endswith(".gguf")][:10]) or "none"
                raise InputError(f"{label} has no file {source.file}; its GGUF files are: {offer}")
        else:
            wanted = _needed(list(files))
            if not any(PurePosixPath(name).suffix in {".safetensors", *_PICKLES} for name in wanted):
                raise InputError(f"{label} has no safetensors or PyTorch weights; GGUF needs engine llamacpp")

        def download(name: str) -> None:
            url = f"{self._url}/{source.repository}/resolve/{quote(source.revision, safe='')}/{quote(name)}"
            path = target if source.file else target / name
            self._retry(f"{name} of {label}", lambda: self._download(url, files[name], path))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(download, wanted))

    def _list(self, source: HuggingFaceWeights) -> dict[str, _File]:
        revision = quote(source.revision, safe="")
        with self._open(
            f"{self._url}/api/models/{source.repository}/revision/{revision}?blobs=true"
        ) as reply:
            try:
                entries = json.load(reply)["siblings"]
            except (ValueError, KeyError, TypeError):
                raise UnavailableError("the reply is no list of files") from None
        files = [
            _File(
                each["rfilename"], each.get("size"), (each.get("lfs") or {}).get("sha256"), each.get("blobId")
            )
            for each in entries
        ]
        return {file.name: file for file in files}

    def _download(self, url: str, file: _File, path: Path) -> None:
        # The folder outlives this container, so a restart carries on where it stopped.
        if path.exists():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        partial.touch()
        have = partial.stat().st_size if file.size else 0
        if file.size is None or have < file.size:
            _log.info("fetching %s", file.name)
            with self._open(url, {"Range": f"bytes={have}-"} if have else None) as reply:
                with partial.open("ab" if reply.status == 206 else "wb") as stream:
                    shutil.copyfileobj(reply, stream, 1 << 20)
                if reply.length:
                    raise UnavailableError("the connection closed early")
        if not file.matches(partial):
            partial.unlink()
            raise UnavailableError("what arrived does not have the hash that the commit records")
        partial.rename(path)

    def _open(self, url: str, headers: dict[str, str] | None = None) -> Any:
        request = urllib.request.Request(url, headers=self._headers | (headers or {}))
        return self._opener.open(request, timeout=120)

    def _retry(self, label: str, action: Callable[[], Any]) -> Any:
        for pause in (*_PAUSES, None):
            try:
                return action()
            except urllib.error.HTTPError as error:
                error.close()
                if error.code in (401, 403, 404):
                    raise InputError(
                        f"{self._url} answered {error.code} for {label}; check the name, and for a "
                        "private or gated model set huggingFace.tokenSecretRef"
                    ) from None
                cause = str(error)
            except (OSError, http.client.HTTPException, UnavailableError) as error:
                cause = str(error)
            if pause is not None:
                _log.warning("%s: %s; trying again in %d s", label, cause, pause)
                self._sleep(pause)
        raise UnavailableError(f"could not fetch {label} from {self._url}: {cause}")


def _needed(names: list[str]) -> list[str]:
    """Many repositories hold the same weights several times over, in other formats and in subfolders."""
    paths = [PurePosixPath(name) for name in names if not is_ignored(name) and not name.startswith("/")]
    paths = [path for path in paths if len(path.parts) == 1 or path.suffix in (".py", ".jinja")]
    tensors = [path.name for path in paths if path.suffix == ".safetensors"]
    if any(name.startswith("model") for name in tensors):
        paths = [path for path in paths if not path.name.startswith("consolidated")]
    skipped = _OTHER_RUNTIMES | _PICKLES if tensors else _OTHER_RUNTIMES
    return [str(path) for path in paths if Path(path.name.removesuffix(".index.json")).suffix not in skipped]
