"""Each fault once, with short leases. `python -m bench.faults` is the same run at full size."""

import pytest

from tests.faults.run import Plan, run

SHORT = Plan(
    jobs=9,
    specs=4,
    workers=2,
    major={"kill_worker": 1, "freeze_worker": 1, "kill_object_store": 1},
    minor={"kill_api": 1, "flush_redis": 1, "freeze_redis": 1, "restart_redis": 1, "restart_postgresql": 1},
    minor_seconds=1,
    store_outage_seconds=4,
    settings={"lease_seconds": 3, "checkpoint_seconds": 0.2},
)


@pytest.mark.timeout(600)
def test_whatever_dies_every_job_ends_once_as_if_undisturbed(tmp_path):
    report = run(SHORT, seed=1, folder=tmp_path)
    assert report.problems == []
    assert report.resumed
    assert report.recoveries
