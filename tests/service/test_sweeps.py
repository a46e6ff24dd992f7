"""Sweeps through the API, and their statistics against a separate computation."""

import copy
import csv
import io
import itertools
import statistics

import numpy as np
import pytest

from reinforced.resources import SweepSetting, SweepSummary
from reinforced.spec.resolve import resolve
from reinforced.store.sweeps import Run, StoredSweep
from reinforced_api.ranking import rank
from tests.processes import eventually
from tests.service.samples import BRIEF, ENDLESS, ended_job, result_of

RATE = "hyperparameters.learning_rate"
CARTPOLE = {"env": "CartPole-v1"}


def submit(service, **request):
    response = service.http.post("/v1/sweeps", json=request)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def finished(service, path):
    eventually(lambda: service.get(path, wait=30)["status"] not in ("queued", "running"), seconds=200)
    return service.get(path)


def curves(service, path):
    return list(csv.DictReader(io.StringIO(service.http.get(f"{path}/curves.csv").raise_for_status().text)))


def middle_half_mean(scores):
    cut = len(scores) // 4
    return statistics.fmean(sorted(scores)[cut : len(scores) - cut])


def ranked(*groups, threshold=475, **request):
    """Each group lists its runs: a status, or the arguments of `result_of`."""
    spec = resolve(CARTPOLE | {"stop": {"max_steps": 1}} | request)
    runs = [
        Run(
            f"{group}.{seed}",
            group,
            *((run, spec, None) if isinstance(run, str) else ("succeeded", spec, result_of(*run))),
        )
        for group, members in enumerate(groups)
        for seed, run in enumerate(members)
    ]
    summary = SweepSummary(id="", status="running", name="", env=spec.env, counts={}, created_at=0)
    settings = [SweepSetting(settings={"group": group}) for group in range(len(groups))]
    return rank(StoredSweep(summary, {}, settings, runs, threshold))


def test_a_sweep_ranks_its_groups_as_their_jobs_say(service):
    base = CARTPOLE | {"stop": {"max_steps": 20_000, "target_return": 60}, "evaluation": {"episodes": 10}}
    path = submit(service, base=base, grid={RATE: [1e-6, 0.01]}, seeds=[1, 2, 3, 4])
    sweep = finished(service, path)
    assert (sweep["status"], sweep["counts"]["succeeded"]) == ("succeeded", 8)
    assert [group["settings"] for group in sweep["groups"]] == [{RATE: 0.01}, {RATE: 1e-6}]
    jobs, points = service.get("/v1/jobs", sweep=sweep["id"])["items"], curves(service, path)
    for index, group in enumerate(sweep["groups"]):
        own = [
            job for job in jobs if job["spec"]["hyperparameters"]["learning_rate"] == group["settings"][RATE]
        ]
        assert sorted(job["spec"]["seed"] for job in own) == [1, 2, 3, 4]
        scores = [job["result"]["evaluation"]["greedy"]["mean"] for job in own]
        assert group["iqm"] == pytest.approx(middle_half_mean(scores))
        steps = [job["result"]["steps_to_target"] for job in own if job["result"]["steps_to_target"]]
        assert group["reached_target"] == len(steps) / 4
        assert group["steps_to_target"] == (statistics.median(steps) if steps else None)
        last = [point for point in points if point["group"] == str(index)][-1]
        means = [job["progress"]["mean_return"] for job in own]
        expected = [group["settings"][RATE], np.mean(means), min(means), max(means), 4]
        assert [float(last[name]) for name in (RATE, "mean", "low", "high", "seeds")] == pytest.approx(
            expected
        )
    assert service.http.get(sweep["best_policy_url"]).is_success
    assert service.get("/v1/sweeps", limit=1)["items"][0]["counts"] == sweep["counts"]


def test_the_interval_agrees_with_an_exhaustive_bootstrap():
    scores = [1, 2, 4, 8, 16, 32]
    every_resample = [middle_half_mean(resample) for resample in itertools.product(scores, repeat=6)]
    [group] = ranked([(score,) for score in scores]).groups
    low, high = group.interval
    assert np.quantile(every_resample, 0.015) <= low <= np.quantile(every_resample, 0.035)
    assert np.quantile(every_resample, 0.965) <= high <= np.quantile(every_resample, 0.985)


def test_ties_go_to_the_faster_learner():
    sweep = ranked([(500, 90), (500, 70)], [(500, 30), (500, 10)], [(500, 5), (500, None)])
    assert [group.settings["group"] for group in sweep.groups] == [1, 0, 2]
    assert (sweep.groups[0].interval, sweep.best_job_id) == ((500, 500), "1.1")


def test_a_failed_seed_takes_the_sweeps_worst_score_and_unfinished_ones_take_none():
    sweep = ranked([(100, 5), "failed"], [(10,), (20,)], ["running", "cancelled"])
    assert [[run.score for run in group.runs] for group in sweep.groups] == [
        [100, 10],
        [10, 20],
        [None, None],
    ]
    assert [group.reached_target for group in sweep.groups] == [0.5, 0, None]


def test_a_group_of_failures_never_wins_on_the_score_that_it_borrows():
    sweep = ranked(["failed"], [(500,)])
    assert ([group.settings["group"] for group in sweep.groups], sweep.best_job_id) == ([1, 0], "1.0")


def test_a_sweep_over_parents_takes_their_environment_and_evaluation_seed_if_they_share_them(idle, idle_db):
    def plan(*requests):
        parents = [ended_job(idle_db, **request) for request in requests]
        request = {"base": {}, "grid": {"from_job": parents}, "seeds": [1]}
        return idle.http.post("/v1/sweeps/dry-run", json=request).json()

    assert plan({}, {})["spec"]["env"] == "CartPole-v1"
    assert plan({}, {"env": "Acrobot-v1"})["errors"][0]["field"] == "grid.from_job"
    assert plan({}, {"evaluation": {"seed": 2}})["errors"][0]["field"] == "base.evaluation.seed"


def test_scores_follow_the_evaluation_mode_and_no_target_gives_no_share():
    [group] = ranked([(7,)], threshold=None, evaluation={"mode": "sampled"}).groups
    assert (group.iqm, group.interval, group.reached_target) == (-7, None, None)


@pytest.mark.parametrize(
    ("request_", "field", "words"),
    [
        ({"grid": {"learning_rate": [1]}}, "grid.learning_rate", f"did you mean {RATE}?"),
        ({"grid": {RATE: [0.1, -1]}}, f"grid.{RATE}", "greater than 0"),
        ({"grid": {RATE: [0.1, 0.1]}}, f"grid.{RATE}", "twice"),
        ({"grid": {RATE: [0.1], "hyperparameters": [{}]}}, f"grid.{RATE}", "overlaps"),
        ({"grid": {"evaluation.seed": [1, 2]}}, "grid.evaluation.seed", "share one evaluation seed"),
        ({"grid": {"env_kwargs.nothing": [1]}}, "grid.env_kwargs.nothing", "not an allowed argument"),
        ({"base": CARTPOLE | {"seed": 1}}, "base.seed", "`seeds`"),
        ({"base": {"env": "Nothing-v0"}}, "base.env", "unknown environment"),
        ({"seeds": [1, 1]}, "seeds", "twice"),
        ({"grid": {RATE: [0.1, 0.2]}, "seeds": list(range(2501))}, "grid", "limit of 5,000"),
    ],
)
def test_a_bad_sweep_names_its_fault_and_leaves_nothing(idle, request_, field, words):
    before = idle.get("/v1/jobs"), idle.get("/v1/sweeps")
    response = idle.http.post("/v1/sweeps", json={"base": CARTPOLE, "seeds": [1]} | request_)
    assert response.status_code == 422
    [fault] = response.json()["errors"]
    assert fault["field"] == field
    assert words in fault["message"]
    assert (idle.get("/v1/jobs"), idle.get("/v1/sweeps")) == before


def test_a_sweep_of_a_thousand_is_made_once_cancelled_and_deleted(idle):
    request = {"base": CARTPOLE, "grid": {RATE: [0.1, 0.2]}, "seeds": list(range(500))}
    first, again = (
        idle.http.post("/v1/sweeps", json=request, headers={"Idempotency-Key": "k"}) for _ in "12"
    )
    assert first.json() == again.json()
    assert (first.json()["status"], first.json()["request"]) == ("queued", request)
    path = first.headers["Location"]
    cancelled = idle.http.post(f"{path}/cancel").json()
    assert (cancelled["status"], cancelled["counts"]["cancelled"]) == ("cancelled", 1000)
    assert idle.http.delete(path).status_code == 204
    assert idle.get("/v1/jobs", sweep=cancelled["id"])["items"] == []
    assert idle.http.delete(path).status_code == idle.http.get(path).status_code == 404


def test_a_plan_and_its_sweep_show_all_that_differs_between_the_groups(idle):
    baseline = "hyperparameters.baseline"
    request = {"base": CARTPOLE | {"name": "b"}, "grid": {baseline: ["value", "none"]}, "seeds": [4, 5]}
    before = idle.get("/v1/sweeps")
    plan = idle.http.post("/v1/sweeps/dry-run", json=request).raise_for_status().json()
    assert (plan["jobs"], plan["spec"]["seed"], idle.get("/v1/sweeps")) == (4, None, before)
    sweep = idle.get(submit(idle, **request))
    assert sweep["waiting_for"] == "a worker: none is running"
    for planned, group in zip(plan["groups"], sweep["groups"], strict=True):
        assert planned == {"settings": group["settings"], "implied": group["implied"]}
        assert not {baseline, "hyperparameters.gamma", "seed"} & group["implied"].keys()
        expected = copy.deepcopy(plan["spec"]) | {"seed": 5}
        for path, value in (group["settings"] | group["implied"]).items():
            section, name = path.split(".")
            expected[section][name] = value
        job = idle.job(group["runs"][1]["job_id"])
        assert job["spec"] == expected
        asked = {"hyperparameters": {"baseline": group["settings"][baseline]}, "seed": 5}
        assert job["request"] == request["base"] | asked
    assert idle.http.post(f"/v1/sweeps/{sweep['id']}/cancel").json()["waiting_for"] is None


def test_a_single_job_does_not_wait_for_a_sweep(service):
    path = submit(
        service, base=ENDLESS | {"stop": {"max_steps": 10**12, "max_seconds": 0.3}}, seeds=list(range(500))
    )
    assert service.run(BRIEF)["status"] == "succeeded"
    assert service.get(path)["counts"]["queued"] > 0
    service.http.post(f"{path}/cancel")
    assert finished(service, path)["status"] == "cancelled"


def test_text_in_a_curves_file_cannot_become_a_formula(service):
    path = submit(
        service,
        base=BRIEF,
        grid={"name": ['=SUM(1,"2")'], "hyperparameters.hidden_sizes": [[4, 4]]},
        seeds=[1],
    )
    finished(service, path)
    [point] = curves(service, path)
    assert (point["name"], point["hyperparameters.hidden_sizes"]) == ('\'=SUM(1,"2")', "[4, 4]")
