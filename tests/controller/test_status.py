import pytest

from benchgate.api.status import BenchmarkRunStatus
from benchgate.controller import run_status
from benchgate.controller.run_status import Standing

RESOURCE = {"spec": {"retry": {"limit": 3, "token": ""}, "parallelism": 1}}


def true_conditions(status):
    return {entry.type for entry in status.conditions if entry.status == "True"}


@pytest.mark.parametrize(
    ("phase", "verdict", "true"),
    [
        ("Pending", None, {"Reconciling"}),
        ("Running", None, {"Reconciling"}),
        ("Suspended", None, set()),
        ("Error", None, {"Stalled", "Finished"}),
        ("Completed", "Failed", {"Stalled", "Finished"}),
        ("Completed", None, {"Stalled", "Finished"}),
        ("Completed", "Passed", {"Ready", "Finished"}),
        ("Completed", "NoGate", {"Ready", "Finished"}),
    ],
)
def test_conditions(phase, verdict, true):
    status = run_status.compose(
        BenchmarkRunStatus(), Standing(phase, "Why", "x" * 10**5, {"verdict": verdict}), 1, 0
    )
    assert true_conditions(status) == true
    assert len(status.model_dump_json()) < 16_000
    assert run_status.compose(status, run_status.unchanged(status), 1, 99) == status


def test_only_the_retry_and_cost_settings_resume_a_run():
    stopped = run_status.compose(
        BenchmarkRunStatus(), run_status.stopped(RESOURCE, "Why", "because", 0), 1, 0
    )
    changes = [{}, {"parallelism": 2}, {"ttlAfterFinished": "1h"}, {"retry": {"token": "b"}}, {"maxCost": 1}]
    finished = [run_status.is_finished(stopped, {"spec": RESOURCE["spec"] | change}) for change in changes]
    assert finished == [True, True, True, False, False]
    resumed = run_status.compose(stopped, Standing("Running", "Running", "on"), 2, 5)
    assert (resumed.finished_at, resumed.stopped_under) == (None, None)
