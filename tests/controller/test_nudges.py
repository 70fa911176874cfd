"""The gateway's word that a result has arrived."""

from benchgate.controller import naming
from tests.controller.run_world import running


def test_a_result_is_graded_at_its_nudge_while_the_pod_still_runs(cluster):
    cluster.sandboxes["run"] = running
    cluster.run()
    cluster.pass_time(4, 2)
    reported, silent = cluster.pods()
    cluster.report(reported)
    for junk in ("", "test-x-y", "other-0-none", "test-99-none", naming.step_of(silent)[0].key):
        cluster.nudge(junk)
    cluster.tick()
    assert cluster.status()["progress"]["done"] == 0
    cluster.nudge(naming.step_of(reported)[0].key)
    cluster.tick()
    assert (cluster.status()["progress"]["done"], cluster.pods()) == (1, [silent])
