"""The forms: what is typed is what runs, and it is shown first."""

import re

from playwright.sync_api import expect

from reinforced.spec import Hyperparameters, Spec
from reinforced.spec.resolve import resolve
from tests.cli.specs import TINY
from tests.dashboard.controls import button, fact, field, link, submit, title, unfold

NUMBER, INTEGER, BOOLEAN = {"type": "number"}, {"type": "integer"}, {"type": "boolean"}
SCHEMAS = Hyperparameters.model_json_schema()["properties"]
WIDTHS, KEYS, OBJECT = SCHEMAS["hidden_sizes"], SCHEMAS["ignored_observations"], {"type": "object"}

# The function, the schema, the text, and its value or else a part of the refusal.
READINGS = [
    ("read", INTEGER, "100,000", 100_000),
    ("read", INTEGER, "1e6", 1_000_000),
    ("read", INTEGER, "100.000", "“100000” or “100”"),
    ("read", INTEGER, "1,00", "not a number"),
    ("read", INTEGER, "0x40", "not a number"),
    ("read", NUMBER, "1,500", "“1500” or “1.5”"),
    ("read", NUMBER, "-1,500.5", -1500.5),
    ("read", NUMBER, "0,9", "decimals with a point"),
    ("read", NUMBER, "1e999", "not a number"),
    ("read", SCHEMAS["max_grad_norm"], "None", None),
    ("read", WIDTHS, "1,024", [1024]),
    ("read", WIDTHS, "1,024 x 512", [1024, 512]),
    ("read", WIDTHS, "64x64", [64, 64]),
    ("read", WIDTHS, "(64,128)", [64, 128]),
    ("read", WIDTHS, "none", []),
    ("read", WIDTHS, "1,128", "“1128” or “1, 128”"),
    ("read", WIDTHS, "1 024", "the end of another number"),
    ("readSeveral", INTEGER, "1,024, 2,048", [1024, 2048]),
    ("readSeveral", INTEGER, "1,024,2,048", "the end of another number"),
    ("readSeveral", INTEGER, "128,256", "“128256” or “128, 256”"),
    ("readSeveral", INTEGER, "8,16,32", [8, 16, 32]),
    ("readSeveral", NUMBER, "1e-3,1e-2 0.1,0.2", [0.001, 0.01, 0.1, 0.2]),
    ("readSeveral", NUMBER, "0,5, 0,9", "“0.5” or “0, 5”"),
    ("readSeveral", BOOLEAN, "yes,No", [True, False]),
    ("readSeveral", SCHEMAS["baseline"], "none, mean", ["none", "mean"]),
    ("readSeveral", SCHEMAS["max_grad_norm"], "none, 0.5", [None, 0.5]),
    ("readSeveral", WIDTHS, "none, 32, 64 x 64, [1,024, 8]", [[], [32], [64, 64], [1024, 8]]),
    ("read", KEYS, "a b, c", ["a b", "c"]),
    ("read", KEYS, '["a, b"]', ["a, b"]),
    ("read", OBJECT, '{"a": {"b": [1,128]}}', {"a": {"b": [1, 128]}}),
    ("read", OBJECT, "{}, {}", "Write a JSON object"),
    ("read", OBJECT, "[1]", "Write a JSON object"),
    ("readSeveral", OBJECT, '{"a": 1, "b": 2}, {"a": 3}', [{"a": 1, "b": 2}, {"a": 3}]),
    ("readSeveral", {"type": "string"}, "late winter, 4 x 4", ["late winter", "4 x 4"]),
    ("readSeveral", KEYS, "[], a, [a, b]", [[], ["a"], ["a", "b"]]),
]


def test_typed_values_are_read_rightly_or_refused_with_the_cause(visitor):
    visitor.goto("/")
    script = """async ([name, schema, text]) => {
        const values = await import("./assets/lib/values.js");
        try { return values[name](text, schema); } catch (error) { return error.message; }
    }"""
    for *call, expected in READINGS:
        found = visitor.evaluate(script, call)
        assert expected in str(found) if isinstance(expected, str) else found == expected, (call[-1], found)


def test_the_form_offers_the_whole_schema_and_sends_only_what_was_typed(page, service):
    page.goto("/#/jobs/new")
    field(page, "env").select_option("FrozenLake-v1")
    field(page, "preset").select_option("classic")
    unfold(page, "Hyperparameters", "Arguments")
    assert page.locator("[name^='hyperparameters.']").count() == len(Hyperparameters.model_fields)
    expect(field(page, "hidden_sizes")).to_have_attribute("placeholder", "24, 36")
    for name, text in {"seed": "5", "tags": "a, b", "hidden_sizes": "1,024", "max_steps": "1,000"}.items():
        page.get_by_role("textbox", name=name, exact=True).fill(text)
    expect(field(page, "hidden_sizes")).to_have_accessible_description(re.compile(r"Read as \[1024\]"))
    field(page, "is_slippery").select_option("false")
    assert service.job(submit(page))["request"] == {
        "env": "FrozenLake-v1",
        "env_kwargs": {"is_slippery": False},
        "preset": "classic",
        "seed": 5,
        "tags": ["a", "b"],
        "hyperparameters": {"hidden_sizes": [1024]},
        "stop": {"max_steps": 1000},
    }


def test_the_form_shows_the_stop_that_a_time_limit_leaves(page):
    stop = resolve({"env": "CartPole-v1", "stop": {"max_seconds": 30}}).stop
    target = "none" if stop.target_return is None else f"{stop.target_return:g}"
    page.goto("/#/jobs/new")
    field(page, "max_seconds").fill("30")
    expect(page.get_by_role("status")).to_contain_text(f"Stops after {stop.max_steps:,} steps or 30 s")
    expect(field(page, "target_return")).to_have_attribute("placeholder", target)


def test_run_again_carries_over_only_what_was_asked(page, service):
    asked = TINY | {"tags": ["a, b"], "env_kwargs": {"sutton_barto_reward": True}}
    page.goto(f"/#/jobs/{service.run(asked)['id']}")
    link(page, "Run again").click()
    field(page, "preset").select_option("textbook")
    expect(fact(page, "optimizer")).to_have_text("sgd")
    again = service.job(submit(page))
    assert again["request"] == asked | {"preset": "textbook"}
    assert Spec(**again["spec"]) == resolve(again["request"] | {"seed": again["spec"]["seed"]})


def test_run_again_follows_a_change_of_environment_or_baseline(page, service):
    job_id = service.submit({"env": "CartPole-v1", "device": "cuda"})
    for name, choice, change in [
        ("env", "Pendulum-v1", {"env": "Pendulum-v1"}),
        ("baseline", "mean", {"hyperparameters": {"baseline": "mean"}}),
    ]:
        page.goto(f"/#/jobs/{job_id}")
        link(page, "Run again").click()
        page.locator("details", has_text="Hyperparameters").evaluate("fold => fold.open = true")
        field(page, name).select_option(choice)
        again = service.job(submit(page))
        asked = {"env": "CartPole-v1", "device": "cuda", "seed": again["spec"]["seed"]} | change
        assert Spec(**again["spec"]) == resolve(asked)
        service.http.delete(f"/v1/jobs/{again['id']}")
    service.http.delete(f"/v1/jobs/{job_id}")


def test_run_again_keeps_a_choice_that_a_grid_spelled_in_capitals(page, service):
    request = {"base": TINY, "grid": {"hyperparameters.activation": ["ReLU"]}, "seeds": [1]}
    [group] = service.http.post("/v1/sweeps", json=request).json()["groups"]
    page.goto(f"/#/jobs/new?like={group['runs'][0]['job_id']}")
    expect(field(page, "activation")).to_have_value("relu")


def test_a_job_is_trained_on_by_a_button_and_linked_both_ways(page, service):
    parent = service.run(TINY)["id"]
    page.goto(f"/#/jobs/{parent}")
    link(page, "Train on").click()
    field(page, "name").fill("the child")
    child = submit(page)
    assert service.job(child)["spec"]["from_job"] == parent
    link(page, parent).click()
    link(page, "the child").click()
    expect(page.locator(".heading")).to_contain_text(child)


def test_typed_values_outlive_a_change_of_environment_and_a_visit_elsewhere(page):
    page.goto("/#/sweeps/new")
    field(page, "env").select_option("FrozenLake-v1")
    unfold(page, "Arguments")
    field(page, "success_rate").fill("0.5")
    button(page, "Add a setting").click()
    field(page, "Setting").last.select_option("gamma")
    field(page, "Values").last.fill("0.5, 0.9")
    for env in ("CartPole-v1", "FrozenLake-v1"):
        field(page, "env").select_option(env)
    expect(field(page, "success_rate")).to_have_value("0.5")

    link(page, "API").click()
    link(page, "Sweeps").click()
    link(page, "New sweep").first.click()
    expect(field(page, "success_rate")).to_have_value("0.5")
    expect(field(page, "Setting").last).to_have_value("gamma")
    expect(field(page, "Values").last).to_have_value("0.5, 0.9")
    button(page, "Reset").click()
    expect(field(page, "env")).to_have_value("CartPole-v1")


def test_faults_appear_whole_beside_their_fields_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto("/#/jobs/new")
    unfold(page, "Hyperparameters")
    for name in ("gamma", "num_envs", "entropy_coef", "initial_std"):
        field(page, name).fill("-1")
    page.get_by_role("heading", name="Hyperparameters").click()
    button(page, "Train").click()
    expect(field(page, "gamma")).to_be_focused()
    expect(field(page, "gamma")).to_have_accessible_description(re.compile("greater than or equal to 0"))
    fault, footer = page.locator(".field .fault:not(:empty)").first, page.locator(".submit")
    expect(fault).to_be_in_viewport(ratio=1)
    assert fault.bounding_box()["y"] + fault.bounding_box()["height"] < footer.bounding_box()["y"]
    assert footer.bounding_box()["height"] < 640 / 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_sweep_shows_its_settings_and_its_size_before_it_starts(page):
    page.goto("/#/sweeps/new")
    field(page, "Setting").select_option("steps_per_update")
    field(page, "Values").fill("1,024, 2,048")
    expect(page.get_by_role("status")).to_have_text("10 jobs: 2 settings on 5 seeds.")
    expect(page.locator(".plan td:first-child")).to_have_text(["1024", "2048"])

    field(page, "Values").fill("128,256")
    button(page, "Start the sweep").click()
    expect(field(page, "Values")).to_have_accessible_description(re.compile("could mean"))
    expect(title(page)).to_have_text("New sweep")

    field(page, "Setting").select_option("baseline")
    field(page, "Values").fill("none, value")
    expect(page.get_by_role("columnheader", name="gae_lambda follows")).to_be_visible()
