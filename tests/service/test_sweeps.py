"""Sweeps through the API, and their statistics against a separate computation."""

import copy
import csv
import io
import itertools
import statistics

import numpy as np
import pytest

from reinforced.resources import SweepSetting, SweepSummary
from reinforced.spec import Evaluation
from reinforced.store.sweeps import Run, StoredSweep
from reinforced_api.ranking import rank
from reinforced_cli.reports import report
from tests.processes import eventually
from tests.service.samples import BRIEF, ENDLESS, ended_job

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


def ranked(*groups, has_threshold=True, has_target=False):
    """Each group lists its runs: a status, or a score and perhaps the steps to the target."""

    def run(group, seed, outcome):
        status, score, steps = (
            (outcome, None, None) if isinstance(outcome, str) else ("succeeded", *outcome, None)[:3]
        )
        return Run(f"{group}.{seed}", group, status, seed, "cpu", has_target, score, steps)

    runs = [run(group, *member) for group, members in enumerate(groups) for member in enumerate(members)]
    summary = SweepSummary(id="", status="running", name="", env="", counts={}, created_at=0)
    settings = [SweepSetting(settings={"group": group}) for group in range(len(groups))]
    return rank(StoredSweep(summary, {}, settings, runs, has_threshold, None, Evaluation()))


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


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 6])
def test_with_few_seeds_the_interval_is_that_of_every_possible_resample(seeds):
    scores = [100, 230, 290, 460, 500, 17][:seeds]
    every_resample = [middle_half_mean(resample) for resample in itertools.product(scores, repeat=seeds)]
    [group] = ranked([(score,) for score in scores]).groups
    assert group.interval == pytest.approx(np.quantile(every_resample, [0.025, 0.975], method="inverted_cdf"))


@pytest.mark.parametrize("seeds", [10, 11, 40])
def test_with_more_seeds_the_interval_agrees_with_a_long_bootstrap(seeds):
    generator = np.random.default_rng(1)
    scores = generator.exponential(size=seeds).tolist()
    resampled = [
        middle_half_mean(resample) for resample in generator.choice(scores, (20_000, seeds)).tolist()
    ]
    [group] = ranked([(score,) for score in scores]).groups
    shares = [np.mean(np.less_equal(resampled, end)) for end in group.interval]
    assert shares == pytest.approx([0.025, 0.975], abs=0.01)


def test_ties_go_to_the_faster_learner():
    sweep = ranked([(500, 90), (500, 70)], [(500, 30), (500, 10)], [(500, 5), (500, None)])
    assert [group.settings["group"] for group in sweep.groups] == [1, 0, 2]
    assert (sweep.groups[0].interval, sweep.best_job_id) == ((500, 500), "1.1")


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ([(500, 9)] * 4, [(500, 1)] * 3 + ["failed"]),
        ([(1,), (2,), (3,), (4,)], [(1,), (2,), (9,), "failed"]),
        ([(500,)] * 3 + ["failed"], [(9,)] * 4),  # the mean drops the lowest quarter anyway
        ([(9,)] * 4, [(500,)] * 2 + ["failed"] * 2),
        ([(9,), (9,), "failed"], [(500,), "failed", "failed"]),
        ([(500,), "failed"], [(9,), "failed"]),
        ([(-9,), "failed"], ["running", "cancelled"]),
        (["running"], ["failed"]),
    ],
)
def test_for_the_rank_a_failed_run_is_below_any_score(better, worse):
    assert [group.settings["group"] for group in ranked(worse, better).groups] == [1, 0]


def test_the_clis_table_names_lost_seeds_and_gives_no_rank_without_a_score(capsys):
    sweep = ranked(["failed", "failed"], [(500, 7), "cancelled"])
    report(sweep.model_copy(update={"deleted_jobs": 3}), as_json=False)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[-2:] == ["1 500 - - 100% 7 1/2 (1 cancelled) group=1", "- - - - 0% - 0/2 (2 failed) group=0"]
    assert "status running (3 deleted)" in lines


def test_a_sweep_over_parents_takes_their_environment_and_evaluation_seed_if_they_share_them(idle, idle_db):
    def plan(*requests):
        parents = [ended_job(idle_db, **request) for request in requests]
        request = {"base": {}, "grid": {"from_job": parents}, "seeds": [1]}
        return idle.http.post("/v1/sweeps/dry-run", json=request).json()

    assert plan({}, {})["spec"]["env"] == "CartPole-v1"
    assert plan({}, {"env": "Acrobot-v1"})["errors"][0]["field"] == "grid.from_job"
    assert plan({}, {"evaluation": {"seed": 2}})["errors"][0]["field"] == "base.evaluation.seed"


def test_with_neither_a_target_nor_a_threshold_there_is_no_share():
    assert ranked([(7,)], has_threshold=False).groups[0].reached_target is None
    assert ranked([(7,)], has_threshold=False, has_target=True).groups[0].reached_target == 0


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
