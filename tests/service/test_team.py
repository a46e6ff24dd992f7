"""Named tokens, owners, their turns in the queue, and pinned jobs."""

import json
import random
from typing import get_args

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from reinforced.chores import reconciler
from reinforced.resources import Right, TokenRequest
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store import bundles, jobs, lifecycle, tables, tokens
from reinforced.store.objects import Objects
from reinforced_api.routes import RESOURCES
from reinforced_cli.main import main
from tests.bundles.samples import JOB, shop
from tests.service.samples import BRIEF, CHECKPOINT, claim

NEEDS = {
    "POST /v1/code": {"code"},
    **dict.fromkeys(["POST /v1/tokens", "GET /v1/tokens", "DELETE /v1/tokens/<name>"], frozenset({"admin"})),
    **dict.fromkeys(
        [
            *("PATCH /v1/jobs/<job_id>", "DELETE /v1/jobs/<job_id>", "POST /v1/jobs/<job_id>/cancel"),
            *("DELETE /v1/sweeps/<sweep_id>", "POST /v1/sweeps/<sweep_id>/cancel"),
        ],
        frozenset({"train", "admin"}),
    ),
}
SWEEP = {"base": BRIEF | {"tags": ["old"]}, "seeds": [1, 2]}


@pytest.fixture
def member(db):
    """The headers of a new token."""

    def make(name, *rights):
        made = tokens.create(db, TokenRequest(name=name, rights=list(rights or ["train"])))
        return {"Authorization": f"Bearer {made.token}"}

    return make


def submit(http, headers=None, path="/v1/jobs", body=BRIEF):
    return http.post(path, json=body, headers=headers).raise_for_status().json()


def test_each_route_refuses_each_token_that_lacks_its_right(http, member):
    rights = get_args(Right)
    holders = [({"read", "train"}, {})]  # the shared token
    holders += [({"read", right}, member(right, right)) for right in rights]
    holders += [
        ({*others}, member(f"no-{right}", *others))
        for right in rights[1:]
        for others in [{*rights} - {right}]
    ]
    routes = [f"{each.method} {each.rule}" for routes in RESOURCES for each in routes.endpoints]
    assert NEEDS.keys() < {*routes}
    for route in {*routes} - {"GET /healthz", "GET /readyz"}:
        method, path = route.split()
        needs = NEEDS.get(route, {"read" if method == "GET" else "train"})
        assert http.request(method, path, headers={"Authorization": "Bearer other"}).status_code == 401
        for has, headers in holders:
            assert (http.request(method, path, headers=headers).status_code == 403) == (not needs & has), (
                route,
                has,
            )


def test_naming_code_needs_the_right_to_send_it(http, db, member):
    sha256 = http.post("/v1/code", content=shop(), headers=member("coder", "code")).json()["sha256"]
    spec = resolve(BRIEF).model_copy(update={"env": "shop:Shop", "code": sha256})
    with db.write() as connection:
        [parent] = lifecycle.submit(connection, [{"spec": spec}], 9)
        connection.execute(tables.jobs.update().values(status="cancelled", checkpoint=CHECKPOINT))
    for request in (
        JOB | {"code": sha256, "seed": None},
        {"from_job": parent},
        {"from_job": parent, "env": "os:a"},
    ):
        for path, body in ("/v1/jobs", request), ("/v1/sweeps", {"base": request, "seeds": [1]}):
            assert {http.post(path + end, json=body).status_code for end in ("", "/dry-run")} == {403}
    varied = {"base": {"env": "shop:Shop"}, "grid": {"code": [sha256]}, "seeds": [1]}
    assert http.post("/v1/sweeps", json=varied).status_code == 403
    assert http.get("/v1/envs/inspection", params={"env": "shop:Shop", "code": sha256}).status_code == 403


def test_a_token_is_stored_hashed_and_revoked_at_once_and_its_name_keeps_its_jobs(http, db, member):
    admin, request = member("admin", "admin"), {"name": " CI ", "rights": ["Train"]}
    made = submit(http, admin, "/v1/tokens", request)
    headers = {"Authorization": f"Bearer {made['token']}"}
    assert http.get("/v1/me", headers=headers).json() == {"name": "ci", "rights": ["read", "train"]}
    seen = str(db.rows(sa.select(tables.tokens))) + http.get("/v1/tokens", headers=admin).text
    assert made["token"][-20:] not in seen
    for name in "ci", "default", "a/b", "":
        assert http.post("/v1/tokens", json=request | {"name": name}, headers=admin).status_code == 422
    job = submit(http, headers)
    assert http.delete("/v1/tokens/CI", headers=admin).status_code == 204
    assert http.get("/v1/me", headers=headers).status_code == 401
    assert http.delete(f"/v1/jobs/{job['id']}", headers=member("ci")).status_code == 204


@pytest.mark.parametrize(("kind", "body"), [("jobs", BRIEF), ("sweeps", SWEEP)])
def test_only_the_owner_or_an_admin_changes_work_and_keys_are_the_owners(http, member, kind, body):
    first, second, admin = member("first"), member("second"), member("admin", "admin")
    key = {"Idempotency-Key": "same"}
    ours, again, theirs = (submit(http, each | key, f"/v1/{kind}", body) for each in (first, first, second))
    assert ours["id"] == again["id"] != theirs["id"]
    assert [each["id"] for each in http.get(f"/v1/{kind}?owner=First").json()["items"]] == [ours["id"]]
    path, job = f"/v1/{kind}/{ours['id']}", http.get("/v1/jobs?owner=first").json()["items"][0]
    for headers in second, {}:
        assert http.post(f"{path}/cancel", headers=headers).status_code == 403
        assert http.delete(path, headers=headers).status_code == 403
        assert http.patch(f"/v1/jobs/{job['id']}", json={"pinned": True}, headers=headers).status_code == 403
    assert http.get(path).json()["status"] == "queued"
    assert http.post(f"{path}/cancel", headers=first).json()["status"] == "cancelled"
    assert http.delete(path, headers=admin).status_code == 204


def test_a_newcomers_job_or_sweep_goes_before_a_thousand_of_anothers(http, db, member):
    with db.write() as connection:
        lifecycle.submit(connection, [{"spec": resolve(BRIEF), "owner": "crowd"}] * 1000, 2000)
    running = claim(db)
    single, sweep = submit(http, member("single")), submit(http, member("sweeper"), "/v1/sweeps", SWEEP)
    assert single["queue_position"] == 1
    served = []
    for _ in range(6):
        lifecycle.finish(db, running, None, None, None)
        served.append(jobs.owner(db, (running := claim(db)).job_id))
    assert served == ["single", sweep["owner"], "crowd", "sweeper", "crowd", "crowd"]


def test_whoever_holds_fewer_workers_goes_first(db):
    def queue(owner):
        with db.write() as connection:
            lifecycle.submit(connection, [{"spec": resolve(BRIEF), "owner": owner}] * 5, 99)

    queue("early")
    assert [claim(db).number for _ in range(3)] == [1] * 3
    queue("late")
    assert [jobs.owner(db, claim(db).job_id) for _ in range(5)] == [*["late"] * 3, "early", "late"]


def test_one_worker_takes_jobs_in_the_order_of_their_places(http, db, member):
    generator, members = random.Random(1), [member(name) for name in "abc"]
    for _ in range(14):
        submit(
            http, generator.choice(members), *generator.choice([("/v1/jobs", BRIEF), ("/v1/sweeps", SWEEP)])
        )
    submit(http, members[0], body=BRIEF | {"device": "cuda"})
    lifecycle.finish(db, claim(db), None, None, None)
    waiting, *queued = http.get("/v1/jobs?status=queued").json()["items"]
    assert waiting["queue_position"] == 1
    assert [http.get(f"/v1/jobs/{job['id']}").json() for job in queued] == queued
    for place, job in enumerate(sorted(queued, key=lambda job: job["queue_position"]), 1):
        attempt = claim(db)
        assert (attempt.job_id, place) == (job["id"], job["queue_position"])
        lifecycle.finish(db, attempt, None, None, None)


def test_an_edit_changes_one_job_and_how_it_is_found(http):
    submit(http, None, "/v1/sweeps", SWEEP)
    job, sibling = http.get("/v1/jobs").json()["items"]

    def found(**filters):
        return [each["id"] for each in http.get("/v1/jobs", params=filters).json()["items"]]

    named = http.patch(f"/v1/jobs/{job['id']}", json={"name": "Straße"}).json()
    assert named["spec"] == job["spec"] | {"name": "Straße"}
    assert (found(search="STRASSE"), found(tag="old")) == ([job["id"]], [job["id"], sibling["id"]])
    tagged = http.patch(f"/v1/jobs/{job['id']}", json={"tags": ["new"]}).json()
    assert tagged["request"] == job["request"] | {"name": "Straße", "tags": ["new"]}
    assert (found(tag="new"), found(tag="old")) == ([job["id"]], [sibling["id"]])
    assert http.patch(f"/v1/jobs/{job['id']}", json={"tags": []}).json()["spec"]["tags"] == []
    assert http.patch(f"/v1/jobs/{job['id']}", json={"seed": 2}).status_code == 422


def test_a_pinned_job_outlasts_deletion_and_retention_and_keeps_its_sweep(http, db):
    sweep = f"/v1/sweeps/{submit(http, None, '/v1/sweeps', SWEEP)['id']}"
    pinned = [f"/v1/jobs/{job['id']}" for job in (http.get("/v1/jobs").json()["items"][0], submit(http))]
    submit(http)
    for path in pinned:
        assert http.patch(path, json={"pinned": True}).json()["pinned"]
    assert [http.delete(path).status_code for path in (*pinned, sweep)] == [409] * 3
    assert jobs.counts(db, finished=True) == {"queued": 4}
    with db.write() as connection:
        lifecycle.cancel(connection, sa.true())
    reconciler.delete_expired(db, -60)
    assert jobs.counts(db, finished=True) == {"cancelled": 3}
    for path in pinned:
        http.patch(path, json={"pinned": False})
    reconciler.delete_expired(db, -60)
    assert jobs.counts(db, finished=True) == {}


def test_a_bundle_waits_for_its_first_job_but_not_for_ever(http, db, member, tmp_path):
    coder, objects = member("coder", "code"), Objects(Settings(data_dir=tmp_path), db)
    [sha256] = {http.post("/v1/code", content=shop(), headers=coder).json()["sha256"] for _ in range(2)}

    def copies():
        bundles.free_unused(db)
        reconciler.collect_litter(db, objects)
        return len(list(tmp_path.glob("artifacts/*/code.zip"))), len(bundles.among(db, [sha256]))

    assert copies() == (1, 1)
    with db.write() as connection:
        connection.execute(
            tables.bundles.update().values(due_at=tables.bundles.c.due_at - bundles.UNUSED_SECONDS - 1)
        )
    assert copies() == (0, 0)


def command(line, code=0, **settings):
    variables = dict.fromkeys(["REINFORCED_URL", "REINFORCED_TOKEN", "REINFORCED_DATABASE_URL"])
    variables |= {f"REINFORCED_{name.upper()}": str(value) for name, value in settings.items()}
    result = CliRunner().invoke(main, line.split(), env=variables, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout.strip() if code == 0 else result.stderr


def test_an_operator_makes_the_first_token_against_the_database(http, db):
    there = {"database_url": db.engine.url.render_as_string(hide_password=False), "token": "token"}
    token = command("tokens create first --can admin,code", **there)
    assert http.get("/v1/tokens", headers={"Authorization": f"Bearer {token}"}).json()["items"] == json.loads(
        command("tokens list --json", **there)
    )
    assert "'read', 'train'" in command("tokens create second --can write", 2, **there)
    command("tokens revoke first", **there)
    assert "no token" in command("tokens revoke first", 2, **there)


def test_under_serve_the_data_folders_owner_is_an_admin_and_the_printed_token_is_not(idle):
    here = {"url": idle.url, "data_dir": idle.data_dir}
    assert "`admin`" in command("tokens list", 2, **here, token=command("token", **here))
    named = here | {"token": command("tokens create nightly --can train", **here)}
    theirs, ours = (command("train CartPole-v1 --tag a --detach", **each) for each in (named, here))
    listing = command("list --mine", **named)
    assert (theirs in listing, ours in listing, "nightly" in listing, "(place 1)" in listing) == (
        True,
        False,
        True,
        True,
    )
    edited = json.loads(command(f"edit {theirs} --name x --tag b --untag a --pin --json", **named))
    assert (edited["spec"]["name"], edited["spec"]["tags"], edited["pinned"]) == ("x", ["b"], True)
    assert "pinned" in command(f"delete {theirs}", 2, **here)
    command(f"edit {theirs} --unpin", **here)
    command(f"delete {theirs}", **here)
    assert idle.http.delete(f"/v1/jobs/{ours}").status_code == 204
