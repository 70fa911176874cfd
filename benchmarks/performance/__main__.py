"""Measures benchgate against its targets. `make bench` prepares the cluster and runs this inside it."""

import argparse
import importlib
import os
import sys

from benchgate.runner.steps import cpu_model
from benchmarks.performance.figures import WrongResultError
from hack import trial

CASES = ("grading", "overhead", "reruns", "prompts", "scale", "restart", "sharing", "verifying")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.performance", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    cases = parser.parse_args().cases or CASES
    if unknown := [case for case in cases if case not in CASES]:
        parser.error(f"there is no case {unknown[0]}: choose from {', '.join(CASES)}")
    print(f"{len(os.sched_getaffinity(0))} cores of {cpu_model()}, load {os.getloadavg()[0]:.1f}")
    for case in cases:
        print(f"\n{case}", flush=True)
        try:
            targets = importlib.import_module(f"benchmarks.performance.{case}").measure()
        except* (WrongResultError, trial.CommandError) as errors:
            sys.exit(f"{case} has no figure: {errors.exceptions[0]}")
        print(*targets, sep="\n", flush=True)


if __name__ == "__main__":
    main()
