"""What holds for the whole dashboard: signing in, safety, themes, small screens, outages."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.bundles.samples import write
from tests.cli.specs import TINY
from tests.dashboard.controls import button, field, link, title
from tests.processes import Service, eventually

MARKUP = '<img src=x onerror="alert(1)">, "&amp;"'


@pytest.fixture(scope="module")
def sweep(service):
    base = TINY | {"tags": [MARKUP], "name": MARKUP}
    request = {"base": base, "grid": {"name": [MARKUP, "plain"]}, "seeds": [1, 2]}
    sweep_id = service.http.post("/v1/sweeps", json=request).raise_for_status().json()["id"]
    return service.get(f"/v1/sweeps/{sweep_id}", wait=60)


def test_signing_in_takes_the_right_token_and_signing_out_forgets_it(visitor, service):
    visitor.goto("/#/workers")
    expect(field(visitor, "Token")).to_be_focused()
    visitor.keyboard.type("wrong\n")
    expect(visitor.locator("main")).to_contain_text("not this service's token")
    field(visitor, "Token").fill(f" {service.token} ")
    visitor.keyboard.press("Enter")
    expect(title(visitor)).to_have_text("Workers")
    button(visitor, "Sign out").click()
    expect(title(visitor)).to_have_text("Sign in")
    assert visitor.evaluate("localStorage.length") == 0


def test_signing_out_clears_other_tabs_and_the_pages_behind_back(page):
    other = page.context.new_page()
    other.goto("/#/workers")
    expect(title(other)).to_have_text("Workers")
    for name in ("API", "Sweeps"):
        link(page, name).click()
    button(page, "Sign out").click()
    expect(title(other)).to_have_text("Sign in")
    # A page that comes back whole fires no load event, which `go_back` and locators would wait for.
    with page.expect_event("framenavigated"):
        page.evaluate("history.go(-2)")
    eventually(lambda: page.evaluate("document.querySelector('h1')?.textContent") == "Sign in", seconds=10)


def test_the_sign_in_link_leaves_no_token_in_the_address_or_a_cookie(page, service):
    assert service.token not in page.url
    assert page.context.cookies() == []
    page.goto("/#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not work")
    page.goto("/#/sweeps")
    expect(title(page)).to_have_text("Sweeps")


def test_names_stay_text_and_every_page_fits_a_phone(page, sweep):
    ids = {group["settings"]["name"]: group["runs"][0]["job_id"] for group in sweep["groups"]}
    page.set_viewport_size({"width": 360, "height": 700})
    for address, text in {
        f"#/jobs?sweep={sweep['id']}": MARKUP,
        f"#/jobs/{ids[MARKUP]}": MARKUP,
        f"#/jobs/compare?job={ids[MARKUP]}&job={ids['plain']}": MARKUP,
        "#/sweeps": MARKUP,
        f"#/sweeps/{sweep['id']}": f"name={MARKUP}",
        "#/workers": "Longest wait",
        "#/jobs/new": "New job",
        "#/sweeps/new": "What to try",
        "docs": "API reference",
    }.items():
        page.goto("about:blank")
        page.goto(f"/{address}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    button(page, "Theme").click()
    page.reload()
    expect(title(page)).to_be_visible()
    assert background() == light


def test_an_empty_service_says_what_to_do_and_an_outage_is_sat_out(visitor, tmp_path):
    with Service(tmp_path, workers=0) as service:
        visitor.goto(f"{service.url}/#token={service.token}")
        expect(visitor.locator("main")).to_contain_text("No jobs yet")
        visitor.get_by_role("link", name="Workers").click()
        expect(visitor.locator("main")).to_contain_text("No worker is alive")
        service.kill()
        expect(visitor.get_by_role("alert")).to_contain_text("does not answer")
        service.start()
        job_id = service.submit(TINY)
        expect(visitor.locator("main")).to_contain_text(job_id)
        expect(visitor.get_by_role("alert", include_hidden=True)).to_be_empty()


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_cannot_act_through_a_signed_in_browser(page, service):
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    request = {
        "method": "POST",
        "mode": "no-cors",
        "credentials": "include",
        "body": '{"env": "CartPole-v1"}',
    }
    with page.expect_response("**/v1/jobs") as answer:
        page.evaluate(
            "([url, request]) => void fetch(url, request).catch(() => {})",
            [f"{service.url}/v1/jobs", request],
        )
    assert answer.value.status == 401
    assert "frame-ancestors 'none'" in service.http.get("/").headers["Content-Security-Policy"]


def test_the_reference_shows_every_route_without_a_token(visitor, service):
    paths = service.get("/openapi.json")["paths"]
    visitor.goto("/docs")
    expect(visitor.locator(".method")).to_have_count(sum(map(len, paths.values())))
    visitor.get_by_text("Submit a job.").click()
    visitor.get_by_role("link", name="Spec", exact=True).first.click()
    expect(visitor.locator("#schema-Spec").get_by_text("env_kwargs")).to_be_visible()


def test_the_reference_has_requests_that_run_as_copied(visitor, service):
    visitor.goto("/docs")
    expect(visitor.locator("main")).to_contain_text("export REINFORCED_TOKEN=$(reinforced token)")
    environment = {"PATH": os.environ["PATH"], "REINFORCED_TOKEN": service.token}
    for kind, key in {"jobs": "hyperparameters", "sweeps": "groups"}.items():
        command = visitor.locator("pre", has_text=f"/v1/{kind}/dry-run").text_content()
        answer = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
        assert key in json.loads(answer.stdout)


def test_the_reference_gives_each_routes_right_and_an_upload_that_runs(visitor, service, tmp_path):
    visitor.goto("/docs")
    for operation, text in {
        "send_code": "Needs the right code.",
        "get_code": "Needs the right read.",
        "edit_job": "Needs the right train or admin.",
    }.items():
        expect(visitor.locator(f"#{operation}")).to_contain_text(text)
    expect(visitor.locator("#edit_job pre")).to_contain_text("-X PATCH")
    expect(visitor.locator("#send_code")).to_contain_text("application/zip | multipart/form-data")
    write(tmp_path, {"shop.py": "", "prices.csv": "1"})
    command = ["sh", "-c", visitor.locator("#send_code pre").text_content()]
    environment = {"PATH": os.environ["PATH"], "REINFORCED_TOKEN": service.admin_token}
    answer = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, check=True)
    assert [file["path"] for file in json.loads(answer.stdout)["files"]] == ["prices.csv", "shop.py"]


def test_a_link_into_the_reference_opens_its_entry_which_claims_no_default(visitor):
    visitor.goto("/docs#schema-Hyperparameters")
    entry = visitor.locator("#schema-Hyperparameters")
    expect(entry.get_by_text("Defaults depend on the environment")).to_be_in_viewport()
    expect(entry.locator("small", has_text="default")).to_have_count(0)
    dead = "links => links.map(link => link.hash.slice(1)).filter(id => !document.getElementById(id))"
    assert visitor.locator("main a[href^='#']").evaluate_all(dead) == []
