"""Each page says what is so when work waits, disappoints, fails or has gone."""

import re
import uuid

from playwright.sync_api import expect

from tests.cli.specs import TINY
from tests.dashboard.controls import button, field, link, title

RENDERING = 120_000  # milliseconds: the renderer yields to all other work on the machine


def start_sweep(service, request):
    return service.http.post("/v1/sweeps", json=request).raise_for_status().json()["id"]


def test_a_job_with_warnings_does_not_look_like_a_plain_success(page, service):
    stop = {"max_steps": 20_000, "target_return": 501}  # more than there is
    settings = {"optimizer": "adam", "learning_rate": 10}
    job = service.run(TINY | {"seed": 1, "hyperparameters": settings, "stop": stop})
    page.goto(f"/#/jobs/{job['id']}")
    expect(title(page)).to_contain_text("target missed")
    messages = [warning["message"].replace("`", "") for warning in job["result"]["warnings"]]
    expect(page.locator(".notice")).to_have_text(messages)
    link(page, "Jobs").click()
    badge = page.get_by_role("row", name=job["id"]).locator(".badge")
    expect(badge).to_contain_text("target missed")
    expect(badge).not_to_have_attribute("data-status", "succeeded")


def test_a_job_in_evaluation_says_so_and_promises_no_time(page, service):
    job_id = service.submit(TINY | {"env": "MountainCar-v0", "evaluation": {"episodes": 10**6}})
    try:
        page.goto(f"/#/jobs/{job_id}")
        expect(page.locator("main")).to_contain_text("being scored on 1,000,000 episodes")
        expect(title(page)).to_contain_text("evaluating")
        expect(page.locator(".running")).to_have_count(0)
    finally:
        service.http.delete(f"/v1/jobs/{job_id}")


def test_a_diagnostic_is_drawn_only_when_it_has_values(page, service):
    panels = {"value_loss": "Critic loss", "kl": "KL divergence", "explained_variance": "explained variance"}
    for request in (TINY | {"hyperparameters": {"baseline": "value"}}, TINY | {"preset": "classic"}):
        job_id = service.run(request)["id"]
        rows = service.get(f"/v1/jobs/{job_id}/updates")["items"]
        page.goto(f"/#/jobs/{job_id}")
        expect(page.locator(".heading")).to_contain_text(job_id)
        for name, heading in panels.items():
            reported = any(row.get(name) is not None for row in rows)
            expect(page.locator(".panels .card", has_text=heading)).to_be_visible(visible=reported)


def test_a_failed_or_lost_replay_shows_no_server_path_and_can_be_tried_again(page, service):
    job_id = service.run(TINY)["id"]
    [policy] = service.data_dir.rglob(f"{job_id}/*policy.onnx")
    aside = policy.rename(service.data_dir / "aside")
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".replay")).to_contain_text("could not be rendered")
    expect(page.locator(".replay")).not_to_contain_text(str(service.data_dir))
    aside.rename(policy)
    button(page, "Try again").click()
    animation = page.get_by_alt_text("The trained policy playing")
    expect(animation).to_be_visible(timeout=RENDERING)

    [stored] = service.data_dir.rglob(f"{job_id}/*replay.gif")
    stored.write_bytes(b"")
    page.reload()
    expect(page.locator(".replay")).to_contain_text("missing or damaged")
    button(page, "Try again").click()
    expect(animation).to_be_visible(timeout=RENDERING)


def test_times_go_on_ageing_in_an_outage(page):
    page.clock.install()
    page.goto("about:blank")
    page.goto("/#/workers")
    last_seen = page.locator("time").nth(1)
    expect(last_seen).to_be_visible()
    page.context.set_offline(True)
    page.clock.fast_forward("05:30")
    expect(page.get_by_role("alert")).to_contain_text("This page is as it was at")
    expect(last_seen).to_have_text("5 min ago")


def test_a_deleted_job_leaves_the_ticks_and_the_comparison(page, service):
    tag = uuid.uuid4().hex
    ids = [service.submit(TINY | {"tags": [tag]}) for _ in range(4)]
    page.goto(f"/#/jobs?tag={tag}")
    for job_id in ids:
        field(page, f"Compare {job_id}").check()
    service.http.delete(f"/v1/jobs/{ids[0]}").raise_for_status()
    link(page, "Clear filters").click()
    button(page, "Compare 3").click()
    expect(title(page)).to_have_text("Comparing 3 jobs")

    service.http.delete(f"/v1/jobs/{ids[1]}").raise_for_status()
    page.reload()
    expect(title(page)).to_have_text("Comparing 2 jobs")
    expect(page.locator(".notice")).to_contain_text(ids[1])


def test_a_queued_sweep_says_why_and_asks_before_it_is_cancelled(page, service):
    sweep_id = start_sweep(service, {"base": TINY | {"device": "cuda"}, "seeds": [1, 2]})
    page.goto(f"/#/sweeps/{sweep_id}")
    expect(page.locator(".notice")).to_contain_text(service.get(f"/v1/sweeps/{sweep_id}")["waiting_for"])
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    button(page, "Cancel").click()
    assert questions
    assert service.get(f"/v1/sweeps/{sweep_id}")["status"] == "queued"
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Cancel").click()
    expect(title(page)).to_contain_text("cancelled")


def test_a_ranking_counts_failed_and_deleted_seeds_and_scores_neither(page, service):
    wild = {"optimizer": "sgd", "baseline": "value", "value_learning_rate": 1e6, "value_steps": 64}
    grid = {"hyperparameters": [wild, {"gamma": 0.9}, {"gamma": 0.8}]}
    sweep_id = start_sweep(service, {"base": TINY, "grid": grid, "seeds": [1, 2]})
    groups = service.get(f"/v1/sweeps/{sweep_id}", wait=60)["groups"]
    for run in [groups[0]["runs"][0], *groups[1]["runs"]]:
        service.http.delete(f"/v1/jobs/{run['job_id']}").raise_for_status()
    page.goto(f"/#/sweeps/{sweep_id}")
    expect(title(page)).to_contain_text("but 2 failed")
    expect(link(page, "1 succeeded, 2 failed, 3 deleted")).to_be_visible()
    scores = {"1 of 2 deleted": r"\d", "2 of 2 deleted": r"^\D$", "2 of 2 failed": r"^\D$"}
    for losses, score in scores.items():
        expect(page.get_by_role("row", name=losses).locator("strong")).to_have_text(re.compile(score))
    expect(page.get_by_role("columnheader", name="value_steps follows")).to_be_visible()
