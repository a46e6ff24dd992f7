"""An environment of one's own in the browser: its metrics, scores, log and arguments."""

import re

import pytest
from playwright.sync_api import expect

from reinforced import load_policy
from tests.dashboard.controls import button, fact, field, link, submit, title, unfold
from tests.processes import Service, eventually

# As in shop.py, which would register its environments in this process if it were imported.
MARKUP = "<img src=x onerror=alert(1)>"
SHOP = {
    "env": "Shop-v0",
    "hyperparameters": {"num_envs": 2, "steps_per_update": 64},
    "stop": {"max_steps": 256},
    "evaluation": {"episodes": 6},
}
BY_COST = {"episodes": 6, "metric": "cost", "direction": "minimize"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("shop"), env_modules="tests.dashboard.shop") as running:
        yield running


@pytest.fixture(scope="module")
def by_cost(service):
    """Ranked by a metric, on other arguments, with every episode cut, and evaluated as it trains."""
    request = SHOP | {
        "name": "by cost",
        "env_kwargs": {"season": "late winter", "prices": {"fruit": {"apple": 3}}},
        "hyperparameters": SHOP["hyperparameters"] | {"max_episode_steps": 3},
        "stop": {"max_steps": 256, "target_score": 1},
        "evaluation": BY_COST | {"env_kwargs": {"rent": 2}, "every_steps": 128},
    }
    return service.run(request)


@pytest.fixture(scope="module")
def unscored(service):
    return service.run(SHOP | {"name": "unscored", "evaluation": {"episodes": 6, "metric": "rare"}})


def card(page, heading):
    return page.locator(".card", has=page.get_by_role("heading", name=heading, exact=True))


def cells(scope, name):
    return scope.get_by_role("row").filter(has_text=name).locator("td")


def shown(value):
    return f"{value:.4g}"


def test_a_job_says_what_its_scores_measure_and_draws_each_metric(page, by_cost):
    scores = by_cost["result"]["evaluation"]
    page.goto(f"/#/jobs/{by_cost['id']}")
    for mode in ("greedy", "random"):
        cost = shown(scores[mode]["metrics"]["cost"]["mean"])
        expect(fact(page, f"{mode.title()} score")).to_have_text(
            re.compile(f"^{cost}std.*6 of 6 episodes cut")
        )
    expect(page.locator(".measure")).to_contain_text(re.compile("cost, lower is better.*target is 1.*rent=2"))
    during = card(page, "Score during training").locator(".u-value")
    expect(during).to_have_text(["256", shown(by_cost["progress"]["score"]), "1"])
    expect(cells(card(page, "Evaluation"), MARKUP)).to_have_text([MARKUP, *["7 ± 0"] * 3])

    metrics = card(page, "Metrics")
    expect(field(page, "Metric")).to_have_value("cost")
    for name, value in {MARKUP: "7", "shelf.19": "19"}.items():
        field(page, "Metric").select_option(name)
        expect(metrics.locator(".u-series").last).to_have_text(name + value)
    field(page, "Metric").select_option("rare")
    expect(metrics.locator(".chart")).to_have_text("Nothing to draw so far")


def test_the_list_and_a_comparison_tell_unlike_scores_apart(page, by_cost, unscored):
    row = page.get_by_role("row", name=by_cost["id"])
    expect(row.locator(".score")).to_have_text(
        re.compile(r"^60\dcost, lower is betterrandom 60[\d.]+on other arguments6 of 6 episodes cut$")
    )
    missing = page.get_by_role("row", name=unscored["id"]).locator(".score strong")
    expect(missing).to_have_text("\N{EN DASH}")

    page.goto(f"/#/jobs/compare?job={by_cost['id']}&job={unscored['id']}")
    expect(page.locator(".notice")).to_contain_text("measure different things")
    expect(cells(card(page, "Evaluation means"), "constructor")).to_have_text(["constructor", "8", "8"])
    field(page, "Curve").select_option(label="shelf.12")
    expect(page.locator(".u-series")).to_contain_text(["step", "by cost12", "unscored12"])
    field(page, "Curve").select_option("score")
    expect(page.locator(".u-series").last).to_have_text("by cost" + shown(by_cost["progress"]["score"]))


def test_a_running_job_has_a_log_and_a_policy_and_is_scored_once_cancelled(page, service):
    endless = {"env_kwargs": {"chatter": 1, "pause": 0.005}, "stop": {"max_steps": 10**9}}
    job_id = service.submit(SHOP | endless)
    try:
        page.goto(f"/#/jobs/{job_id}")
        printed = page.locator(".log [data-source=environment]")
        expect(printed.first).to_contain_text(MARKUP)
        before = printed.count()
        eventually(lambda: printed.count() > before)
        with page.expect_download() as download:
            button(page, "policy.onnx").click()
        assert load_policy(download.value.path()).description["env"] == "Shop-v0"
        expect(page.locator(".replay")).to_contain_text("when the job ends")
        expect(link(page, "Score policy")).to_have_count(0)
        button(page, "Cancel").click()
        expect(title(page)).to_contain_text("cancelled")
    finally:
        service.http.post(f"/v1/jobs/{job_id}/cancel")
    kept = service.get(f"/v1/jobs/{job_id}/logs", limit=5000)["items"]
    expect(page.locator(".log .line")).to_have_count(len(kept))

    link(page, "Score policy").click()
    field(page, "episodes").fill("3")
    expect(page.get_by_role("status")).to_contain_text("on 3 episodes in each mode, without training")
    scoring = service.wait(submit(page, "Score"))
    asked = {"env": "Shop-v0", "from_job": job_id, "evaluate_only": True, "evaluation": {"episodes": 3}}
    assert scoring["request"] == asked
    expect(fact(page, "Greedy score")).to_contain_text("3 episodes")
    expect(page.locator("main")).not_to_contain_text(re.compile("Training mean|Nothing to draw|max_steps"))
    link(page, job_id).click()
    expect(page.locator("p", has_text="Scored by")).to_contain_text(scoring["id"])


def test_a_long_log_marks_its_gap_and_stays_as_short_as_the_services(page, service):
    job_id = service.submit(SHOP | {"device": "cuda"})
    # Made-up lines, since a real job cannot be told where its gap falls.
    pages = {None: [*range(1, 1001), *range(2001, 6001)], "6000": range(6001, 6501)}

    def answer(route):
        cursor = re.search(r"cursor=(\d+)", route.request.url)
        line = {"time": "2025-01-01T00:00:00Z", "source": "environment"}
        numbers = pages.get(cursor and cursor[1], [])
        route.fulfill(json={"items": [line | {"number": n, "text": f"line {n}"} for n in numbers]})

    page.route("**/logs?*", answer)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".log .gap")).to_have_text("1,500 lines dropped")
    expect(page.locator(".log .line")).to_have_count(5000)
    assert page.locator(".log").evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 20
    service.http.delete(f"/v1/jobs/{job_id}")


def test_the_form_finds_an_environment_and_takes_words_and_nested_arguments(page, service):
    page.goto("/#/jobs/new")
    field(page, "Search the environments").fill("branch299")
    expect(field(page, "env").locator("option")).to_have_text(["CartPole-v1", "Branch299-v0"])
    field(page, "env").select_option("Branch299-v0")
    expect(page.locator(".notice")).to_contain_text("Observation keys: day, weather")
    unfold(page, "Arguments", "Hyperparameters", "Evaluation")
    field(page, "prices").fill("{bread: 3}")
    expect(field(page, "prices")).to_have_accessible_description(re.compile("Write a JSON object, such as"))
    typed = {"season": "late spring", "prices": '{"fruit": {"apple": 5}}', "ignored_observations": "weather"}
    typed |= {"target_score": "5000", "metric": "cost", "env_kwargs": '{"rent": 3}', "every_steps": "64"}
    for name, text in (typed | {"episodes": "2", "num_envs": "2", "steps_per_update": "64"}).items():
        field(page, name).fill(text)
    for name, choice in {"direction": "minimize", "action_mask": "false", "record_metrics": "true"}.items():
        field(page, name).select_option(choice)
    expect(page.get_by_role("status")).to_contain_text("or at a score of 5,000 (cost, lower is better)")
    assert service.job(submit(page))["request"] == {
        "env": "Branch299-v0",
        "env_kwargs": {"season": "late spring", "prices": {"fruit": {"apple": 5}}},
        "record_metrics": True,
        "hyperparameters": SHOP["hyperparameters"]
        | {"action_mask": False, "ignored_observations": ["weather"]},
        "stop": {"target_score": 5000},
        "evaluation": BY_COST | {"episodes": 2, "env_kwargs": {"rent": 3}, "every_steps": 64},
    }
    expect(fact(page, "stopped by")).to_have_text("target_score")


def test_a_refusal_gives_its_reason_and_traceback_and_arguments_can_cure_it(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/#/jobs/new")
    field(page, "env").select_option("Flooded-v0")
    expect(page.locator(".field .fault p")).to_contain_text("the shop is flooded")
    expect(page.locator(".field pre")).to_contain_text("shop.py")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    unfold(page, "Arguments")
    page.locator("[name=env_kwargs]").fill('{"season": "winter"}')
    expect(page.get_by_role("status")).to_contain_text("Stops after")
    expect(page.locator(".field pre")).to_have_count(0)


def test_run_again_waits_for_the_arguments_and_train_on_may_change_environment(page, service, by_cost):
    held = []
    page.route("**/inspection?*", lambda route: held.append(route), times=1)
    page.goto(f"/#/jobs/new?like={by_cost['id']}")
    expect(page.locator(".notice")).to_contain_text("a worker is building it")
    button(page, "Train").click()
    expect(page.locator(".submit .primary")).to_have_attribute("aria-busy", "true")
    held[0].continue_()
    page.wait_for_url(re.compile(r"/[0-9a-f]+$"))
    assert service.job(page.url.rpartition("/")[2])["request"] == by_cost["request"]
    expect(title(page)).to_contain_text("by cost")

    page.goto(f"/#/jobs/new?from={by_cost['id']}")
    field(page, "env").select_option("CartPole-v1")
    expect(page.locator(".field .fault p").first).to_contain_text("would not fit")
    field(page, "env").select_option("Branch1-v0")
    child = service.wait(submit(page))
    assert (child["status"], child["spec"]["env"]) == ("succeeded", "Branch1-v0")


def test_a_sweep_varies_an_argument_and_ranks_by_a_metric_to_minimise(page):
    page.goto("/#/sweeps/new")
    field(page, "env").select_option("Shop-v0")
    field(page, "Setting").select_option("env_kwargs.rent")
    unfold(page, "Hyperparameters", "Evaluation")
    typed = {"Values": "2, 1", "seeds": "1", "max_steps": "64", "steps_per_update": "64", "num_envs": "2"}
    for name, text in (typed | {"metric": "cost", "episodes": "2"}).items():
        field(page, name).fill(text)
    field(page, "direction").select_option("minimize")
    submit(page, "Start the sweep")
    expect(title(page)).to_contain_text("succeeded")
    ranking = card(page, "Ranking")
    expect(ranking.locator(".measure")).to_contain_text("cost, lower is better")
    expect(ranking.locator("td:nth-child(2)")).to_have_text(["1", "2"])
    expect(ranking.locator(".best")).to_contain_text(re.compile(r"scores 40.*Random actions score 40"))
    field(page, "Metric").select_option("shelf.13")
    expect(ranking.get_by_role("cell", name="13", exact=True)).to_have_count(2)


def test_metric_names_stay_text_and_fit_a_phone(page, by_cost, unscored):
    page.set_viewport_size({"width": 360, "height": 700})
    for address in (by_cost["id"], f"compare?job={by_cost['id']}&job={unscored['id']}"):
        page.goto("about:blank")
        page.goto(f"/#/jobs/{address}")
        expect(page.locator(".long")).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
