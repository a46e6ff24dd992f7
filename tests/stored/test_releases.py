"""What each release stored opens whole. An archive is a data folder as that release left it, for good."""

import hashlib
import math
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from reinforced import load_policy
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer
from tests.processes import Service
from tests.service.samples import BRIEF


def assert_scores_what_it_did(service, job):
    """From its checkpoint, and from its published weights, on the episodes that it was evaluated on."""
    (checkpoint,) = (service.data_dir / "artifacts" / job["id"]).glob("*.checkpoint")
    run = Trainer(complete(job["spec"]))
    run.restore(checkpoint.read_bytes())
    scores = run.finish().evaluation.model_dump()
    for mode, name in product(["greedy", "sampled"], ["mean", "std", "episodes"]):
        assert scores[mode][name] == pytest.approx(job["result"]["evaluation"][mode][name], rel=1e-3)
    published = safetensors.numpy.load(service.download(job["id"], "artifacts/policy.safetensors"))
    np.testing.assert_equal(safetensors.numpy.load(run.artifacts()["policy.safetensors"]), published)

    model, batch = load_policy(service.download(job["id"], "artifacts/policy.onnx")), run.play(run.kept)
    inputs = {"observation": batch.observations.numpy()}
    today = load_policy(run.artifacts()["policy.onnx"]).session.run(None, inputs)
    np.testing.assert_equal(model.session.run(None, inputs), today)


@pytest.mark.box2d
@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda path: path.name
)
def test_jobs_histories_policies_and_checkpoints_still_open(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path / "data", filter="data")
    with Service(tmp_path, cores=1) as service:
        unfinished, of_sweep, finished = (service.wait(job["id"]) for job in service.get("/v1/jobs")["items"])
        assert (unfinished["attempts"], finished["attempts"]) == (2, 1)
        assert service.get(f"/v1/sweeps/{of_sweep['sweep_id']}")["best_job_id"] == of_sweep["id"]
        assert service.get("/v1/jobs", tag="kept")["items"] == [finished]
        for job in unfinished, of_sweep, finished:
            assert job["status"] == "succeeded"
            assert service.download(job["id"], "episodes.csv").count(b"\n") == job["progress"]["episodes"] + 1
            assert len(service.fingerprint(job["id"])["updates"]) == job["progress"]["updates"]
            for artifact in service.get(f"/v1/jobs/{job['id']}/artifacts")["items"]:
                content = service.download(job["id"], f"artifacts/{artifact['name']}")
                assert hashlib.sha256(content).hexdigest() == artifact["sha256"]

        if archive.name >= "0.3":
            [point] = service.get(f"/v1/jobs/{of_sweep['id']}/episodes", points=1)["items"]
            assert point["metrics"] == {"reward_survive": 0}
            assert service.get(f"/v1/jobs/{finished['id']}/logs")["items"][-1]["text"].startswith("succeeded")

        assert finished["spec"]["hyperparameters"]["max_kl"] is None
        first, *_, last = service.fingerprint(unfinished["id"])["updates"]
        assert 0 < first["entropy"] < math.log(4)
        assert (first["update"], first["step"], last["kl"] >= 0) == (1, 400, True)
        for job in of_sweep, finished:
            assert_scores_what_it_did(service, job)

        policy = load_policy(service.download(finished["id"], "artifacts/policy.onnx"))
        example = policy.description["example"]
        assert [policy.act(example["input"]["observation"][0])] == example["output"]["action"]
        assert service.run(BRIEF | {"from_job": finished["id"]})["status"] == "succeeded"
