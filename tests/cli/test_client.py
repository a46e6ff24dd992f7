import hashlib
import json
import threading
import uuid
from pathlib import Path

import numpy as np
import pytest

from reinforced import Client
from reinforced.client import Corrupted, Refused, SpecError, Unreachable
from reinforced.spec import Spec
from reinforced.spec.resolve import resolve
from tests.cli.relay import losing_one_answer
from tests.cli.specs import TINY
from tests.processes import Service, free_port


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_what_a_spec_leaves_out_gets_the_environments_tuned_default(client):
    job = client.wait(client.submit(Spec(env="CartPole-v1", seed=3)).id)
    assert job.spec == resolve({"env": "CartPole-v1", "seed": 3})
    assert job.spec.stop.target_return is not None


def test_a_history_is_read_whole_across_pages_or_averaged_down(client):
    job = client.submit(TINY | {"hyperparameters": {"max_episode_steps": 2}})
    progress = client.wait(job.id).progress
    assert [row.episode for row in client.episodes(job.id)] == list(range(1, 2049))
    assert len(list(client.episodes(job.id, points=10))) <= 10
    assert [row.update for row in client.updates(job.id)] == list(range(1, progress.updates + 1))
    assert len(client.download_episodes(job.id, ".").read_text().splitlines()) == 1 + 2048


def test_the_client_describes_the_service(client):
    client.check_health()
    client.check_health(ready=False)
    assert next(env for env in client.envs() if env.id == "CartPole-v1").available
    assert {preset.name for preset in client.presets()} == {"classic", "trajectory", "textbook"}
    assert len(client.workers().items) == 1
    assert "reinforced_queue_depth" in client.metrics()


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"env": "LunarLander-v2"}, "env"),
        (TINY | {"stop": {"max_seconds": float("nan")}}, "stop.max_seconds"),
    ],
)
def test_a_fault_is_a_spec_error_whichever_side_finds_it(client, spec, field):
    with pytest.raises(SpecError) as raised:
        client.submit(spec)
    assert [fault.field for fault in raised.value.faults] == [field]


@pytest.mark.parametrize("job_id", ["", "..", "../envs", "x?wait=1"])
def test_an_id_cannot_name_another_route(client, job_id):
    with pytest.raises((SpecError, Refused)) as raised:
        client.job(job_id)
    assert "not an id" in str(raised.value) or raised.value.status == 404


def test_a_timeout_leaves_the_job_going(client, endless):
    with pytest.raises(TimeoutError, match=endless.id):
        client.wait(endless.id, timeout=0.1)
    assert client.job(endless.id).status in ("queued", "running")


def test_a_submission_whose_answer_is_lost_makes_one_job(service):
    tag = uuid.uuid4().hex
    with losing_one_answer(service.url, to=b"POST /v1/jobs") as (url, lost), Client(url) as client:
        job = client.submit(TINY | {"tags": [tag]})
        assert lost.is_set()
        assert [found.id for found in client.jobs(tag=tag)] == [job.id]


def test_a_deletion_whose_answer_is_lost_still_succeeds(service, trained):
    with losing_one_answer(service.url, to=b"DELETE") as (url, lost), Client(url) as client:
        client.delete(trained.id)
        assert lost.is_set()
        with pytest.raises(Refused, match="no job"):
            client.delete(trained.id)


def test_a_download_that_is_cut_off_is_tried_again(service, trained):
    with losing_one_answer(service.url, to=b"policy.onnx") as (url, lost), Client(url) as client:
        client.download(trained.id, "out")
        recorded = {artifact.name: artifact.sha256 for artifact in client.artifacts(trained.id)}
    assert lost.is_set()
    assert {name: hashlib.sha256(data).hexdigest() for name, data in contents("out").items()} == recorded


def test_one_damaged_file_means_that_nothing_is_saved(client, service, trained):
    [stored] = [path for path in service.data_dir.rglob("*policy.safetensors") if trained.id in str(path)]
    stored.write_bytes(stored.read_bytes()[::-1])
    with pytest.raises(Corrupted, match=r"policy\.safetensors"):
        client.download(trained.id, "out")
    assert contents("out") == {}


def test_a_download_that_differs_from_its_listing_is_not_saved(client, trained, monkeypatch):
    *sound, last = client.artifacts(trained.id)
    monkeypatch.setattr(client, "artifacts", lambda _: [*sound, last.model_copy(update={"sha256": "0" * 64})])
    with pytest.raises(Corrupted, match="has SHA-256"):
        client.download(trained.id, "out")
    assert contents("out") == {}


def test_a_download_replaces_another_jobs_files_only_when_told_to(client, trained):
    other = client.wait(client.submit(TINY).id)
    client.download(trained.id, "out")
    first = contents("out")
    client.download(trained.id, "out")
    with pytest.raises(FileExistsError):
        client.download(other.id, "out")
    assert contents("out") == first
    client.download(other.id, "out", overwrite=True)
    assert contents("out")["policy.onnx"] != first["policy.onnx"]


def test_the_client_sits_out_a_restart(tmp_path):
    with Service(tmp_path, workers=0) as service, Client(service.url, service.token) as client:
        job = client.submit(TINY)
        service.kill()
        restart = threading.Timer(2, service.start)  # longer than a service that never answered is given
        restart.start()
        try:
            assert client.job(job.id).status == "queued"
        finally:
            restart.join()


def test_an_address_where_nothing_listens_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, retry_seconds=0) as client, pytest.raises(Unreachable, match=url):
        client.envs()


def test_the_data_folders_token_is_not_meant_for_another_machine():
    # Nothing is sent: the headers are fixed when the client is made.
    with Client("https://elsewhere.invalid") as remote, Client() as local:
        assert "Authorization" not in remote._connection._http.headers
        assert "Authorization" in local._connection._http.headers


def test_a_local_service_is_not_reached_through_a_proxy(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    with Client(retry_seconds=0) as client:
        assert client.presets()


def test_a_sweep_may_be_written_with_numpy(client):
    grid = {"hyperparameters.learning_rate": np.logspace(-3, -2, 2)}
    sweep = client.wait_sweep(client.submit_sweep({"base": TINY, "grid": grid, "seeds": np.arange(2)}).id)
    assert sweep.counts["succeeded"] == 4
    assert {group.settings["hyperparameters.learning_rate"] for group in sweep.groups} == {0.001, 0.01}


def test_fields_that_a_newer_service_adds_are_ignored(client, trained, monkeypatch):
    newer = trained.model_dump(mode="json") | {"colour": 1}
    newer["spec"]["hyperparameters"]["colour"] = 1
    monkeypatch.setattr(client._connection, "call", lambda *_, **__: json.dumps(newer))
    assert client.job(trained.id) == trained


def test_each_update_records_its_kl_and_the_critics_explained_variance(client, trained):
    updates = list(client.updates(trained.id))
    assert all(update.kl > 0 and update.explained_variance <= 1 for update in updates)
    assert len(updates) == trained.progress.updates
