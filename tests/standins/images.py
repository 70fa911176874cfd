"""Builds a stand-in in three steps, so that instances share a Python and a release."""

from pathlib import Path
from typing import Any

from hack import pypi
from hack.imaging.buildah import Image, Recipe, build
from hack.imaging.catalog import micromamba, task_base
from tests.standins import IMAGE_TEMPLATE

HERE = Path(__file__).parent


def standin(entry: dict[str, Any], row: dict[str, Any]) -> Image:
    name = IMAGE_TEMPLATE.format(instance_id=row["instance_id"])
    args: dict[str, Image | str] = {"BASE": _release(entry), "BASE_COMMIT": row["base_commit"]}
    return build(Recipe(name, HERE / "instance.Dockerfile", args=args))


def _release(entry: dict[str, Any]) -> Image:
    project, version = entry["sdist"].lower().split("==")
    context: dict[str, Path | str] = {
        "requirements.txt": "\n".join(entry["pip_deps"]),
        "release.tar.gz": pypi.sdist(entry["sdist"], entry["sdist_sha256"]),
    }
    args: dict[str, Image | str] = {"BASE": _python(entry["python"]), "VERSION": version}
    return build(Recipe(f"localhost/standin/{project}:{version}", HERE / "release.Dockerfile", context, args))


def _python(version: str) -> Image:
    args: dict[str, Image | str] = {"BASE": task_base(), "MICROMAMBA": micromamba(), "PYTHON": version}
    context = {"activate": HERE / "activate"}
    return build(Recipe(f"localhost/standin/python:{version}", HERE / "python.Dockerfile", context, args))
