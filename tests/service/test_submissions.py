"""What a submission would run, what it keeps, and how its job is found again, on both databases."""

from tests.service.samples import BRIEF, ended_job, queue_job


def post(http, path, body):
    return http.post(path, json=body).raise_for_status().json()


def listed(http, **query):
    return [job["id"] for job in http.get("/v1/jobs", params=query).raise_for_status().json()["items"]]


def test_a_job_keeps_just_what_was_asked_and_runs_what_its_dry_run_showed(http):
    request = {"env": "cartpole-v1", "hyperparameters": {"baseline": "none", "gamma": 0.99}, "tags": ["a"]}
    plan = post(http, "/v1/jobs/dry-run", request)
    assert (plan["env"], plan["seed"], listed(http)) == ("CartPole-v1", None, [])
    job = post(http, "/v1/jobs", request)
    assert job["request"] == request
    assert job["spec"] | {"seed": None} == plan
    assert post(http, "/v1/jobs/dry-run", job["spec"]) == job["spec"]


def test_a_dry_run_refuses_whatever_the_submission_does(http, db):
    unfinished, without_checkpoint = queue_job(db), queue_job(db)
    post(http, f"/v1/jobs/{without_checkpoint}/cancel", None)
    for request in (
        {},
        BRIEF | {"hyperparameters": {"gamma": 2}},
        {"from_job": "unknown"},
        {"from_job": unfinished},
        {"from_job": without_checkpoint},
    ):
        for path, body in ("/v1/jobs", request), ("/v1/sweeps", {"base": request, "seeds": [1]}):
            dry, real = (http.post(url, json=body) for url in (f"{path}/dry-run", path))
            assert (dry.status_code, dry.json()) == (422, real.json())


def test_a_job_that_trains_on_needs_no_env_and_is_listed_under_its_parent(http, db):
    parent, other = ended_job(db, env="Acrobot-v1"), ended_job(db)
    child = post(http, "/v1/jobs", {"from_job": parent})
    assert (child["request"], child["spec"]["env"]) == ({"from_job": parent}, "Acrobot-v1")
    assert (listed(http, from_job=parent), listed(http, from_job=other)) == ([child["id"]], [])


def test_a_search_takes_a_part_of_a_name_or_the_start_of_an_id_literally_and_in_any_case(http, db):
    street, percent, plain = (
        queue_job(db, name=name, tags=[name]) for name in ("Große Straße", "x 5%_/", "x 5yz")
    )
    assert listed(http, search=" STRASSE ") == listed(http, search=street[:10].upper()) == [street]
    assert listed(http, search=street[1:]) == []
    assert listed(http, search="%") == listed(http, search="_") == listed(http, search="/") == [percent]
    assert listed(http, search="X 5") == [plain, percent]
    assert listed(http, search="X 5", tag="x 5yz") == [plain]


def test_each_job_of_a_sweep_has_its_own_groups_tags(http):
    for lists in [["a", "b"], [], ["b"]], [["c"]]:
        sweep = post(http, "/v1/sweeps", {"base": BRIEF, "grid": {"tags": lists}, "seeds": [1, 2]})
        for group in sweep["groups"]:
            job = http.get(f"/v1/jobs/{group['runs'][1]['job_id']}").json()
            assert job["spec"]["tags"] == job["request"]["tags"] == group["settings"]["tags"]
    assert [len(listed(http, tag=tag)) for tag in "abc"] == [2, 4, 2]
    assert http.delete(f"/v1/sweeps/{sweep['id']}").status_code == 204
