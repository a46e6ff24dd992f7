"""The embedded service on a small disk of its own, which fills up."""

import shutil
import subprocess
from contextlib import suppress

import pytest
import sqlalchemy as sa

from reinforced.resources import SweepRequest
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store import lifecycle, sweeps, tables
from reinforced.store.database import Database
from reinforced_migrations import upgrade
from tests.processes import ROOT, Reinforced, Service, eventually
from tests.service.samples import (
    BRIEF,
    ENDLESS,
    LONG_TAGS,
    claim,
    next_checkpoint,
    queue_job,
    result_of,
    save_of,
)

MB = 2**20


@pytest.fixture
def disk(tmp_path):
    """The data folder, holding what 0.1.0 stored."""
    folder = tmp_path / "data"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("only root on Linux can mount a small disk")
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", folder, filter="data")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "something-else").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(MB))


def add_long_history(disk):
    """The id of a finished job whose history takes 60 MB."""
    db = Database(Settings(data_dir=disk))
    upgrade(db)
    queue_job(db)
    attempt = claim(db)
    lifecycle.finish(db, attempt, save_of(3_000_000), result_of(), None)
    db.engine.dispose()
    return attempt.job_id


def test_a_full_disk_is_named_and_deleting_a_job_ends_it(disk, tmp_path):
    large = add_long_history(disk)
    with Service(tmp_path, cores=1, checkpoint_seconds=0.2) as service:
        running, queued = service.submit(ENDLESS), service.submit(BRIEF)
        next_checkpoint(service, running)
        service.freeze()  # or it might give up its reserve in time for that to be filled too
        fill(disk)
        service.thaw()
        eventually(lambda: "on a full disk" in (service.job(running)["waiting_for"] or ""), seconds=20)
        refused = service.http.post("/v1/jobs", json=BRIEF)
        assert (refused.status_code, "on a full disk; delete" in refused.json()["detail"]) == (503, True)
        assert service.http.post(f"/v1/jobs/{queued}/cancel").json()["status"] == "cancelled"
        service.http.post(f"/v1/jobs/{running}/cancel").raise_for_status()
        assert service.wait(running)["status"] == "cancelled"

        assert service.stop() == 0
        service.start()
        before = (disk / "reinforced.db").stat().st_size
        service.http.delete(f"/v1/jobs/{large}").raise_for_status()
        eventually(lambda: (disk / "reinforced.db").stat().st_size < before - 50 * MB, seconds=30)
        assert service.run(BRIEF)["status"] == "succeeded"


def test_the_largest_sweep_can_be_deleted_from_a_full_disk(disk):
    db = Database(Settings(data_dir=disk))
    upgrade(db)
    wide = BRIEF | {"name": LONG_TAGS[0], "tags": LONG_TAGS}  # so that its rows outweigh the reserve
    request = SweepRequest(base=wide, seeds=list(range(100)))
    sweep_id = sweeps.create(db, request, [({}, resolve(request.base))] * 50, {}, 10_000)
    db.keep_reserve()
    db.engine.dispose()  # which removes the log, whose room could be used again
    fill(disk)
    assert sweeps.delete(db, tables.sweeps.c.id == sweep_id)
    assert not db.rows(sa.select(tables.jobs.c.id).where(tables.jobs.c.sweep_id == sweep_id))
    db.engine.dispose()


def test_only_an_upgrade_rebuilds_the_file(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", tmp_path, filter="data")
    db, can_shrink = Database(Settings(data_dir=tmp_path)), sa.text("SELECT * FROM pragma_auto_vacuum")
    db.shrink()
    assert not db.value(can_shrink)
    upgrade(db)
    assert db.value(can_shrink)
    db.engine.dispose()


def test_with_no_room_at_all_serve_stops_and_says_why(disk, tmp_path):
    fill(disk)
    with Reinforced(["serve", "--port", 0], tmp_path, token="token") as serve:
        assert serve.popen.wait(60) == 1
        assert "the database is on a full disk" in serve.log()
        assert "Traceback" not in serve.log()
