"""What the API accepts and refuses, with no worker behind it."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from reinforced.settings import Settings
from reinforced.store import lifecycle, workers
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_api.downloads import MAX_DOWNLOADS
from tests.processes import Service, eventually
from tests.service.samples import BRIEF, CPU_WORKER, claim, save_of


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


def spec_with(text):
    return b'{"env": "CartPole-v1", %s}' % text


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"env": "CartPole-v1"', 400, "line 1 column 22"),
        (b'{"env": "\xff"}', 400, "not valid JSON"),
        (spec_with(rb'"name": "\ud800"'), 400, "not valid JSON"),
        (spec_with(b'"seed": 1, "seed": 2'), 400, "'seed' appears twice"),
        (b"[" * 17 + b"]" * 17, 400, "16 levels"),
        (b"[" * 100_000, 400, "16 levels"),
        (b" " * (2**20 + 1), 413, "1,048,576 bytes"),
        (b"[]", 422, "should be an object"),
        (spec_with(b'"hyperparameters": {"learning_rte": 1}'), 422, "hyperparameters.learning_rate?"),
        (spec_with(b'"hyperparameters": {"gamma": NaN}'), 422, "hyperparameters.gamma"),
        (spec_with(b'"hyperparameters": {"baseline": "none", "gae_lambda": 1}'), 422, "needs a critic"),
        (spec_with(b'"from_job": "0123456789abcdef"'), 422, "no job has this id"),
        (b'{"env": "LunarLander-v2"}', 422, "LunarLander-v3"),
        (b'{"env": "os:Env"}', 422, "would import code"),
        (b'{"env": "Hopper-v5", "env_kwargs": {"xml_file": "a/b.xml"}}', 422, "paths are not allowed"),
    ],
    ids=lambda value: value[:40].decode("latin-1") if isinstance(value, bytes) else "",
)
def test_a_bad_body_names_its_fault_and_leaves_no_job(idle, body, status, words):
    before = idle.get("/v1/jobs")
    assert words in problem(idle.http.post("/v1/jobs", content=body), status)["detail"]
    assert idle.get("/v1/jobs") == before


def test_a_huge_body_and_a_chunked_one_get_their_answer_too(idle):
    problem(idle.http.post("/v1/jobs", content=bytes(30_000_000)), 413)
    problem(idle.http.post("/v1/jobs", content=iter([b" " * 2**19] * 3)), 413)


def test_a_form_content_type_and_a_bom_are_accepted(idle):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = idle.http.post("/v1/jobs", content=b'\xef\xbb\xbf{"env": "cartpole-v1"}\r\n', headers=headers)
    assert response.status_code == 202
    job = idle.get(response.headers["Location"])
    assert (job["status"], job["spec"]["env"]) == ("queued", "CartPole-v1")
    assert job["waiting_for"] == "a worker: none is running"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("?stauts=queued", "did you mean status?"),
        ("?status=done", "'succeeded'"),
        ("?cursor=abc", "cursor"),
        ("?limit=0", "limit"),
        ("?tag=a&tag=b", "more than once"),
        ("?tag=%00", "tag"),
        ("/any?wait=nan", "finite"),
    ],
)
def test_a_bad_query_names_its_fault(idle, query, words):
    assert words in problem(idle.http.get(f"/v1/jobs{query}"), 422)["detail"]


def test_unknown_routes_methods_and_ids_are_problems_too(idle):
    problem(idle.http.get("/v1/nothing"), 404)
    assert "'nothing'" in problem(idle.http.get("/v1/jobs/nothing"), 404)["detail"]
    response = idle.http.put("/v1/jobs")
    problem(response, 405)
    assert "POST" in response.headers["Allow"]


def test_no_route_but_the_probes_answers_without_the_token(idle):
    job_id = idle.submit(BRIEF)
    paths = idle.get("/openapi.json")["paths"]
    open_paths = set()
    with httpx.Client(base_url=idle.url, trust_env=False) as stranger:
        for path, operations in paths.items():
            for method in operations:
                for header in "", "Bearer wrong", f"Basic {idle.token}", "Bearer é".encode():
                    url = re.sub(r"{\w+}", job_id, path)
                    if stranger.request(method, url, headers={"Authorization": header}).status_code != 401:
                        open_paths.add(path)
    assert open_paths == {"/healthz", "/readyz"}


def test_an_idempotency_key_lasts_as_long_as_its_job(idle):
    def post(body):
        return idle.http.post("/v1/jobs", content=body, headers={"Idempotency-Key": "once"})

    first = post('{"env": "CartPole-v1", "name": "a"}').json()
    assert post('{"name":"a","env":"CartPole-v1"}').json() == first
    assert problem(post('{"env": "CartPole-v1"}'), 422)["errors"][0]["field"] == "Idempotency-Key"
    assert idle.http.delete(f"/v1/jobs/{first['id']}").status_code == 204
    assert post('{"env": "CartPole-v1"}').json()["id"] != first["id"]


def test_a_queued_job_has_no_policy_and_cannot_be_continued(idle):
    job_id = idle.submit(BRIEF)
    assert idle.get(f"/v1/jobs/{job_id}", wait=0.1)["status"] == "queued"
    assert "still queued" in problem(idle.http.get(f"/v1/jobs/{job_id}/artifacts/policy.onnx"), 404)["detail"]
    problem(idle.http.post(f"/v1/jobs/{job_id}/replay"), 409)
    child = BRIEF | {"from_job": job_id}
    assert "still queued" in problem(idle.http.post("/v1/jobs", json=child), 422)["detail"]
    assert idle.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    assert "no checkpoint" in problem(idle.http.post("/v1/jobs", json=child), 422)["detail"]


def test_the_catalogue_needs_no_worker(idle):
    envs = {env["id"]: env for env in idle.get("/v1/envs")["items"]}
    assert (envs["CartPole-v1"]["observation_size"], envs["CartPole-v1"]["available"]) == (4, False)
    presets = {preset["name"]: preset for preset in idle.get("/v1/presets")["items"]}
    assert presets["classic"]["hyperparameters"]["hidden_sizes"] == [24, 36]


def test_the_operators_limits_are_refused_at_once_and_the_queue_is_measured(tmp_path):
    with Service(tmp_path, workers=0, max_queued_jobs=2, max_job_seconds=100) as service:
        slow = service.http.post("/v1/jobs", json=BRIEF | {"stop": {"max_seconds": 101}})
        assert "limit of 100 seconds" in problem(slow, 422)["detail"]
        service.submit(BRIEF)
        service.submit(BRIEF | {"device": "cuda"})
        response = service.http.post("/v1/jobs", json=BRIEF)
        assert "limit of 2" in problem(response, 429)["detail"]
        assert response.headers["Retry-After"]
        assert service.get("/v1/workers")["queued"] == 2
        metrics = service.http.get("/metrics").text
        assert 'reinforced_queue_depth{device="cuda"} 1.0' in metrics
        assert float(re.search(r'queue_age_seconds{device="cpu"} (.*)', metrics)[1]) > 0


def open_request(service, path):
    """A request whose answer nobody reads."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", httpx.URL(service.url).port))
    headers = f"Host: localhost\r\nAuthorization: Bearer {service.token}\r\nConnection: close"
    connection.sendall(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    return connection


def test_hundreds_of_waiting_polls_leave_room_for_the_request_that_ends_them(idle):
    job_id = idle.submit(BRIEF)

    def answer(connection):
        with connection.makefile("rb") as reader:
            return json.loads(reader.read().partition(b"\r\n\r\n")[2])["status"]

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        polls = [stack.enter_context(open_request(idle, f"/v1/jobs/{job_id}?wait=60")) for _ in range(300)]
        idle.http.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
        assert set(pool.map(answer, polls)) == {"cancelled"}


def test_stalled_downloads_leave_room_for_other_requests(tmp_path):
    with Service(tmp_path, workers=0) as service:
        job_id = service.submit(BRIEF)
        settings = Settings(data_dir=service.data_dir)
        db = Database(settings)
        stored = Objects(settings, db).put_all(
            f"{job_id}/", {"policy.onnx": bytes(20_000_000), "policy.json": b"{}"}
        )
        lifecycle.finish(db, claim(db), save_of(artifacts=stored.values()), None, None)
        db.engine.dispose()
        path = f"/v1/jobs/{job_id}/artifacts/policy.onnx"
        with ExitStack() as stack:
            for _ in range(MAX_DOWNLOADS):
                assert stack.enter_context(open_request(service, path)).recv(12) == b"HTTP/1.1 200"
            problem(service.http.get(path), 503)
            assert service.download(job_id, "artifacts/policy.json") == b"{}"
            assert service.job(job_id)["status"] == "cancelled"
        eventually(lambda: len(service.http.get(path).content) == 20_000_000)


def test_an_environment_that_no_worker_has_recorded_is_refused_with_its_extra(tmp_path):
    with Service(tmp_path, workers=0) as service:
        service.submit({"env": "Hopper-v5"})
        db = Database(Settings(data_dir=service.data_dir))
        workers.register(db, "worker", CPU_WORKER, 60)
        workers.retire(db, "worker")
        db.engine.dispose()
        assert (
            "reinforced[mujoco]"
            in problem(service.http.post("/v1/jobs", json={"env": "Hopper-v5"}), 422)["detail"]
        )
        service.submit(BRIEF)
