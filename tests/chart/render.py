"""Renders the chart with the real helm."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/benchgate"
BUCKET = {"s3": {"bucket": "receipts"}}
TRIAL = {"seaweedfs": {"enabled": True}}


def tool(name):
    if path := shutil.which(name):
        return path
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{name} is not on PATH; `make check` installs it")


def helm(values, *flags, release="benchgate"):
    return _helm(json.dumps(values), flags, release)


def render(values, *flags, release="benchgate"):
    result = helm(values, *flags, release=release)
    assert result.returncode == 0, result.stderr
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return Release(document for document in yaml.load_all(result.stdout, loader) if document)


@functools.cache
def _helm(values, flags, release):
    command = [tool("helm"), "template", release, CHART, "-n", "benchgate-system", "-f", "-", *flags]
    environment = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command, input=values, capture_output=True, text=True, env=environment)


class Release(list):
    def all(self, *kinds):
        return [each for each in self if each["kind"] in kinds]

    def get(self, kind, component):
        (found,) = (each for each in self.all(kind) if each["metadata"]["name"].endswith(f"-{component}"))
        return found

    def pod(self, component):
        return self.get("Deployment", component)["spec"]["template"]

    def container(self, component):
        return self.pod(component)["spec"]["containers"][0]

    def env(self, component):
        variables = self.container(component)["env"]
        return {each["name"]: each.get("value", each.get("valueFrom")) for each in variables}

    def volume_at(self, component, file):
        mounts = {each["mountPath"]: each["name"] for each in self.container(component)["volumeMounts"]}
        volumes = {each["name"]: each for each in self.pod(component)["spec"]["volumes"]}
        return volumes[mounts[os.path.dirname(file)]]
