"""The state machine, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from reinforced.chores.reconciler import LeaseWatch
from reinforced.outcome import Progress
from reinforced.resources import JobError, SweepRequest
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import SpecError
from reinforced.store import Unavailable, history, jobs, lifecycle, submissions, sweeps, tables, workers
from reinforced.store.database import Database
from reinforced.store.lifecycle import Fenced
from reinforced.store.series import EPISODES
from reinforced_migrations import upgrade
from tests.processes import eventually
from tests.service.samples import CHECKPOINT, CPU_WORKER, claim, queue_job, result_of, save_of

EXPIRED = -1


def cancel(db, job_id):
    with db.write() as connection:
        lifecycle.cancel(connection, tables.jobs.c.id == job_id)


def queue_sweep(db, seeds, max_queued=1000):
    request = SweepRequest(base={"env": "CartPole-v1"}, seeds=seeds)
    return sweeps.create(db, request, [({}, resolve(request.base))], {}, max_queued)


def test_the_migrations_match_the_models_and_can_run_twice(db):
    upgrade(db)
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_that_was_never_migrated_is_unavailable(postgresql):
    bare = Database(Settings(database_url=postgresql.create_database()))
    with pytest.raises(Unavailable, match="reinforced migrate"):
        workers.live(bare)
    bare.engine.dispose()


def test_single_jobs_go_before_a_sweep_and_otherwise_the_oldest_goes_first(db):
    sweep_id = queue_sweep(db, [1, 2])
    singles = [queue_job(db), queue_job(db)]
    of_sweep = [run.job_id for run in sweeps.get(db, sweep_id).runs]
    assert [claim(db).job_id for _ in range(4)] == singles + of_sweep
    assert claim(db) is None


def test_a_job_goes_only_to_a_worker_with_its_device_and_its_environment(db):
    on_gpu, elsewhere = queue_job(db, device="cuda"), queue_job(db, env="Acrobot-v1")
    assert jobs.get(db, on_gpu).waiting_for == "a worker: none is running"
    workers.register(db, "worker", CPU_WORKER, 60)
    assert claim(db) is None
    assert "GPU" in jobs.get(db, on_gpu).waiting_for
    assert "Acrobot-v1" in jobs.get(db, elsewhere).waiting_for
    assert jobs.get(db, queue_job(db)).waiting_for is None
    assert claim(db, abilities=replace(CPU_WORKER, devices=["cpu", "cuda"])).job_id == on_gpu


def test_workers_that_race_claim_each_job_once(db):
    queued = [queue_job(db) for _ in range(40)]
    with ThreadPoolExecutor(8) as pool:
        batches = pool.map(lambda _: list(iter(lambda: claim(db), None)), range(8))
    assert sorted(attempt.job_id for batch in batches for attempt in batch) == sorted(queued)


def test_a_worker_that_was_thought_dead_can_write_nothing(db):
    job_id = queue_job(db)
    zombie = claim(db, EXPIRED)
    lifecycle.expire(db)
    heir = claim(db)
    for write in (
        lambda: lifecycle.renew(db, zombie, 60, Progress(steps=1)),
        lambda: lifecycle.save(db, zombie, save_of()),
        lambda: lifecycle.finish(db, zombie, save_of(), result_of(), None),
        lambda: lifecycle.finish(db, zombie, None, None, None),
    ):
        with pytest.raises(Fenced):
            write()
    lifecycle.hand_back(db, zombie)
    job = jobs.get(db, job_id)
    assert (job.status, job.attempts, job.progress, heir.number) == ("running", 2, Progress(), 2)
    assert history.length(db, job_id, EPISODES) == 0


def test_a_job_resumes_from_its_last_save_and_a_repeated_save_adds_nothing(db):
    job_id = queue_job(db)
    first = claim(db)
    lifecycle.save(db, first, save_of(3))
    lifecycle.save(db, first, save_of(3))
    lifecycle.renew(db, first, EXPIRED, Progress(episodes=9))
    lifecycle.expire(db)
    assert jobs.get(db, job_id).progress.episodes == history.length(db, job_id, EPISODES) == 3
    assert claim(db).checkpoint == CHECKPOINT


def test_only_lost_leases_in_a_row_without_a_checkpoint_fail_a_job(db):
    job_id = queue_job(db)

    def lose_all_but_one():
        for _ in range(lifecycle.MAX_LOST_LEASES - 1):
            claim(db, EXPIRED)
            lifecycle.expire(db)

    lose_all_but_one()
    for _ in range(10):
        lifecycle.hand_back(db, claim(db))
    attempt = claim(db)
    lifecycle.save(db, attempt, save_of())
    lifecycle.hand_back(db, attempt)
    lose_all_but_one()
    assert jobs.status(db, job_id) == "queued"
    lifecycle.lose(db, claim(db))
    assert jobs.get(db, job_id).error.code == "worker_lost"


def test_leases_do_not_expire_until_the_database_has_been_up_for_a_whole_one(db):
    job_id = queue_job(db)
    claim(db, EXPIRED)
    LeaseWatch(db, lease_seconds=60).check()
    assert jobs.status(db, job_id) == "running"
    watch = LeaseWatch(db, lease_seconds=0.5)
    eventually(lambda: watch.check() or jobs.status(db, job_id) == "queued")


def test_a_cancel_ends_a_queued_job_and_survives_the_loss_of_a_running_one(db):
    running, queued = queue_job(db), queue_job(db)
    attempt = claim(db)
    cancel(db, queued)
    cancel(db, running)
    assert (jobs.status(db, queued), jobs.status(db, running)) == ("cancelled", "running")
    assert lifecycle.renew(db, attempt, EXPIRED, Progress()) is True
    lifecycle.expire(db)
    assert jobs.status(db, running) == "cancelled"


def test_a_job_ends_once(db):
    job_id = queue_job(db)
    attempt = claim(db)
    error = JobError(code="env_error", message="any text, even \x00")
    lifecycle.finish(db, attempt, None, None, error)
    cancel(db, job_id)
    with pytest.raises(Fenced):
        lifecycle.finish(db, attempt, None, result_of(), None)
    job = jobs.get(db, job_id)
    assert (job.status, job.error, job.result) == ("failed", error, None)


def test_a_sweep_that_would_overfill_the_queue_leaves_nothing(db):
    with pytest.raises(lifecycle.QueueFull):
        queue_sweep(db, [1, 2, 3], max_queued=2)
    assert sweeps.page(db, 10, None).items == jobs.page(db, 10, None, None).items == []


def test_twin_submissions_that_race_make_one_job(db):
    spec = resolve({"env": "CartPole-v1"})

    def create(stamp):
        with db.write() as connection:
            return lifecycle.submit(connection, [{"spec": spec} | stamp], 100)[0]

    with ThreadPoolExecutor(8) as pool:
        ids = set(
            pool.map(lambda _: submissions.once(db, tables.jobs, "default", "key", spec, create), range(16))
        )
    assert ids == {job.id for job in jobs.page(db, 50, None, None).items}
    assert len(ids) == 1
    with pytest.raises(SpecError, match="another body"):
        submissions.once(db, tables.jobs, "default", "key", spec.model_copy(update={"name": "other"}), create)


def test_lists_page_newest_first_under_any_filters(db):
    ids = [queue_job(db, env=["CartPole-v1", "Acrobot-v1"][i % 2], tags=[f"t{i % 3}"] * 2) for i in range(12)]
    cancel(db, ids[6])

    def listed(tag=None, **equal):
        found, before = [], None
        while True:
            page = jobs.page(db, 2, before, tag, **equal)
            found += [ids.index(job.id) for job in page.items]
            if page.next_cursor is None:
                return found
            before = int(page.next_cursor)

    assert listed() == list(range(11, -1, -1))
    assert listed("t0") == [9, 6, 3, 0]
    assert listed("t0", env="CartPole-v1") == [6, 0]
    assert listed("t0", env="CartPole-v1", status="queued") == [0]
    assert listed("nothing") == []
    [backlog] = jobs.backlog(db)
    assert (backlog.device, backlog.queued) == ("cpu", 11)


@pytest.mark.parametrize("setting", ["idle_in_transaction_session_timeout = 1", "transaction_read_only = on"])
def test_a_frozen_transaction_or_a_read_only_server_counts_as_an_outage(postgresql, tmp_path, setting):
    db = Database(Settings(data_dir=tmp_path, database_url=postgresql.create_database()))

    def write():
        with db.write() as connection:
            connection.exec_driver_sql(f"SET LOCAL {setting}")
            time.sleep(0.3)
            connection.exec_driver_sql("CREATE TABLE anything ()")

    with pytest.raises(Unavailable):
        write()
    db.engine.dispose()
