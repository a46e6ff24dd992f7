"""What each release stored opens whole. An archive is a data folder as that release left it, for good."""

import hashlib
import shutil
from pathlib import Path

import pytest

from reinforced import load_policy
from tests.processes import Service
from tests.service.samples import BRIEF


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

        policy = load_policy(service.download(finished["id"], "artifacts/policy.onnx"))
        example = policy.description["example"]
        assert [policy.act(example["input"]["observation"][0])] == example["output"]["action"]
        assert service.run(BRIEF | {"from_job": finished["id"]})["status"] == "succeeded"
