"""`make demo`: installs the chart, applies examples/, follows the runs and verifies their receipts."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hack import trial

_NAMESPACE = "demo"
_PATIENCE_S = 900


def _heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def _ready(run: dict[str, Any]) -> dict[str, str]:
    return next((entry for entry in run["status"].get("conditions", []) if entry["type"] == "Ready"), {})


def _follow() -> list[dict[str, Any]]:
    shown: dict[str, str] = {}
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < _PATIENCE_S:
        runs: list[dict[str, Any]] = trial.get("benchmarkruns", "-n", _NAMESPACE)["items"]
        for run in runs:
            name, line = (
                run["metadata"]["name"],
                f"{run['status'].get('phase', 'Pending'):10} {_ready(run).get('message', '')}",
            )
            if shown.get(name) != line:
                shown[name] = line
                print(f"{elapsed:4.0f} s  {name:8} {line}", flush=True)
        if all(run["status"].get("phase") in ("Completed", "Error") for run in runs):
            return runs
        time.sleep(2)
    sys.exit(f"the runs did not end within {_PATIENCE_S} s")


def main() -> None:
    trial.require_development_cluster()
    _heading("Installing the chart")
    trial.install()
    trial.create_namespace(_NAMESPACE)
    trial.mount_models(_NAMESPACE)
    trial.apply(_NAMESPACE, trial.config_map("demo-suite", (trial.cache() / "demo/suite.jsonl").read_text()))
    trial.kubectl("delete", "benchmarkruns", "--all", "-n", _NAMESPACE)

    _heading(f"kubectl apply -n {_NAMESPACE} -f examples/")
    print(trial.kubectl("apply", "-n", _NAMESPACE, "-f", trial.ROOT / "examples"))
    runs = _follow()

    _heading(f"kubectl get benchmarkruns -n {_NAMESPACE}")
    print(trial.kubectl("get", "benchmarkruns", "-n", _NAMESPACE), end="")
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder, "issuer.pub")
        key.write_text(trial.public_key())
        for run in runs:
            if run["status"]["phase"] != "Completed":
                sys.exit(f"{run['metadata']['name']} ended without a verdict: {_ready(run)['message']}")
            uri = run["status"]["receipts"]["uri"]
            _heading(f"benchgate verify {uri} --key issuer.pub")
            verify = ["benchgate", "verify", uri, "--key", str(key)]
            if subprocess.run(verify, env=trial.store_environment(), check=False).returncode:
                sys.exit("the evidence did not verify")


if __name__ == "__main__":
    try:
        main()
    except trial.CommandError as error:
        sys.exit(str(error))
