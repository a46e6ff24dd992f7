"""The API and workers on PostgreSQL, Redis and S3, while each of them fails."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from tests.processes import Api, Worker, eventually, free_port, migrate
from tests.service.samples import BRIEF, ENDLESS, LONG, next_checkpoint

TOKEN = "the-secret-token"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgresql, redis, seaweedfs):
    options = {
        "folder": tmp_path_factory.mktemp("production"),
        "environment": seaweedfs.aws,
        "database_url": postgresql.create_database(),
        "broker_url": redis.url,
        "artifacts_url": seaweedfs.create_prefix(),
        "token": TOKEN,
        "lease_seconds": 4,
        "checkpoint_seconds": 0.1,
    }
    migrate(**options)
    with ExitStack() as running:
        api, worker = (running.enter_context(part(**options)) for part in (Api, Worker))
        yield SimpleNamespace(api=api, worker=worker, options=options)
        logs = "".join(path.read_text() for path in options["folder"].glob("*.log"))
    for secret in TOKEN, postgresql.secret, redis.secret, seaweedfs.secret:
        assert secret not in logs


@pytest.fixture(scope="module")
def undisturbed(stack):
    return stack.api.fingerprint(stack.api.run(LONG)["id"])


@contextmanager
def down(server, how):
    begin, end = {
        "frozen": (server.freeze, server.thaw),
        "killed": (server.kill, server.start),
        "stopped": (server.stop, server.start),
    }[how]
    begin()
    try:
        yield
    finally:
        end()


def start_long_job(api):
    job_id = api.submit(LONG)
    next_checkpoint(api, job_id)
    return job_id


def has_logged(process, event, job_id):
    return any(line["event"].startswith(event) and line.get("job_id") == job_id for line in process.events())


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_without_the_database_the_api_answers_503_and_a_running_job_is_kept(
    stack, undisturbed, postgresql, how
):
    api = stack.api
    job_id = start_long_job(api)
    with down(postgresql, how):
        assert api.http.get(f"/v1/jobs/{job_id}", timeout=10).status_code == 503
        assert api.http.post("/v1/jobs", json=BRIEF, timeout=10).status_code == 503
        assert api.http.get("/readyz", timeout=10).status_code == 503
        assert api.http.get("/healthz").status_code == 200
    assert api.wait(job_id)["attempts"] == 1
    assert api.fingerprint(job_id) == undisturbed


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_without_redis_jobs_are_still_accepted_and_run(stack, redis, how):
    with down(redis, how):
        assert stack.api.run(BRIEF)["status"] == "succeeded"
    with redis.client() as client:
        client.config_resetstat()
        assert stack.api.run(BRIEF)["status"] == "succeeded"
        # The ring went out, and the worker is listening again.
        assert client.info("commandstats")["cmdstat_lpush"]["calls"] >= 1
        eventually(lambda: client.llen("cpu") == 0)


def test_a_job_outlasts_the_object_store(stack, undisturbed, seaweedfs):
    done = stack.api.run(BRIEF)["id"]
    job_id = start_long_job(stack.api)
    with down(seaweedfs, "killed"):
        eventually(lambda: has_logged(stack.worker, "waiting out an outage", job_id))
        eventually(lambda: "the artifact store" in (stack.api.job(job_id)["waiting_for"] or ""))
        assert stack.api.http.get(f"/v1/jobs/{done}/artifacts/policy.onnx").status_code == 503
    assert stack.api.wait(job_id)["attempts"] == 1
    assert stack.api.fingerprint(job_id) == undisturbed


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("s3://misspelt", "cannot keep artifacts in s3://misspelt: NoSuchBucket"),
        ("s3://reinforced/elsewhere", "s3://reinforced/elsewhere lacks marker/"),
        ("", "artifacts lacks marker/"),
    ],
)
def test_a_worker_with_the_wrong_object_store_refuses_to_start(stack, url, reason):
    with ExitStack() as running:
        worker = running.push(Worker(**stack.options | {"artifacts_url": url})).start(wait=False)
        assert worker.popen.wait(30) == 1
    assert reason in worker.log().partition("Error: ")[2]


def test_a_worker_whose_object_store_is_down_waits_for_it_and_can_be_stopped(stack, seaweedfs):
    nowhere = seaweedfs.aws | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    with ExitStack() as running:
        worker = running.push(Worker(**stack.options | {"environment": nowhere})).start(wait=False)
        eventually(lambda: "waiting out an outage" in worker.log(), seconds=30)
        assert worker.stop() == 0


def test_a_worker_thawed_after_its_lease_spoils_nothing_and_sigterm_hands_a_job_back(stack, undisturbed):
    api = stack.api
    job_id = start_long_job(api)
    with ExitStack() as running:
        with down(stack.worker, "frozen"):
            second = running.enter_context(Worker(**stack.options))
            eventually(lambda: api.job(job_id)["attempts"] == 2)
        eventually(lambda: has_logged(stack.worker, "job withdrawn", job_id))
        assert second.stop() == 0
        assert has_logged(second, "job handed back", job_id)
    assert api.wait(job_id)["attempts"] == 3
    assert api.fingerprint(job_id) == undisturbed
    assert [worker["id"] for worker in api.get("/v1/workers")["items"]] == [stack.worker.id]


def test_a_trainer_killed_from_outside_is_replaced_and_its_job_goes_on(stack, undisturbed):
    job_id = start_long_job(stack.api)
    trainer = stack.worker.trainer()
    trainer.kill()
    assert stack.api.wait(job_id)["attempts"] == 2
    assert stack.api.fingerprint(job_id) == undisturbed


def test_a_cancel_frees_the_worker_even_while_the_object_store_is_frozen(stack, seaweedfs):
    job_id = stack.api.submit(ENDLESS)
    next_checkpoint(stack.api, job_id)
    with down(seaweedfs, "frozen"):
        eventually(lambda: "the artifact store" in (stack.api.job(job_id)["waiting_for"] or ""))
        stack.api.http.post(f"/v1/jobs/{job_id}/cancel")
        assert stack.api.wait(job_id)["status"] == "cancelled"
        eventually(lambda: has_logged(stack.worker, "job withdrawn", job_id), seconds=5)
    assert stack.api.download(job_id, "artifacts/policy.onnx")
