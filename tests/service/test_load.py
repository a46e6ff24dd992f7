"""Crowds, large sweeps and slow clients make requests wait, and never fail."""

import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from itertools import islice

import psycopg
import pytest
import sqlalchemy as sa

from reinforced.settings import Settings
from reinforced.store import Unavailable, jobs, lifecycle
from reinforced.store.database import Database
from reinforced_migrations import upgrade
from tests.pgbouncer import PgBouncer
from tests.processes import Service, eventually
from tests.service.samples import BRIEF, LONG_TAGS, claim, queue_job, result_of, save_of

CROWD = 40


@contextmanager
def migrated(url):
    db = Database(Settings(database_url=url))
    upgrade(db)
    yield db
    db.engine.dispose()


@contextmanager
def stalled(url):
    """The server is alive, but whoever touches a job waits, and keeps its connection meanwhile."""
    with psycopg.connect(url) as connection:
        connection.execute("LOCK TABLE jobs")
        yield


def connections(db):
    return db.value(sa.text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"))


def test_a_crowd_queues_however_long_a_live_database_takes(postgresql):
    url = postgresql.create_database()
    with migrated(url) as db, ThreadPoolExecutor(CROWD) as pool:
        with stalled(url):
            submissions = [pool.submit(queue_job, db) for _ in range(CROWD)]
            time.sleep(3)  # longer than a silent server is given
        assert len({submission.result() for submission in submissions}) == CROWD


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_sqlites_writers_wait_out_their_own_process_and_give_up_together_on_another(db):
    @sa.event.listens_for(db.engine, "checkout")
    def impatient(connection, *_):
        connection.execute("PRAGMA busy_timeout = 500")

    with ThreadPoolExecutor(CROWD) as pool:
        with db.write():
            submissions = [pool.submit(queue_job, db) for _ in range(CROWD)]
            time.sleep(1)
        assert len({submission.result() for submission in submissions}) == CROWD
        with closing(sqlite3.connect(db.engine.url.database)) as other:
            other.execute("BEGIN IMMEDIATE")
            refused = as_completed([pool.submit(queue_job, db) for _ in range(CROWD)], timeout=15)
            assert {type(submission.exception()) for submission in refused} == {Unavailable}


def test_a_process_keeps_three_connections_once_a_stall_is_over(postgresql):
    with migrated(postgresql.create_database()) as db:
        with ExitStack() as threads:
            for _ in range(5):
                threads.enter_context(db.read())
        eventually(lambda: connections(db) == 3, seconds=10)


def test_a_queue_for_connections_is_sent_away_when_the_database_freezes(postgresql):
    url = postgresql.create_database()
    with migrated(url) as db, ThreadPoolExecutor(CROWD) as pool, stalled(url):
        reads = [pool.submit(jobs.status, db, "any") for _ in range(CROWD)]
        with psycopg.connect(url, autocommit=True) as observer:
            blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            eventually(lambda: observer.execute(blocked).fetchone()[0] >= 10)
        postgresql.freeze()
        try:
            waiting = islice(as_completed(reads, timeout=15), CROWD - 10)
            assert {type(read.exception()) for read in waiting} == {Unavailable}
        finally:
            postgresql.thaw()


def test_pgbouncer_may_give_each_transaction_another_connection(postgresql):
    def live_through(db):
        queue_job(db, tags=["tag"])
        attempt = claim(db)
        lifecycle.finish(db, attempt, save_of(), result_of(), None)
        return jobs.get(db, attempt.job_id).status

    setting = "SHOW idle_in_transaction_session_timeout"
    with PgBouncer(postgresql) as bouncer, migrated(bouncer.instead_of(postgresql.create_database())) as db:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(live_through, [db] * 20)) == {"succeeded"}
        for _ in range(2):
            with db.write() as connection:
                assert connection.exec_driver_sql(setting).scalar() == "10s"
        assert db.value(sa.text(setting)) == "0"  # nothing is left behind for the bouncer's other clients
        postgresql.freeze()
        try:
            with pytest.raises(Unavailable):
                jobs.status(db, "any")
        finally:
            postgresql.thaw()


def test_stalled_uploads_leave_room_for_other_requests(idle):
    head = f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {idle.token}\r\n"
    with ExitStack() as uploads:
        for _ in range(720):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", idle.http.base_url.port)))
            upload.sendall(f"{head}Content-Length: 100\r\n\r\n{{".encode())
        # On a new connection, which is accepted after theirs.
        with socket.create_connection(("127.0.0.1", idle.http.base_url.port), timeout=20) as probe:
            probe.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert probe.recv(12) == b"HTTP/1.1 200"
        idle.submit(BRIEF)


def test_the_largest_sweep_with_the_longest_tags_neither_fails_other_jobs_nor_swells_the_api(tmp_path):
    request = {"base": BRIEF | {"tags": LONG_TAGS}, "seeds": list(range(5000))}
    with Service(tmp_path, workers=0) as service, ThreadPoolExecutor(1) as pool:
        api = service.family()[-1]
        before = peak = api.memory_info().rss
        sweep = pool.submit(service.http.post, "/v1/sweeps", json=request)
        with ThreadPoolExecutor(8) as others:
            singles = []
            while not sweep.done():
                singles.append(others.submit(service.submit, BRIEF))
                peak = max(peak, api.memory_info().rss)
                time.sleep(0.2)
        assert sweep.result().json()["counts"]["queued"] == 5000
        assert [single.exception() for single in singles] == [None] * len(singles)
        assert peak - before < 100 * 2**20
        # Writing every job's tags would hold the lock for long on a slow disk, if not on this one.
        assert sum(file.stat().st_size for file in service.data_dir.glob("reinforced.db*")) < 128 * 2**20
        [job] = service.get("/v1/jobs", tag=LONG_TAGS[7], limit=1)["items"]
        assert job["spec"]["tags"] == job["request"]["tags"] == LONG_TAGS
        assert service.get("/v1/jobs", tag=LONG_TAGS[7][:-1])["items"] == []
