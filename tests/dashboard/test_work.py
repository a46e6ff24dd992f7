"""Submitting, following and comparing jobs and sweeps in the browser."""

import re
import uuid

from playwright.sync_api import expect

from reinforced import load_policy
from tests.cli.specs import TINY
from tests.dashboard.controls import button, field, link, submit, title, unfold
from tests.processes import eventually


def last_step_drawn(page):
    return int(page.locator(".columns .u-value").first.inner_text().replace(",", ""))


def test_a_job_from_the_form_grows_its_curve_and_leaves_a_policy(page, service):
    page.get_by_role("link", name="New job").first.click()
    field(page, "max_steps").fill("1e11")
    job_id = submit(page)
    try:
        expect(page.locator(".running")).to_contain_text("left")
        first = last_step_drawn(page)
        eventually(lambda: last_step_drawn(page) > first)
        button(page, "Cancel").click()
        expect(title(page)).to_contain_text("cancelled")
    finally:
        service.http.post(f"/v1/jobs/{job_id}/cancel")

    with page.expect_download() as download:
        button(page, "policy.onnx").click()
    assert download.value.suggested_filename == "policy.onnx"
    assert load_policy(download.value.path()).description["env"] == "CartPole-v1"
    replay = page.get_by_alt_text("The trained policy playing")
    eventually(lambda: replay.evaluate("image => image.naturalWidth"))


def test_delete_asks_first_and_leaves_nothing(page, service):
    job_id = service.submit(TINY | {"device": "cuda"})
    page.goto(f"/#/jobs/{job_id}")
    button(page, "Cancel").click()
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(title(page)).to_have_text("Jobs")
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator("main")).to_contain_text("Not found")


def test_a_job_is_found_by_its_name_or_its_id(page, service):
    word = uuid.uuid4().hex
    named, other = service.submit(TINY | {"name": f"my {word} run"}), service.submit(TINY)
    for text, job_id in {word.upper(): named, other[:-1]: other}.items():
        field(page, "Name or id").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_text([re.compile(job_id)])


def test_jobs_are_filtered_and_compared_by_keyboard_while_the_list_changes(page, service):
    tag = uuid.uuid4().hex
    field(page, "Tag").fill(tag)
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("No job matches")
    first = service.submit(TINY | {"tags": [tag], "seed": 1, "hyperparameters": {"gamma": 0.5}})
    field(page, f"Compare {first}").press("Space")
    second = service.submit(TINY | {"tags": [tag], "seed": 1})
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(field(page, f"Compare {first}")).to_be_focused()
    field(page, f"Compare {second}").press("Space")
    button(page, "Compare 2").press("Enter")
    expect(page.get_by_role("row", name="gamma")).to_contain_text("0.5")
    expect(page.get_by_role("row", name="seed")).to_have_count(0)
    expect(page.locator(".u-series")).to_have_count(1 + 2)


def test_a_long_list_and_a_long_history_come_in_small_pieces(page, service):
    request = {"base": TINY | {"device": "cuda"}, "seeds": list(range(55))}
    queued = service.http.post("/v1/sweeps", json=request).json()["id"]
    page.goto(f"/#/jobs?sweep={queued}")
    for step, seed in [("Older", 29), ("Older", 4), ("Newer", 29), ("Newer", 54)]:
        link(page, step).click()
        expect(page.locator("tbody tr").first).to_contain_text(f"seed {seed}")
    expect(page.locator("tbody tr")).to_have_count(25)
    service.http.delete(f"/v1/sweeps/{queued}").raise_for_status()

    job = service.run(TINY | {"hyperparameters": {"max_episode_steps": 1}})
    with page.expect_response("**/episodes?*") as answer:
        page.goto(f"/#/jobs/{job['id']}")
    assert len(answer.value.json()["items"]) <= 500 < job["progress"]["episodes"]
    assert last_step_drawn(page) == job["progress"]["steps"]


def test_a_sweep_from_the_form_is_ranked_and_drawn_with_bands(page, service):
    page.goto("/#/sweeps/new")
    unfold(page, "Hyperparameters")
    field(page, "optimizer").select_option("adam")
    field(page, "Setting").select_option("learning_rate")
    field(page, "Values").fill("1e-6, 0.01")
    field(page, "seeds").fill("3")
    field(page, "max_steps").fill("20000")
    sweep_id = submit(page, "Start the sweep")
    expect(title(page)).to_contain_text("succeeded")
    expect(page.locator(".scroll").first.locator("td:nth-child(2)")).to_have_text(["0.01", "0.000001"])
    expect(page.locator(".u-series:not(.edge)").nth(1)).to_contain_text("learning_rate=0.01")
    expect(page.locator(".u-series.edge")).to_have_count(4)
    expect(page.locator(".seeds a")).to_have_count(6)
    page.get_by_role("link", name="Best job").click()
    expect(page.locator(".heading")).to_contain_text(service.get(f"/v1/sweeps/{sweep_id}")["best_job_id"])
