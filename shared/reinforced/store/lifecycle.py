"""Every state that a job can move between. No other module writes `jobs.status`.

    (none)  -> queued      submit
    queued  -> running     claim       raises `attempts` and takes a lease
    queued  -> cancelled   cancel
    running -> running     renew, save, start_over, cancel (which only asks the worker to stop)
    running -> succeeded   finish
    running -> failed      finish; or lose, expire, once too many leases were lost with no new checkpoint
    running -> cancelled   finish; or hand_back, lose, expire, after a cancel
    running -> queued      hand_back, lose, expire
    any     -> (none)      delete, unless it is pinned

A worker's writes hold only while its attempt is the running one, and each is safe to repeat.
Whoever needs several rows locks jobs first, from the oldest, then their bundles, and then their sweep.
So none can deadlock.
"""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
import structlog

from reinforced.outcome import Progress, Result
from reinforced.resources import DEFAULT_OWNER, JobError, Status
from reinforced.spec import Spec
from reinforced.spec.validation import SpecError
from reinforced.store import bundles, litter, tags, turns
from reinforced.store.database import Database, Now, Where
from reinforced.store.series import Chunk
from reinforced.store.tables import Inheritance, StoredArtifact, StoredObject, chunks, jobs, sweeps
from reinforced.store.workers import Abilities

log = structlog.get_logger(__name__)

MAX_LOST_LEASES = 5
NO_CHECKPOINT = "that job left no checkpoint to train on from; name another"
_INSERT_ROWS = 200  # so that a large sweep is never in memory as text all at once

QUEUED = jobs.c.status == "queued"
RUNNING = jobs.c.status == "running"
UNFINISHED = jobs.c.status.in_(["queued", "running"])


class QueueFull(Exception):
    pass


class Pinned(Exception):
    pass


class Fenced(Exception):
    """The attempt is over: its job has ended, gone to another worker or been deleted."""


@dataclass(frozen=True)
class Attempt:
    job_id: str
    number: int
    spec: Spec
    progress: Progress
    checkpoint: StoredObject | None
    inheritance: Inheritance | None

    @property
    def current(self) -> Where:
        return (jobs.c.id == self.job_id) & (jobs.c.attempts == self.number) & RUNNING


@dataclass(frozen=True)
class Save:
    """History since the last save, with the objects that were uploaded at its end."""

    progress: Progress
    chunks: Sequence[Chunk]
    checkpoint: StoredObject | None
    artifacts: list[StoredArtifact]


def new_id() -> str:
    return secrets.token_hex(8)


def submit(connection: sa.Connection, rows: Sequence[dict[str, Any]], max_queued: int) -> list[str]:
    """Queue jobs in the caller's transaction. Each row holds a `spec` and any other columns."""
    queued = connection.execute(sa.select(sa.func.count()).where(QUEUED)).scalar_one()
    if queued + len(rows) > max_queued:
        raise QueueFull(
            f"{queued:,} jobs wait, and {len(rows):,} more would pass the limit of {max_queued:,}"
        )
    inheritances = _inherit(connection, {row["spec"].from_job for row in rows} - {None})
    bundles.use(connection, {row["spec"].code for row in rows} - {None})
    turns.join(connection, {row.get("owner", DEFAULT_OWNER) for row in rows})
    lean, job_ids = tags.share(connection, rows), [new_id() for _ in rows]
    complete = [
        row
        | _copied(row["spec"])
        | {
            "id": job_id,
            "priority": int("sweep_id" in row),
            "inheritance": inheritances.get(row["spec"].from_job),
        }
        for job_id, row in zip(job_ids, lean, strict=True)
    ]
    insert = jobs.insert().values(status="queued", created_at=Now()).returning(jobs.c.id, jobs.c.number)
    numbers: dict[str, int] = {}
    for start in range(0, len(complete), _INSERT_ROWS):
        numbers |= {
            job.id: job.number for job in connection.execute(insert, complete[start : start + _INSERT_ROWS])
        }
    tags.index(
        connection, {numbers[job_id]: row["spec"].tags for job_id, row in zip(job_ids, rows, strict=True)}
    )
    return job_ids


def _copied(spec: Spec) -> dict[str, Any]:
    """What queries need of a spec."""
    return {
        "env": spec.env,
        "device": spec.device,
        "name": spec.name.casefold(),
        "seed": spec.seed,
        "has_target": spec.stop.target_return is not None or spec.stop.target_score is not None,
        "from_job": spec.from_job,
        "code": spec.code,
    }


def _inherit(connection: sa.Connection, job_ids: set[str]) -> dict[str, Inheritance]:
    if not job_ids:
        return {}
    # The lock holds off a delete until the janitor can see that these objects are needed.
    query = sa.select(*jobs.c["id", "checkpoint", "artifacts"]).order_by(jobs.c.number)
    query = query.where(jobs.c.id.in_(job_ids), jobs.c.checkpoint.is_not(None)).with_for_update(read=True)
    found = {}
    for parent in connection.execute(query):
        policies = (each for each in parent.artifacts if each.name == "policy.safetensors")
        found[parent.id] = Inheritance(checkpoint=parent.checkpoint, policy=next(policies, None))
    if bare := job_ids - found.keys():
        raise SpecError.at("from_job", min(bare), NO_CHECKPOINT)
    return found


def claim(db: Database, worker_id: str, abilities: Abilities, lease_seconds: float) -> Attempt | None:
    """Take the next job that a worker can run, of the owner whose turn it is."""
    waiting = QUEUED & abilities.can_run()
    for owner in turns.owners_with(db, waiting):
        theirs = sa.select(jobs.c.number).where(waiting, jobs.c.owner == owner)
        first = theirs.order_by(*turns.ORDER).limit(1).with_for_update(skip_locked=True)
        take = (
            jobs.update()
            .where(jobs.c.number == first.correlate(None).scalar_subquery())
            .values(
                status="running",
                attempts=jobs.c.attempts + 1,
                worker_id=worker_id,
                lease_expires_at=Now() + lease_seconds,
                started_at=sa.func.coalesce(jobs.c.started_at, Now()),
            )
            .returning(*jobs.c["id", "attempts", "spec", "saved_progress", "checkpoint", "inheritance"])
        )
        with db.write() as connection:
            if taken := connection.execute(take).first():
                turns.served(connection, owner)
                return Attempt(*taken)
    return None


def renew(
    db: Database, attempt: Attempt, lease_seconds: float, progress: Progress, waiting_for: str | None = None
) -> bool:
    """Extend the lease, and tell whether someone has asked to cancel the job."""
    update = jobs.update().where(attempt.current)
    update = update.values(lease_expires_at=Now() + lease_seconds, progress=progress, waiting_for=waiting_for)
    if rows := db.rows(update.returning(jobs.c.cancel_requested)):
        return bool(rows[0].cancel_requested)
    raise Fenced


def save(db: Database, attempt: Attempt, saved: Save) -> None:
    with db.write() as connection:
        _save(db, connection, attempt, saved)


def start_over(db: Database, attempt: Attempt) -> None:
    """Forget all that a job has saved. Its checkpoint is lost, and the same spec gives the same run again."""
    fresh = jobs.update().values(
        progress=Progress(), saved_progress=Progress(), checkpoint=None, artifacts=[]
    )
    with db.write() as connection:
        if not connection.execute(fresh.where(attempt.current)).rowcount:
            raise Fenced
        connection.execute(chunks.delete().where(chunks.c.job_id == attempt.job_id))


def finish(
    db: Database, attempt: Attempt, saved: Save | None, result: Result | None, error: JobError | None
) -> Status:
    """End a job. With neither a result nor an error it was cancelled."""
    status: Status = "succeeded" if result else "failed" if error else "cancelled"
    outcome: dict[str, Any] = {"result": result, "error": error}
    if result:
        settings, random = attempt.spec.evaluation, result.evaluation.random
        metrics = getattr(result.evaluation, settings.mode).metrics
        outcome |= {
            "score": result.evaluation.ranking(settings),
            "random_score": random.mean_of(settings.metric) if random else None,
            "metrics": {name: metric.mean for name, metric in metrics.items()} or None,
            "steps_to_target": result.steps_to_target,
        }
    with db.write() as connection:
        if saved:
            _save(db, connection, attempt, saved)
        if not _end(connection, attempt.current, status, **outcome):
            raise Fenced
    return status


def hand_back(db: Database, attempt: Attempt) -> None:
    """Give a job up in good order, which never counts against it."""
    _release(db, attempt.current, lost=0)


def lose(db: Database, attempt: Attempt) -> None:
    """Give a job up because something outside it killed its trainer."""
    _release(db, attempt.current, lost=1)


def expire(db: Database) -> None:
    """Take jobs away from workers that have fallen silent."""
    expired = RUNNING & (jobs.c.lease_expires_at < Now())
    if db.value(sa.select(sa.exists().where(expired))):
        for job_id in _release(db, expired, lost=1):
            log.warning("lease expired", job_id=job_id)


def cancel(connection: sa.Connection, which: Where) -> int:
    """End queued jobs, and ask the workers of running ones to stop. Returns how many there were."""
    ask = jobs.update().where(_oldest_first(which & UNFINISHED)).values(cancel_requested=True)
    asked = connection.execute(ask).rowcount
    _end(connection, which & QUEUED, "cancelled")
    return asked


def delete(connection: sa.Connection, which: Where) -> int:
    """Remove unpinned jobs with their histories, and leave their objects to the janitor."""
    remove = jobs.delete().where(_oldest_first(which & ~jobs.c.pinned))
    deleted = connection.execute(remove.returning(*jobs.c["id", "sweep_id", "status", "code"])).all()
    litter.note(connection, [job.id for job in deleted])
    bundles.let_go(connection, {job.code for job in deleted} - {None})
    for sweep_id in sorted({job.sweep_id for job in deleted} - {None}):
        # A sweep's status follows from its jobs', and must outlast them.
        its_row = sweeps.c.id == sweep_id
        tally = Counter(job.status for job in deleted if job.sweep_id == sweep_id)
        tally.update(connection.scalar(sa.select(sweeps.c.deleted).where(its_row).with_for_update()))
        connection.execute(sweeps.update().where(its_row).values(deleted=tally))
    return len(deleted)


def refuse_if_pinned(db: Database, which: Where) -> None:
    if job_id := db.value(sa.select(jobs.c.id).where(which, jobs.c.pinned).limit(1)):
        raise Pinned(f"job {job_id} is pinned; unpin it first")


def _oldest_first(which: Where) -> Where:
    """The same jobs. By itself, a statement would lock them in whatever order it came upon them."""
    locked = sa.select(jobs.c.number).where(which).order_by(jobs.c.number).with_for_update()
    return jobs.c.number.in_(locked.correlate(None))


def _save(db: Database, connection: sa.Connection, attempt: Attempt, saved: Save) -> None:
    values: dict[str, Any] = {"progress": saved.progress, "saved_progress": saved.progress}
    if saved.checkpoint:
        values |= {"checkpoint": saved.checkpoint, "lost_leases": 0}
    if saved.artifacts:
        values["artifacts"] = saved.artifacts
    if not connection.execute(jobs.update().where(attempt.current).values(values)).rowcount:
        raise Fenced
    if saved.chunks:
        # They are there already if this save was committed but the answer was lost.
        rows = [chunk._asdict() | {"job_id": attempt.job_id} for chunk in saved.chunks]
        connection.execute(db.insert(chunks).on_conflict_do_nothing(), rows)


def _release(db: Database, which: Where, lost: int) -> Sequence[str]:
    requeue = jobs.update().where(_oldest_first(which)).returning(jobs.c.id)
    requeue = requeue.values(status="queued", lost_leases=jobs.c.lost_leases + lost, **_UNLEASED)
    message = (
        f"its worker was killed or lost {MAX_LOST_LEASES} times in a row before it could save any progress; "
        "the job may need more memory than the workers have"
    )
    with db.write() as connection:
        job_ids = connection.scalars(requeue).all()
        released = jobs.c.id.in_(job_ids) & QUEUED
        cancelled = _end(connection, released & jobs.c.cancel_requested, "cancelled")
        hopeless = released & (jobs.c.lost_leases >= MAX_LOST_LEASES)
        failed = _end(connection, hopeless, "failed", error=JobError(code="worker_lost", message=message))
    for job_id in cancelled:
        log.info("job cancelled", job_id=job_id)
    for job_id in failed:
        log.info("job failed", job_id=job_id, error=message)
    return job_ids


def _end(connection: sa.Connection, which: Where, status: Status, **outcome: Any) -> Sequence[str]:
    update = jobs.update().where(which).returning(jobs.c.id)
    update = update.values(status=status, finished_at=Now(), inheritance=None, **_UNLEASED, **outcome)
    ended = connection.scalars(update).all()
    litter.note(connection, ended)
    return ended


# Progress falls back to what was saved, so that it agrees with the history.
_UNLEASED = {
    "worker_id": None,
    "lease_expires_at": None,
    "waiting_for": None,
    "progress": jobs.c.saved_progress,
}
