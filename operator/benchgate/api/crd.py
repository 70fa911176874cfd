"""Turns the models into CustomResourceDefinitions, whose schemas must be structural."""

from typing import Any

from benchgate.api import GROUP, VERSION
from benchgate.api.artifact import ArtifactSpec
from benchgate.api.base import ApiModel
from benchgate.api.run import BenchmarkRunSpec
from benchgate.api.status import ArtifactStatus, BenchmarkRunStatus

_Schema = dict[str, Any]
_READY = '.status.conditions[?(@.type=="Ready")]'


def definitions() -> list[_Schema]:
    return [
        _definition(
            "Artifact",
            "A model or coding agent that can be benchmarked.",
            ArtifactSpec,
            ArtifactStatus,
            [
                _column("Model", "string", ".spec.model.name"),
                _column("Agent", "string", ".spec.agent.name"),
                _column("Ready", "string", f"{_READY}.status"),
                _column("Verdict", "string", ".status.verdict"),
            ],
        ),
        _definition(
            "BenchmarkRun",
            "One benchmark of one subject, ending in a score, a verdict and signed receipts.",
            BenchmarkRunSpec,
            BenchmarkRunStatus,
            [
                _column("Phase", "string", ".status.phase"),
                _column("Progress", "string", ".status.progress.summary"),
                _column("Accuracy", "number", ".status.components.accuracy"),
                _column("K", "number", ".status.kScore"),
                _column("Verdict", "string", ".status.verdict"),
            ],
        ),
    ]


def _column(name: str, kind: str, path: str, **more: int) -> _Schema:
    return {"name": name, "type": kind, "jsonPath": path, **more}


def _definition(
    kind: str, description: str, spec: type[ApiModel], status: type[ApiModel], columns: list[_Schema]
) -> _Schema:
    plural = f"{kind.lower()}s"
    schema = {
        "type": "object",
        "description": description,
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {**_schema(spec), "description": "What is asked for."},
            # Flux takes a resource with no status as healthy.
            "status": {
                **_schema(status),
                "description": "What the operator found.",
                "default": {"observedGeneration": -1},
            },
        },
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            *columns,
            _column("Reason", "string", f"{_READY}.reason"),
            _column("Message", "string", f"{_READY}.message", priority=1),
            _column("Age", "date", ".metadata.creationTimestamp"),
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "categories": ["benchgate"]},
            "versions": [version],
        },
    }


def _schema(model: type[ApiModel]) -> _Schema:
    schema = model.model_json_schema(by_alias=True)
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: _Schema, shared: dict[str, _Schema]) -> _Schema:
    node = dict(node)
    if "anyOf" in node:
        (branch,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        node = branch | node
    if "$ref" in node:
        node = shared[node.pop("$ref").rpartition("/")[2]] | node
    node.pop("title", None)
    if node.get("default", "") is None:
        del node["default"]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "exclusiveMinimum" in node:
        node |= {"minimum": node["exclusiveMinimum"], "exclusiveMinimum": True}
    if "properties" in node:
        node.pop("additionalProperties", None)
        node["properties"] = {name: _structural(child, shared) for name, child in node["properties"].items()}
        if "default" in node:
            node["default"] = {}  # The API server fills in the fields' own defaults.
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], shared)
    return node
