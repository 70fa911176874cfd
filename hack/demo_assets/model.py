"""Fetches the demo's model, which pods read from a hostPath volume since the cluster has no route out."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from hack.cache import CACHE, BuildError, lock, say

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The example pins the digest of what this commit converts to.
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
FILES = (
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)
CHECKPOINT = CACHE / "models/smollm2-hf"
GGUF = CACHE / "models/smollm2-gguf"


def make_model() -> None:
    source = repr((REPOSITORY, REVISION, FILES))
    with lock("demo-model"):
        _ensure(CHECKPOINT, source, _download)
        _ensure(GGUF, source + Path(__file__).with_name("convert.py").read_text(), _convert)


def _ensure(folder: Path, inputs: str, fill: Callable[[Path], None]) -> None:
    # The stamp lies beside the folder, whose digest must cover the model alone.
    stamp, key = folder.with_name(f".{folder.name}"), hashlib.sha256(inputs.encode()).hexdigest()
    if folder.exists() and stamp.exists() and stamp.read_text() == key:
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        staged = Path(temporary, folder.name)
        staged.mkdir()
        fill(staged)
        staged.chmod(0o755)
        for file in staged.iterdir():
            file.chmod(0o644)
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    stamp.write_text(key)
    say(f"Wrote {folder}")


def _download(folder: Path) -> None:
    from huggingface_hub import hf_hub_download  # slow to import, and seldom needed

    say(f"Downloading {REPOSITORY}")
    for name in FILES:
        try:
            hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder)
        except OSError as error:
            raise BuildError(f"cannot download {name} of {REPOSITORY}: {error}") from error
    shutil.rmtree(folder / ".cache")


def _convert(folder: Path) -> None:
    from hack.demo_assets.convert import convert

    convert(CHECKPOINT, folder / "model.gguf")
