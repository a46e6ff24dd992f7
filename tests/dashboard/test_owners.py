"""Owners, rights, pins and labels in the browser."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.cli.specs import TINY
from tests.dashboard.controls import button, field, link, sign_in, title

WAITING = TINY | {"device": "cuda"}


@pytest.fixture
def person(admin):
    def create(*rights):
        request = {"name": f"ada-{uuid.uuid4().hex[:8]}", "rights": rights}
        return admin.post("/v1/tokens", json=request).raise_for_status().json()

    return create


def test_work_shows_its_owner_who_alone_may_change_it(page, service, admin, person):
    ada = person("train")
    as_ada = {"Authorization": f"Bearer {ada['token']}"}
    ids = {}
    for kind, request in {"sweeps": {"base": WAITING, "seeds": [1]}, "jobs": WAITING}.items():
        ours, hers = (
            admin.post(f"/v1/{kind}", json=request, headers=who).json()["id"] for who in ({}, as_ada)
        )
        ids[kind] = ours, hers
        page.goto(f"/#/{kind}")
        expect(page.get_by_role("row", name=hers)).to_contain_text(f"by {ada['name']}")
        expect(page.get_by_role("row", name=ours)).not_to_contain_text("default")
        field(page, "Mine").check()
        expect(page.get_by_role("row", name=hers)).to_have_count(0)
        expect(page.get_by_role("row", name=ours)).to_be_visible()
        page.goto(f"/#/{kind}/{hers}")
        expect(page.locator("main")).to_contain_text(f"It belongs to {ada['name']}")
        expect(page.get_by_role("button", name=re.compile("Cancel|Edit|Pin"))).to_have_count(0)
    place = service.job(hers)["queue_position"]
    expect(page.locator(".notice")).to_contain_text(f"number {place} in the queue")

    for kind, token in {"jobs": ada["token"], "sweeps": service.admin_token}.items():
        sign_in(page, token).goto(f"/#/{kind}/{ids[kind][1]}")
        expect(page.locator(".caller")).to_have_text(ada["name"] if kind == "jobs" else "default")
        expect(button(page, "Cancel")).to_be_enabled()
        for each in ids[kind]:
            admin.delete(f"/v1/{kind}/{each}").raise_for_status()


def test_a_finished_job_is_renamed_tagged_and_pinned(page, service):
    job_id = service.submit(WAITING | {"name": "first", "tags": ["old"]})
    service.http.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
    page.goto(f"/#/jobs/{job_id}")
    button(page, "Edit").click()
    field(page, "name").fill("x" * 5000)
    button(page, "Save").click()
    expect(field(page, "name")).to_have_attribute("aria-invalid", "true")
    field(page, "name").fill("<b>second</b>")
    field(page, "tags").fill("new, best")
    page.keyboard.press("Enter")
    expect(title(page)).to_contain_text("<b>second</b>")
    assert service.job(job_id)["spec"]["tags"] == ["new", "best"]

    button(page, "Pin").click()
    expect(button(page, "Unpin")).to_be_focused()
    expect(button(page, "Delete")).to_be_disabled()
    link(page, "best").click()
    expect(page.get_by_role("row", name=job_id)).to_contain_text("pinned")
    page.go_back()
    button(page, "Unpin").click()
    expect(button(page, "Delete")).to_be_enabled()
    assert not service.job(job_id)["pinned"]


def test_a_token_that_only_reads_is_offered_nothing_else_and_asks_for_no_replay(visitor, service, person):
    job_id = service.run(TINY)["id"]
    methods = set()
    visitor.on("request", lambda request: methods.add(request.method))
    page = sign_in(visitor, person("read")["token"])
    expect(button(page, "New job")).to_be_disabled()
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".replay")).to_contain_text("cannot ask for a replay")
    expect(button(page, "Train on")).to_be_disabled()
    expect(button(page, "Delete")).to_have_count(0)
    page.goto("/#/sweeps/new")
    expect(page.locator("main")).to_contain_text("cannot start jobs")
    assert methods == {"GET"}


def test_a_refusal_keeps_the_user_signed_in_and_a_revoked_token_does_not(visitor, service, admin, person):
    ada, job_id = person("train"), service.submit(WAITING)
    page = sign_in(visitor, service.token)
    page.goto(f"/#/jobs/{job_id}")
    expect(button(page, "Pin")).to_be_visible()
    other = sign_in(page.context.new_page(), ada["token"])
    button(page, "Pin").click()
    expect(page.get_by_role("alert")).to_contain_text("belongs to default")
    expect(button(page, "Sign out")).to_be_visible()
    admin.delete(f"/v1/jobs/{job_id}").raise_for_status()
    admin.delete(f"/v1/tokens/{ada['name']}").raise_for_status()
    expect(title(other)).to_have_text("Sign in")
