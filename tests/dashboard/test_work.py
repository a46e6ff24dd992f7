"""Submitting, following and comparing jobs and sweeps in the browser."""

import re
import uuid

from playwright.sync_api import expect

from reinforced import load_policy
from reinforced.spec import Hyperparameters, Spec
from reinforced.spec.resolve import resolve
from tests.cli.specs import TINY
from tests.dashboard.controls import button, field, submit, title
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


def test_the_form_offers_the_whole_schema_and_sends_only_what_was_typed(page, service):
    page.goto("/#/jobs/new")
    field(page, "env").select_option("FrozenLake-v1")
    field(page, "preset").select_option("classic")
    for section in ("Hyperparameters", "Arguments"):
        page.get_by_role("heading", name=section).click()
    assert page.locator("[name^='hyperparameters.']").count() == len(Hyperparameters.model_fields)
    expect(field(page, "hidden_sizes")).to_have_attribute("placeholder", "24, 36")
    typed = {"seed": "5", "tags": "a, b", "hidden_sizes": "[]", "is_slippery": "False", "max_steps": "1_000"}
    for name, text in typed.items():
        page.get_by_role("textbox", name=name, exact=True).fill(text)
    assert Spec(**service.job(submit(page))["spec"]) == resolve(
        {
            "env": "FrozenLake-v1",
            "env_kwargs": {"is_slippery": False},
            "preset": "classic",
            "seed": 5,
            "tags": ["a", "b"],
            "hyperparameters": {"hidden_sizes": []},
            "stop": {"max_steps": 1000},
        }
    )


def test_a_fault_appears_beside_its_field(page):
    page.goto("/#/jobs/new")
    fold = page.get_by_role("heading", name="Hyperparameters")
    fold.click()
    field(page, "gamma").fill("0,9")
    fold.click()
    button(page, "Train").click()
    expect(field(page, "gamma")).to_be_focused()
    expect(field(page, "gamma")).to_have_accessible_description(re.compile("valid number"))


def test_run_again_repeats_the_spec_and_delete_asks_first(page, service):
    spec = TINY | {"preset": "classic", "tags": ["a, b"], "env_kwargs": {"sutton_barto_reward": True}}
    original = service.run(spec)
    page.goto(f"/#/jobs/{original['id']}")
    page.get_by_role("link", name="Run again").click()
    again = submit(page)
    assert again != original["id"]
    assert service.job(again)["spec"] == original["spec"]

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(title(page)).to_have_text("Jobs")
    page.goto(f"/#/jobs/{again}")
    expect(page.locator("main")).to_contain_text("Not found")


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
    request = {"base": TINY | {"device": "cuda"}, "seeds": list(range(30))}
    queued = service.http.post("/v1/sweeps", json=request).json()["id"]
    page.goto(f"/#/jobs?sweep={queued}")
    expect(page.locator("tbody tr")).to_have_count(25)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_have_count(5)
    service.http.delete(f"/v1/sweeps/{queued}").raise_for_status()

    job = service.run(TINY | {"hyperparameters": {"max_episode_steps": 1}})
    with page.expect_response("**/episodes?*") as answer:
        page.goto(f"/#/jobs/{job['id']}")
    assert len(answer.value.json()["items"]) <= 500 < job["progress"]["episodes"]
    assert last_step_drawn(page) == job["progress"]["steps"]


def test_a_sweep_from_the_form_is_ranked_and_drawn_with_bands(page, service):
    page.goto("/#/sweeps/new")
    field(page, "Values").fill("1e-6, 0.01")
    field(page, "seeds").fill("3")
    field(page, "max_steps").fill("20000")
    sweep_id = submit(page, "Start the sweep")
    expect(title(page)).to_contain_text("succeeded")
    expect(page.locator(".scroll td:nth-child(2)")).to_have_text(["0.01", "0.000001"])
    expect(page.locator(".u-series:not(.edge)").nth(1)).to_contain_text("learning_rate=0.01")
    expect(page.locator(".u-series.edge")).to_have_count(4)
    expect(page.locator(".seeds a")).to_have_count(6)
    page.get_by_role("link", name="Best job").click()
    expect(page.locator(".heading")).to_contain_text(service.get(f"/v1/sweeps/{sweep_id}")["best_job_id"])
