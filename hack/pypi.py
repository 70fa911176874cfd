"""Downloads from PyPI with pip, so that the machine's own index and proxy settings apply."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from hack.cache import CACHE, ROOT, lock, run, slug

UV = (ROOT / ".venv/bin/uv", "--system-certs", f"--cache-dir={CACHE}/uv")
PIP = (*UV, "tool", "run", f"--python={sys.executable}", "pip==25.3")


def sdist(requirement: str, sha256: str) -> Path:
    name = requirement.partition("==")[0]
    return download(f"{requirement} --hash=sha256:{sha256}", f"--no-binary={name}")


def download(requirement: str, *options: str) -> Path:
    """The one file that a line of a requirements file resolves to, fetched at most once."""
    key = hashlib.sha256(repr((requirement, options)).encode()).hexdigest()[:16]
    folder = CACHE / "pypi" / f"{slug(requirement.split()[0])}-{key}"
    with lock(folder.name):
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
                listing, fetched = Path(temporary, "requirements.txt"), Path(temporary, "fetched")
                listing.write_text(requirement)
                run(*PIP, "download", "--no-deps", *options, "--dest", fetched, "-r", listing)
                shutil.move(fetched, folder)
    return next(folder.iterdir())
