"""Objects and their removal, on both databases and both stores."""

import hashlib
import os

import pytest
import sqlalchemy as sa

from reinforced.chores import reconciler
from reinforced.resources import SweepRequest
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store import Unavailable, jobs, lifecycle, sweeps, tables
from reinforced.store.objects import Objects
from tests.service.samples import claim, queue_job, result_of, save_of


def finished_job(db, objects):
    """A job that also has the objects of an attempt that died."""
    job_id = queue_job(db)
    objects.put_all(f"{job_id}/dead.", {"checkpoint": b"old"})
    stored = objects.put_all(f"{job_id}/last.", {"checkpoint": b"state", "policy.onnx": b"policy"})
    saved = save_of(checkpoint=stored["checkpoint"], artifacts=[stored["policy.onnx"]])
    lifecycle.finish(db, claim(db), saved, result_of(), None)
    return job_id


def delete(db, job_id):
    with db.write() as connection:
        lifecycle.delete(connection, tables.jobs.c.id == job_id)


def collect(db, objects):
    with db.write() as connection:
        connection.execute(tables.litter.update().values(due_at=0))
    reconciler.collect_litter(db, objects)


def count(db, table):
    return db.value(sa.select(sa.func.count()).select_from(table))


def test_objects_come_back_whole(objects):
    data = os.urandom(6_000_000)  # enough for a multipart upload
    stored = objects.put_all("job/1.", {"big": data})["big"]
    assert (stored.size, stored.sha256) == (len(data), hashlib.sha256(data).hexdigest())
    assert objects.get(stored.key) == data
    assert (objects.keys("job"), objects.keys("jo")) == ({stored.key}, set())
    objects.delete([stored.key, "job/never"])
    with pytest.raises(FileNotFoundError):
        objects.stream(stored.key)


def test_a_failed_upload_leaves_none_of_its_siblings_in_flight(tmp_path):
    objects = Objects(Settings(data_dir=tmp_path))
    (tmp_path / "artifacts/job/blocked").mkdir(parents=True)
    with pytest.raises(Unavailable):
        objects.put_all("job/", {"blocked": b"", "slow": bytes(50_000_000)})
    assert objects.keys("job") == {"job/slow"}


def test_only_what_a_finished_job_points_to_is_kept_and_deleting_frees_the_rest(db, objects):
    job_id = finished_job(db, objects)
    collect(db, objects)
    assert objects.keys(job_id) == {f"{job_id}/last.checkpoint", f"{job_id}/last.policy.onnx"}
    delete(db, job_id)
    collect(db, objects)
    assert objects.keys(job_id) == set()
    assert count(db, tables.chunks) == count(db, tables.litter) == 0


def test_the_uploads_of_a_running_job_are_left_alone(db, objects):
    job_id = queue_job(db)
    claim(db)
    objects.put_all(f"{job_id}/1.1.", {"checkpoint": b"not committed yet"})
    with db.write() as connection:
        lifecycle.note_litter(connection, [job_id])
    collect(db, objects)
    assert len(objects.keys(job_id)) == 1


def test_a_deleted_jobs_checkpoint_stays_until_the_job_that_continues_it_ends(db, objects):
    parent = finished_job(db, objects)
    queue_job(db, from_job=parent)
    delete(db, parent)
    collect(db, objects)
    attempt = claim(db)
    assert objects.keys(parent) == {attempt.inheritance.checkpoint.key}
    lifecycle.finish(db, attempt, None, result_of(), None)
    collect(db, objects)
    assert objects.keys(parent) == set()


def test_retention_takes_old_finished_jobs_and_only_whole_sweeps(db):
    single = queue_job(db)
    request = SweepRequest(base={"env": "CartPole-v1"}, seeds=[1, 2])
    sweep_id = sweeps.create(db, request, [({}, resolve(request.base))], {}, 100)
    for _ in range(2):
        lifecycle.finish(db, claim(db), None, result_of(), None)
    reconciler.delete_expired(db, retention_seconds=3600)
    assert count(db, tables.jobs) == 3
    reconciler.delete_expired(db, retention_seconds=-1)
    assert jobs.get(db, single) is None
    assert len(sweeps.get(db, sweep_id).runs) == 2
    lifecycle.finish(db, claim(db), None, result_of(), None)
    reconciler.delete_expired(db, retention_seconds=-1)
    assert count(db, tables.jobs) == count(db, tables.sweeps) == 0
