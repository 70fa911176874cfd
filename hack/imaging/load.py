"""Copies images from buildah's store to the cluster's containerd, sending only the layers that it lacks."""

import gzip
import hashlib
import io
import json
import tarfile
import tempfile
from pathlib import Path

from hack.cache import CACHE, ROOT, lock, run, say
from hack.imaging.buildah import BUILDAH, Image

CTR = (ROOT / "hack/cluster", "exec", "--", "ctr", "--namespace=k8s.io")
MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def load(image: Image) -> None:
    if _loaded(image):
        return
    # One at a time, so that a layer which images share is sent once.
    with lock("load"), tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        layout, archive = Path(temporary, "layout"), Path(temporary, "image.tar")
        stored = json.loads(run(*BUILDAH, "inspect", "--type=image", image.id))
        held = set(run(*CTR, "content", "list", "-q").split())
        # buildah skips a layer whose file exists, so an empty one saves exporting it.
        (layout / "blobs/sha256").mkdir(parents=True)
        for layer in json.loads(stored["Manifest"])["layers"]:
            if layer["digest"] in held:
                (layout / _blob(layer["digest"])).touch()
        run(*BUILDAH, "push", "--compression-format=gzip", "--compression-level=0", image.id, f"oci:{layout}")
        write_archive(image.name, stored["Manifest"].encode(), stored["Config"].encode(), layout, archive)
        run(*CTR, "images", "import", archive)
    say(f"Loaded {image.name}")


def write_archive(name: str, manifest: bytes, config: bytes, layout: Path, archive: Path) -> None:
    """Writes an OCI archive of the layers in `layout` that are not empty.

    They go in uncompressed, as `manifest` lists them, so that both stores know a layer by one digest.
    """
    descriptor = {
        "mediaType": MANIFEST,
        "digest": _digest(manifest),
        "size": len(manifest),
        "annotations": {"io.containerd.image.name": name},
    }
    documents = {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [descriptor]}).encode(),
        _blob(_digest(manifest)): manifest,
        _blob(_digest(config)): config,
    }
    pushed = json.loads((layout / "index.json").read_bytes())["manifests"][0]["digest"]
    exports = json.loads((layout / _blob(pushed)).read_bytes())["layers"]
    with tarfile.open(archive, "w") as tar:
        for path, content in documents.items():
            tar.addfile(_member(path, len(content)), io.BytesIO(content))
        for layer, export in zip(json.loads(manifest)["layers"], exports, strict=True):
            if (file := layout / _blob(export["digest"])).stat().st_size:
                with gzip.open(file) as stream:
                    tar.addfile(_member(_blob(layer["digest"]), layer["size"]), stream)


def _loaded(image: Image) -> bool:
    # containerd lists each image under its name and again under its ID.
    rows = [line.split() for line in run(*CTR, "images", "list").splitlines()]
    digests = {row[0]: row[2] for row in rows}
    return image.name in digests and digests[image.name] == digests.get(f"sha256:{image.id}")


def _member(path: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path)
    member.size = size
    return member


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
