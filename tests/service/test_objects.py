"""Objects, their damage and their removal, on both databases and both stores."""

import hashlib
import json
import os
import tracemalloc

import pytest
import sqlalchemy as sa

from reinforced.chores import reconciler
from reinforced.resources import SweepRequest
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store import Lost, Unavailable, Unusable, bucket, jobs, lifecycle, litter, sweeps, tables
from reinforced.store.objects import Objects
from tests.processes import free_port
from tests.servers import SeaweedFS
from tests.service.links import answering, slow_link
from tests.service.samples import claim, queue_job, result_of, save_of

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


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


@on_sqlite
def test_objects_come_back_whole(objects):
    data = os.urandom(6_000_000)  # many pieces
    stored = objects.put_all("job/1.", {"big": data})["big"]
    assert (stored.size, stored.sha256) == (len(data), hashlib.sha256(data).hexdigest())
    assert objects.get(stored) == b"".join(objects.stream(stored)) == data
    assert (objects.keys("job"), objects.keys("jo")) == ({stored.key}, set())
    objects.delete([stored.key, "job/never"])
    with pytest.raises(Lost, match="missing"):
        objects.stream(stored)


@pytest.mark.parametrize("size", [100, 1_000_000])
@on_sqlite
def test_an_object_that_was_emptied_cut_altered_or_lengthened_gives_no_byte(objects, size):
    data = os.urandom(size)
    stored = objects.put_all("job/", {"file": data})["file"]
    for damaged in b"", data[:-1], data[:-10] + bytes(10), data + b"more":
        objects.put_all("job/", {"file": damaged})
        for read in objects.get, objects.stream:
            with pytest.raises(Lost, match="SHA-256"):
                read(stored)


@on_sqlite
def test_a_stream_holds_little_and_never_completes_if_its_object_changes_under_it(db, tmp_path):
    objects = Objects(Settings(data_dir=tmp_path), db)
    stored = objects.put_all("job/", {"file": os.urandom(20_000_000)})["file"]
    tracemalloc.start()
    pieces = objects.stream(stored)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000
    objects.put_all("job/", {"file": bytes(stored.size)})
    sizes = []
    with pytest.raises(Lost):
        sizes.extend(map(len, pieces))
    assert 0 < sum(sizes) < stored.size


@pytest.fixture
def s3(db, seaweedfs, monkeypatch):
    """Opens a store with some of its settings changed."""

    def open_store(url=f"s3://{seaweedfs.BUCKET}/changed", **changes):
        for name, value in (seaweedfs.aws | changes).items():
            monkeypatch.setenv(name, value)
        return Objects(Settings(artifacts_url=url), db)

    return open_store


@on_sqlite
def test_a_wrong_bucket_key_or_region_is_unusable_and_loses_no_object(s3):
    stored = s3().put_all("job/", {"file": b"safe"})["file"]
    s3().check()
    # SeaweedFS has no regions. Amazon answers a request to the wrong one with a 301 that leads nowhere.
    with answering(301) as other_region:
        for objects, cause in [
            (s3("s3://misspelt"), "NoSuchBucket"),
            (s3(AWS_SECRET_ACCESS_KEY="wrong"), "SignatureDoesNotMatch"),
            (s3(AWS_ENDPOINT_URL=other_region), "region"),
        ]:
            with pytest.raises(Unusable, match=cause):
                objects.check()
            with pytest.raises(Unavailable):
                objects.get(stored)


@on_sqlite
def test_a_key_that_can_only_read_is_unusable_and_a_check_leaves_only_the_marker(db, tmp_path, monkeypatch):
    server, rights = SeaweedFS(), {"reinforced": ["Admin"], "reader": ["Read", "List"]}
    identities = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": server.secret}], "actions": actions}
        for name, actions in rights.items()
    ]
    (tmp_path / "s3.json").write_text(json.dumps({"identities": identities}))
    server.command.append(f"-s3.config={tmp_path / 's3.json'}")
    settings = Settings(artifacts_url=server.create_prefix())
    for name, value in server.aws.items():
        monkeypatch.setenv(name, value)
    with server:
        Objects(settings, db).check()
        [left] = server.store(settings.artifacts_url).list().collect()
        assert left["path"].startswith("marker/")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
        reader = Objects(settings, db)
        reader.marker.require()
        with pytest.raises(Unusable, match="AccessDenied"):
            reader.check()


@on_sqlite
def test_a_store_that_is_down_is_neither_unusable_nor_has_it_lost_an_object(s3):
    stored = s3().put_all("job/", {"file": b"safe"})["file"]
    with answering(404) as proxy_with_no_route, answering(503) as busy:
        for endpoint in proxy_with_no_route, busy, f"http://127.0.0.1:{free_port()}":
            objects = s3(AWS_ENDPOINT_URL=endpoint)
            with pytest.raises(Unavailable):
                objects.check()
            with pytest.raises(Unavailable):
                objects.get(stored)


@on_sqlite
def test_a_folder_that_is_gone_as_a_whole_is_down(db, tmp_path):
    objects = Objects(Settings(data_dir=tmp_path), db)
    stored = objects.put_all("job/", {"file": b"safe"})["file"]
    (tmp_path / "artifacts").rename(tmp_path / "unmounted")
    with pytest.raises(Unavailable):
        objects.get(stored)


@on_sqlite
def test_an_upload_on_a_slow_link_may_outlast_the_patience_for_an_answer(s3, seaweedfs, monkeypatch):
    monkeypatch.setattr(bucket, "_PATIENCE_SECONDS", 0.5)
    data = os.urandom(4_500_000)
    with slow_link(seaweedfs.port, bytes_per_second=3_000_000) as endpoint:
        stored = s3(AWS_ENDPOINT_URL=endpoint).put_all("job/", {"slow": data})["slow"]
    assert s3().get(stored) == data


@on_sqlite
def test_the_half_of_an_upload_that_a_killed_worker_left_goes_with_its_job(db, tmp_path):
    objects = Objects(Settings(data_dir=tmp_path), db)
    job_id = finished_job(db, objects)
    (tmp_path / "artifacts" / job_id / "1.1.policy.onnx#1").write_bytes(b"as 0.1.0 staged it")
    delete(db, job_id)
    collect(db, objects)
    assert [path.name for path in (tmp_path / "artifacts").iterdir()] == ["marker"]


@on_sqlite
def test_a_failed_upload_leaves_none_of_its_siblings_in_flight(db, tmp_path):
    objects = Objects(Settings(data_dir=tmp_path), db)
    (tmp_path / "artifacts/job/blocked").mkdir(parents=True)
    with pytest.raises(Unavailable):
        objects.put_all("job/", {"blocked": b"", "slow": bytes(50_000_000)})
    assert (tmp_path / "artifacts/job/slow").stat().st_size == 50_000_000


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
        litter.note(connection, [job_id])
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
