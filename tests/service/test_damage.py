"""What becomes of jobs, downloads and replays when their objects are damaged or missing."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from reinforced.settings import Settings
from reinforced.store import jobs, lifecycle, tables
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced.store.tables import StoredObject
from reinforced_worker import recovery
from reinforced_worker.context import Context
from tests.processes import ROOT, eventually
from tests.service.samples import BRIEF, claim, next_checkpoint, queue_job, save_of, unruly_job

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))


def cut(path):
    path.write_bytes(path.read_bytes()[:-50])


def empty(path):
    path.write_bytes(b"")


def harm(service, job_id, name, how):
    paths = list((service.data_dir / "artifacts" / job_id).glob(f"*.{name}"))
    assert paths
    for path in paths:
        how(path)


@contextmanager
def paused(service, job_id):
    """Take a job from its worker, and keep it in the queue by asking for a device that nobody has."""
    db = Database(Settings(data_dir=service.data_dir))
    update = tables.jobs.update().where(tables.jobs.c.id == job_id)
    assert db.rows(
        update.where(lifecycle.RUNNING).values(status="queued", device="").returning(tables.jobs.c.id)
    )
    eventually(lambda: any("withdrawn" in e["event"] and e["job_id"] == job_id for e in service.events()))
    yield
    db.rows(update.values(device="cpu").returning(tables.jobs.c.id))
    db.engine.dispose()


def test_a_job_whose_checkpoint_was_emptied_starts_again_from_its_parent_as_if_undisturbed(unruly):
    spec = unruly_job(pause=0.004) | {"seed": 1, "evaluation": {"episodes": 1}}
    parent = unruly.run(spec | {"stop": {"max_steps": 40}})["id"]
    spec |= {"from_job": parent, "stop": {"max_steps": 600}}
    job_id, undisturbed = unruly.submit(spec), unruly.submit(spec)
    next_checkpoint(unruly, job_id)
    with paused(unruly, job_id):
        harm(unruly, job_id, "checkpoint", empty)
    assert (unruly.wait(job_id)["attempts"], unruly.wait(undisturbed)["attempts"]) == (2, 1)
    assert unruly.fingerprint(job_id) == unruly.fingerprint(undisturbed)


@pytest.mark.parametrize("how", [empty, zero_the_end, Path.unlink])
@pytest.mark.parametrize("name", ["checkpoint", "policy.safetensors"])
def test_a_job_whose_parent_has_lost_an_object_fails_and_says_so(unruly, name, how):
    parent = unruly.run(BRIEF)["id"]
    harm(unruly, parent, name, how)
    error = unruly.run(BRIEF | {"from_job": parent})["error"]
    assert f"from_job {parent} is missing or damaged" in error["message"]


@pytest.mark.parametrize("how", [zero_the_end, cut, Path.unlink])
def test_a_harmed_policy_is_gone_for_downloads_and_replays(unruly, how):
    job_id = unruly.run(BRIEF)["id"]
    harm(unruly, job_id, "policy.onnx", how)
    assert unruly.http.get(f"/v1/jobs/{job_id}/artifacts/policy.onnx", timeout=10).status_code == 410
    unruly.http.post(f"/v1/jobs/{job_id}/replay").raise_for_status()
    assert eventually(lambda: unruly.job(job_id)["replay_error"]) == (
        "policy.onnx is missing or damaged in the artifact store; run the job's spec again"
    )


def test_a_lost_replay_is_made_again_on_request_and_a_sound_one_is_not(unruly):
    job_id = unruly.run(BRIEF)["id"]

    def ask():
        status = unruly.http.post(f"/v1/jobs/{job_id}/replay").json()["replay"]
        eventually(lambda: unruly.job(job_id)["replay"] == "succeeded", seconds=200)
        return status

    ask()
    animation = unruly.download(job_id, "artifacts/replay.gif")
    assert ask() == "succeeded"
    harm(unruly, job_id, "replay.gif", cut)
    assert "POST" in unruly.http.get(f"/v1/jobs/{job_id}/artifacts/replay.gif", timeout=10).json()["detail"]
    ask()
    assert unruly.download(job_id, "artifacts/replay.gif") == animation
    names = [artifact["name"] for artifact in unruly.get(f"/v1/jobs/{job_id}/artifacts")["items"]]
    assert names.count("replay.gif") == 1


@pytest.fixture
def context(db, tmp_path):
    settings = Settings(data_dir=tmp_path)
    return Context("worker", settings, db, Objects(settings, db), stopping=None)


def next_attempt(context, checkpoint, artifacts=()):
    first = claim(context.db)
    lifecycle.save(context.db, first, save_of(checkpoint=checkpoint, artifacts=artifacts))
    lifecycle.hand_back(context.db, first)
    return claim(context.db)


@on_sqlite
@pytest.mark.parametrize("how", [None, empty, cut, Path.unlink])
def test_a_checkpoint_without_a_digest_is_used_only_if_it_parses(context, tmp_path, how):
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", tmp_path / "released", filter="data")
    data = min((tmp_path / "released").rglob("*.checkpoint")).read_bytes()
    job_id = queue_job(context.db)
    key = context.objects.put_all(f"{job_id}/", {"checkpoint": data})["checkpoint"].key
    attempt = next_attempt(context, StoredObject(key=key))
    if how:
        how(tmp_path / "artifacts" / key)
    found = recovery.assignment(context, attempt).checkpoint, jobs.get(context.db, job_id).progress.episodes
    assert found == ((None, 0) if how else (data, 3))


@on_sqlite
@pytest.mark.parametrize("how", [None, empty, Path.unlink])
def test_a_job_that_ends_before_its_next_save_publishes_an_earlier_policy_only_if_whole(
    context, tmp_path, how
):
    job_id = queue_job(context.db)
    stored = context.objects.put_all(f"{job_id}/", {"checkpoint": b"state", "policy.onnx": b"policy"})
    attempt = next_attempt(context, stored["checkpoint"], [stored["policy.onnx"]])
    if how:
        how(tmp_path / "artifacts" / stored["policy.onnx"].key)
    assert recovery.assignment(context, attempt).checkpoint == b"state"
    lifecycle.finish(context.db, attempt, None, None, None)
    assert jobs.artifacts(context.db, job_id) == ([] if how else [stored["policy.onnx"]])


@on_sqlite
def test_a_parent_that_lost_its_policy_before_it_ended_hands_down_its_checkpoint_alone(context, tmp_path):
    parent = queue_job(context.db)
    stored = context.objects.put_all(f"{parent}/", {"checkpoint": b"state", "policy.safetensors": b"policy"})
    attempt = next_attempt(context, stored["checkpoint"], [stored["policy.safetensors"]])
    empty(tmp_path / "artifacts" / stored["policy.safetensors"].key)
    recovery.assignment(context, attempt)
    lifecycle.finish(context.db, attempt, None, None, None)
    queue_job(context.db, from_job=parent)
    child = recovery.assignment(context, claim(context.db))
    assert (child.parent_checkpoint, child.parent_policy) == (b"state", None)
