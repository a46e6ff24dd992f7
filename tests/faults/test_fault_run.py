"""Each kind of fault once, with short leases. `python -m bench.faults` is the same run at full size."""

import pytest

from tests.faults.run import Plan, run

SHORT = Plan(
    specs=4,
    workers=2,
    major=dict.fromkeys(
        [
            "kill_worker",
            "freeze_worker",
            "stop_worker",
            "kill_trainer",
            "alter_checkpoint",
            "kill_object_store",
        ],
        1,
    ),
    at_once=2,
    minor_seconds=1,
    store_outage_seconds=4,
    settings={"lease_seconds": 3, "checkpoint_seconds": 0.2},
    least_resumed=1,
)


@pytest.mark.box2d
@pytest.mark.timeout(600)
def test_whatever_dies_or_is_damaged_every_job_ends_once_as_if_undisturbed(tmp_path):
    report = run(SHORT, seed=1, folder=tmp_path)
    assert report.problems == []
    assert report.started_over == 1
    assert report.overlapping
    assert report.recoveries
