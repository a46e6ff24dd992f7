"""An environment that misbehaves fails its own job only."""

import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store.database import Database
from reinforced.store.tables import jobs
from reinforced_worker.messages import Assignment
from reinforced_worker.parent import WarmParent
from reinforced_worker.trainer_process import TrainerProcess
from reinforced_worker.workspace import Workspace
from tests.processes import Service, eventually
from tests.service.samples import BRIEF, ENDLESS, next_checkpoint, unruly_job


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("hang", "timeout", "did not answer for 4 seconds"),
        ("crash", "crashed", "Segmentation fault"),
        ("exit", "crashed", "exit code 3"),
        ("eat", "out_of_memory", "limit of 1,500 MB"),
        ("breed", "out_of_memory", "limit of 1,500 MB"),
    ],
)
def test_the_job_fails_with_its_cause_and_the_next_one_runs(unruly, fault, code, words):
    job = unruly.run(unruly_job(fault=fault, after=60))
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", code, 1)
    assert words in job["error"]["message"]
    assert unruly.run(BRIEF)["status"] == "succeeded"


def test_memory_that_a_jobs_processes_share_counts_once(unruly):
    spec = unruly_job(fault="share", after=60) | {"stop": {"max_steps": 80}, "evaluation": {"episodes": 1}}
    assert unruly.run(spec)["error"] is None


def test_a_job_that_spoils_its_process_fails_alone(unruly):
    job = unruly.run(unruly_job(fault="spoil") | {"stop": {"max_steps": 20}})
    assert (job["error"]["code"], "CUDA error" in job["error"]["message"]) == ("internal", True)
    assert unruly.run(unruly_job() | BRIEF | {"env": "Unruly-v0"})["error"] is None


def test_the_kept_trainer_is_not_trusted_after_a_fault_of_ours():
    with closing(WarmParent(stopping := threading.Event())) as parent:
        trainer = TrainerProcess(Settings(cores=1), parent, Workspace())
        trainer.warm_up(stopping)
        assert trainer.fit
        trainer.start(Assignment(resolve(BRIEF), checkpoint=b"damaged"))
        assert (trainer.receive(60).error.code, trainer.fit) == ("internal", False)
        trainer.kill()


def test_an_exception_gives_its_traceback_and_keeps_the_history_so_far(unruly):
    job = unruly.run(unruly_job(fault="throw", after=70))
    assert job["error"]["code"] == "env_error"
    assert "the reactor is on fire" in job["error"]["message"]
    assert "unruly_envs.py" in job["error"]["traceback"]
    assert len(unruly.get(f"/v1/jobs/{job['id']}/episodes")["items"]) == job["progress"]["episodes"] == 6


def test_a_cancel_reaches_inside_an_endless_episode(unruly):
    settings = {"episodes_per_update": 1, "max_episode_steps": 10**7}
    job_id = unruly.submit(unruly_job(settings, pause=0.01, fault="count", after=60))
    eventually(lambda: "step 80" in [line["text"] for line in unruly.get(f"/v1/jobs/{job_id}/logs")["items"]])
    unruly.http.post(f"/v1/jobs/{job_id}/cancel")
    assert unruly.wait(job_id)["status"] == "cancelled"
    assert unruly.download(job_id, "artifacts/policy.onnx")


@pytest.mark.parametrize(
    ("fault", "sentence"),
    [
        ("none", "Unruly-v0 cannot draw itself: it has no rgb_array render mode"),
        ("undrawable", "Unruly-v0 failed while it was being drawn; the worker's log has the cause"),
    ],
)
def test_a_failure_to_render_is_put_plainly_and_does_not_fail_the_job(unruly, fault, sentence):
    job_id = unruly.run(unruly_job(fault=fault) | BRIEF | {"env": "Unruly-v0"})["id"]
    unruly.http.post(f"/v1/jobs/{job_id}/replay").raise_for_status()
    eventually(lambda: unruly.job(job_id)["replay"] == "failed", seconds=200)
    job = unruly.job(job_id)
    assert (job["status"], job["replay_error"]) == ("succeeded", sentence)
    assert fault == "none" or "no sprites beside" in unruly.log()


def test_a_cancel_ends_a_hung_job_with_the_policy_of_its_last_checkpoint(unruly):
    job_id = unruly.submit(unruly_job(fault="hang", after=150, pause=0.005))
    next_checkpoint(unruly, job_id)
    eventually(lambda: unruly.get(f"/v1/jobs/{job_id}", wait=0.5)["progress"]["steps"] >= 100)
    unruly.http.post(f"/v1/jobs/{job_id}/cancel")
    job = unruly.wait(job_id)
    assert job["status"] == "cancelled"
    assert len(unruly.get(f"/v1/jobs/{job_id}/episodes")["items"]) == job["progress"]["episodes"]
    assert unruly.download(job_id, "artifacts/policy.onnx")


def test_a_job_past_the_run_time_limit_fails_and_keeps_its_policy(tmp_path):
    with Service(tmp_path, max_job_seconds=1) as service:
        job = service.run(ENDLESS)
        assert (job["error"]["code"], job["progress"]["steps"] > 0) == ("timeout", True)
        assert service.download(job["id"], "artifacts/policy.onnx")


def test_a_crash_in_evaluation_is_not_forgiven_by_saving_the_same_checkpoint_again(unruly):
    db = Database(Settings(data_dir=unruly.data_dir))
    job_id = unruly.submit(
        unruly_job(pause=0.03) | {"stop": {"max_steps": 20}, "evaluation": {"episodes": 10**5}}
    )
    eventually(lambda: unruly.get(f"/v1/jobs/{job_id}/updates")["items"])
    unruly.trainer().kill()
    eventually(lambda: unruly.job(job_id)["attempts"] == 2)
    assert unruly.get(f"/v1/jobs/{job_id}", wait=2)["status"] == "running"
    assert db.value(sa.select(jobs.c.lost_leases).where(jobs.c.id == job_id)) == 1
    unruly.http.delete(f"/v1/jobs/{job_id}")
    db.engine.dispose()
