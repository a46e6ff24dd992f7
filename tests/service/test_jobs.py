"""Jobs from POST to policy, on the embedded service."""

import csv
import hashlib
import io

import gymnasium
import numpy as np
import onnxruntime
import pytest
from PIL import Image

from tests.processes import eventually
from tests.service.samples import BRIEF, ENDLESS, next_checkpoint


@pytest.fixture(scope="module")
def job(service):
    return service.run({"env": "CartPole-v1", "seed": 1})


def objects_of(service, job_id):
    return sorted(
        path.name.split(".", 2)[-1] for path in (service.data_dir / "artifacts").glob(f"{job_id}/*")
    )


def test_a_default_job_yields_a_policy_that_balances_the_pole(service, job):
    assert (job["status"], job["attempts"], job["error"]) == ("succeeded", 1, None)
    session = onnxruntime.InferenceSession(service.download(job["id"], "artifacts/policy.onnx"))
    steps = 0
    with gymnasium.make("CartPole-v1") as env:
        for seed in range(100):
            (observation, _), over = env.reset(seed=seed), False
            while not over:
                [[action]] = session.run(["action"], {"observation": observation[None]})
                observation, _, terminated, truncated, _ = env.step(action)
                steps, over = steps + 1, terminated or truncated
    assert steps / 100 >= 475


def test_artifacts_match_their_listing(service, job):
    listed = service.get(f"/v1/jobs/{job['id']}/artifacts")["items"]
    assert {"policy.onnx", "policy.json", "policy.safetensors"} <= {artifact["name"] for artifact in listed}
    for artifact in listed:
        data = service.download(job["id"], f"artifacts/{artifact['name']}")
        assert artifact == {
            "name": artifact["name"],
            "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
        }


def test_the_pages_the_csv_and_the_curve_tell_the_same_history(service, job):
    path, paged, cursor = f"/v1/jobs/{job['id']}/episodes", [], "0"
    while cursor:
        page = service.get(path, limit=300, cursor=cursor)
        paged, cursor = paged + page["items"], page["next_cursor"]
    assert [row["episode"] for row in paged] == list(range(1, job["progress"]["episodes"] + 1))
    rows = csv.DictReader(io.StringIO(service.download(job["id"], "episodes.csv").decode()))
    assert [{name: float(cell) for name, cell in row.items()} | {"metrics": {}} for row in rows] == paged
    [point] = service.get(path, points=1)["items"]
    assert point["return"] == pytest.approx(np.mean([row["return"] for row in paged]))
    last = service.get(f"/v1/jobs/{job['id']}/updates")["items"][-1]
    assert (last["update"], last["step"]) == (job["progress"]["updates"], job["progress"]["steps"])
    assert service.get(path, cursor=10**9)["items"] == []


def test_posting_a_resolved_spec_repeats_the_run(service):
    first = service.run({"env": "Pendulum-v1", "stop": {"max_steps": 20_000}})
    assert service.fingerprint(service.run(first["spec"])["id"]) == service.fingerprint(first["id"])


def test_a_job_trains_on_from_another_even_if_that_is_deleted_meanwhile(service):
    parent = service.run({"env": "CartPole-v1", "seed": 2})
    blocker = service.submit(ENDLESS)
    child = service.submit(BRIEF | {"from_job": parent["id"], "evaluation": {"episodes": 20}})
    service.http.delete(f"/v1/jobs/{parent['id']}").raise_for_status()
    eventually(lambda: objects_of(service, parent["id"]) == ["checkpoint", "policy.safetensors"])
    service.http.delete(f"/v1/jobs/{blocker}").raise_for_status()
    assert service.wait(child)["result"]["evaluation"]["greedy"]["mean"] > 400


def test_a_cancelled_job_keeps_its_history_its_policy_and_one_checkpoint(service):
    job_id = service.submit(ENDLESS)
    next_checkpoint(service, job_id)
    next_checkpoint(service, job_id)
    assert service.get("/v1/workers")["items"][0]["job_id"] == job_id
    service.http.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
    job = service.wait(job_id)
    assert (job["status"], job["result"]) == ("cancelled", None)
    assert service.download(job_id, "episodes.csv").count(b"\n") == job["progress"]["episodes"] + 1
    kept = ["checkpoint", "policy.json", "policy.onnx", "policy.safetensors"]
    eventually(lambda: objects_of(service, job_id) == kept)
    assert service.download(job_id, "artifacts/policy.onnx")


def test_deleting_a_running_job_frees_its_worker_and_its_objects(service):
    job_id = service.submit(ENDLESS)
    next_checkpoint(service, job_id)
    assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert service.http.get(f"/v1/jobs/{job_id}").status_code == 404
    assert service.run(BRIEF)["status"] == "succeeded"
    eventually(lambda: objects_of(service, job_id) == [])


def test_a_run_that_diverges_fails_and_keeps_a_policy(service):
    settings = {"optimizer": "sgd", "learning_rate": 1e6, "value_learning_rate": 1e6, "activation": "relu"}
    job = service.run({"env": "Pendulum-v1", "seed": 0, "hyperparameters": settings})
    assert (job["status"], job["error"]["code"]) == ("failed", "diverged")
    assert service.download(job["id"], "artifacts/policy.onnx")


def test_a_gpu_job_waits_for_a_gpu_and_holds_up_nothing(service):
    if "cuda" in service.get("/v1/workers")["items"][0]["devices"]:
        pytest.skip("this worker has a GPU")
    job_id = service.submit(BRIEF | {"device": "cuda"})
    assert service.run(BRIEF)["status"] == "succeeded"
    assert "GPU" in service.job(job_id)["waiting_for"]
    service.http.delete(f"/v1/jobs/{job_id}")


def test_a_replay_is_a_small_animation(service, job):
    assert service.http.post(f"/v1/jobs/{job['id']}/replay").status_code == 202
    eventually(lambda: service.job(job["id"])["replay"] not in ("queued", "running"), seconds=200)
    with Image.open(io.BytesIO(service.download(job["id"], "artifacts/replay.gif"))) as animation:
        assert 50 < animation.n_frames <= 150
        assert max(animation.size) <= 360
    assert service.http.post(f"/v1/jobs/{job['id']}/replay").json()["replay"] == "succeeded"


def test_logs_are_json_with_the_job_id(service, job):
    events = {event["event"] for event in service.events() if event.get("job_id") == job["id"]}
    assert {"job submitted", "job started", "job succeeded"} <= events
    assert not any(service.token in str(event) for event in service.events())
