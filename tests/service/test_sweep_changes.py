"""A sweep whose jobs fail, stop, vanish and race, on both databases. The tests play the workers."""

import csv
import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from reinforced.environments.catalogue import shipped
from reinforced.outcome import Progress
from reinforced.resources import JobError
from reinforced.store import lifecycle, sweeps, workers
from reinforced.store.series import UPDATES
from tests.processes import eventually
from tests.service.samples import BRIEF, CPU_WORKER, claim, result_of, save_of

DIVERGED = JobError(code="diverged", message="")


def submit(http, groups=1, seeds=1, base=BRIEF):
    """Its jobs are claimed seed by seed, each in the order of the groups."""
    request = {"base": base, "grid": {"name": list(map(str, range(groups)))}, "seeds": list(range(seeds))}
    return http.post("/v1/sweeps", json=request).raise_for_status().headers["Location"]


def end_next(db, outcome, saved=None):
    """With a score, an error, or None for a cancel."""
    attempt = claim(db)
    result = result_of(outcome, steps_to_target=5) if isinstance(outcome, int) else None
    lifecycle.finish(db, attempt, saved, result, outcome if outcome is DIVERGED else None)
    return attempt.job_id


def history(last_step, mean_return):
    rows = np.zeros(2, UPDATES.dtype)
    rows["step"], rows["mean_return"] = [1, last_step], mean_return
    return lifecycle.Save(Progress(), list(UPDATES.pack(1, rows.tobytes())), None, [])


def curves(http, path, **query):
    text = http.get(f"{path}/curves.csv", params=query).raise_for_status().text
    return list(csv.DictReader(io.StringIO(text)))


def figures(http, path, *names):
    groups = http.get(path).raise_for_status().json()["groups"]
    return [(group["settings"]["name"], *map(group.get, names)) for group in groups]


def test_a_failed_run_has_no_score_and_counts_against_its_group(http, db):
    path = submit(http, groups=4, seeds=2)
    for outcome in [DIVERGED, 500, 400, None, DIVERGED, DIVERGED, 400, None]:
        end_next(db, outcome)
    assert figures(http, path, "iqm", "interval", "reached_target") == [
        ("2", 400, [400, 400], 1),
        ("1", 500, None, 0.5),
        ("3", None, None, None),
        ("0", None, None, 0),
    ]
    sweep = http.get(path).json()
    assert {run["score"] for group in sweep["groups"] for run in group["runs"]} == {400, 500, None}
    assert sweep["best_job_id"] == sweep["groups"][0]["runs"][0]["job_id"]


def test_a_score_follows_the_evaluation_mode_and_a_target_stands_in_for_a_threshold(http, db):
    pendulum = replace(CPU_WORKER, envs=[shipped()["Pendulum-v1"]])
    for target, mode, expected in (None, "greedy", ("0", 7, None)), (-9, "sampled", ("0", -7, 0)):
        stop = {"max_steps": 1, "target_return": target}
        path = submit(http, base={"env": "Pendulum-v1", "stop": stop, "evaluation": {"mode": mode}})
        lifecycle.finish(db, claim(db, abilities=pendulum), None, result_of(7), None)
        assert figures(http, path, "iqm", "reached_target") == [expected]


def test_curves_can_be_asked_of_the_best_groups_alone(http, db):
    path = submit(http, groups=3)
    for score in 1, 3, 2:
        end_next(db, score, history(10, score))
    assert {point["name"] for point in curves(http, path, groups=2)} == {"1", "2"}


def test_only_a_run_that_succeeded_stays_in_the_curve_after_its_last_step(http, db):
    path = submit(http, seeds=4)
    for outcome, last_step, mean_return in (1, 100, 40), (1, 10, 20), (None, 20, 6), (DIVERGED, 30, 2):
        end_next(db, outcome, history(last_step, mean_return))
    points = curves(http, path)
    curve = {int(point["step"]): (int(point["seeds"]), float(point["low"])) for point in points}
    assert [curve[step] for step in (20, 21, 30, 31, 100)] == [(4, 2), (3, 2), (3, 2), (2, 20), (2, 20)]


def test_deleted_jobs_leave_the_rest_ranked_and_the_status_as_it_was(http, db):
    path = submit(http, groups=3)
    best, second, failed = (end_next(db, outcome) for outcome in (9, 5, DIVERGED))
    for deleted, (job_id, heir) in enumerate([(best, second), (second, None), (failed, None)], 1):
        http.delete(f"/v1/jobs/{job_id}").raise_for_status()
        sweep = http.get(path).raise_for_status().json()
        assert (sweep["status"], sweep["best_job_id"], sweep["deleted_jobs"]) == ("succeeded", heir, deleted)
        assert http.get(f"{path}/curves.csv").is_success
    assert figures(http, path, "iqm", "runs") == [(name, None, []) for name in "012"]

    submit(http)
    http.delete(f"/v1/jobs/{end_next(db, DIVERGED)}")
    submit(http)
    http.delete(f"/v1/jobs/{claim(db).job_id}")
    listed = http.get("/v1/sweeps").json()["items"]
    assert [sweep["status"] for sweep in listed] == ["cancelled", "failed", "succeeded"]


def test_pollers_share_one_reading_of_a_sweep_and_each_change_shows_at_once(http, db, monkeypatch):
    path, readings, get = submit(http, seeds=2), [], sweeps.get
    monkeypatch.setattr(sweeps, "get", lambda *arguments: readings.append(1) or get(*arguments))

    def poll():
        readings.clear()
        with ThreadPoolExecutor(8) as pool:
            sweep, *others = pool.map(lambda _: http.get(path).json(), range(8))
        assert (others, len(readings)) == ([sweep] * 7, 1)
        return [run["status"] for run in sweep["groups"][0]["runs"]], sweep["waiting_for"]

    first = claim(db)
    assert poll() == (["running", "queued"], "a worker: none is running")
    second = claim(db)
    lifecycle.hand_back(db, first)  # as many jobs as before are in each state
    assert poll() == (["queued", "running"], "a worker: none is running")
    workers.register(db, "worker", CPU_WORKER, 60)
    assert poll() == (["queued", "running"], None)
    lifecycle.finish(db, second, None, result_of(), None)
    assert poll() == (["queued", "succeeded"], None)
    sweeps.delete(db, sa.true())
    assert http.get(path).status_code == 404


def test_a_delete_that_is_cut_short_leaves_a_cancelled_sweep_to_delete_again(http, db, monkeypatch):
    monkeypatch.setattr(sweeps, "_BATCH_JOBS", 2)
    path, deletes = submit(http, seeds=5), itertools.count()

    @sa.event.listens_for(db.engine, "before_execute")
    def interrupt(_, statement, *__):
        if isinstance(statement, sa.Delete) and next(deletes):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        sweeps.delete(db, sa.true())
    sweep = http.get(path).json()
    assert (sweep["status"], sweep["counts"]["cancelled"], sweep["deleted_jobs"]) == ("cancelled", 3, 2)
    assert [http.delete(path).status_code for _ in range(2)] == [204, 404]


def test_a_cancel_and_a_delete_may_race_each_other_workers_and_heirs(http, db, monkeypatch):
    monkeypatch.setattr(sweeps, "_BATCH_JOBS", 16)

    def finish(attempt):
        with suppress(lifecycle.Fenced):
            lifecycle.finish(db, attempt, save_of(), result_of(), None)

    for _ in range(4):
        path = submit(http, seeds=40)
        parents = [end_next(db, 1, save_of()) for _ in range(12)]
        running = [claim(db), claim(db)]
        claim(db, lease_seconds=-1)
        heirs = {"base": {"device": "cuda"}, "grid": {"from_job": parents[::-1]}, "seeds": [1]}
        with ThreadPoolExecutor(8) as pool:
            answers = {
                pool.submit(http.post, "/v1/sweeps", json=heirs): {202, 422},
                pool.submit(http.post, f"{path}/cancel"): {200, 404},
                pool.submit(http.delete, f"/v1/jobs/{parents[5]}"): {204, 404},
                pool.submit(http.delete, path): {204},
            }
            chores = [
                *(pool.submit(finish, attempt) for attempt in running),
                pool.submit(lifecycle.expire, db),
            ]
        assert [chore.exception() for chore in chores] == [None] * 3
        for answer, allowed in answers.items():
            assert answer.result().status_code in allowed, answer.result().text
        assert http.get("/v1/jobs", params={"sweep": path.rpartition("/")[2]}).json()["items"] == []


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
@pytest.mark.parametrize("rival", ["cancel", "delete", "heirs"])
def test_whoever_needs_several_jobs_locks_the_oldest_first(http, db, rival):
    """Two that took them in different orders could deadlock."""
    path = submit(http, seeds=12)
    attempts = [claim(db) for _ in range(12)]
    for attempt in reversed(attempts):  # so that the table holds them newest first
        if rival == "cancel":
            lifecycle.hand_back(db, attempt)
        else:
            lifecycle.finish(db, attempt, save_of(), result_of(), None)
    oldest, *others = (attempt.job_id for attempt in attempts)
    heirs = {"base": {}, "grid": {"from_job": [*others, oldest]}, "seeds": [1]}
    method, url, body = {
        "cancel": ("POST", f"{path}/cancel", None),
        "delete": ("DELETE", path, None),
        "heirs": ("POST", "/v1/sweeps", heirs),
    }[rival]
    lock = sa.text("SELECT id FROM jobs WHERE id = ANY(:ids) FOR UPDATE SKIP LOCKED")
    with db.write() as connection:
        connection.exec_driver_sql("ANALYZE jobs")  # a small table is then read in its own order
    with ThreadPoolExecutor(1) as pool, db.write() as connection:
        connection.execute(lock, {"ids": [oldest]})
        answer = pool.submit(http.request, method, url, json=body)
        eventually(lambda: db.value(sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
        assert set(connection.scalars(lock, {"ids": others})) == set(others)
    assert answer.result().is_success
