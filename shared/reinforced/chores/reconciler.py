"""Repairs what crashes leave behind. Every API and worker process runs it, safely at the same time."""

import math
import threading
import time

import sqlalchemy as sa

from reinforced.chores import every
from reinforced.resources import FINISHED
from reinforced.settings import Settings
from reinforced.store import bundles, lifecycle, replays, sweeps, tables
from reinforced.store.database import Database, Now
from reinforced.store.objects import Objects
from reinforced.store.tables import jobs, litter

_BATCH = 200
_RETRY_SECONDS = 30


def start(settings: Settings, db: Database, objects: Objects, until: threading.Event) -> None:
    """Leases have a thread to themselves, so that a stalled object store cannot hold up a job."""

    def tidy() -> None:
        if settings.retention_days:
            delete_expired(db, settings.retention_days * 24 * 3600)
        bundles.free_unused(db)
        collect_litter(db, objects)

    def make_room() -> None:
        db.shrink()
        db.keep_reserve()

    every(min(1, settings.lease_seconds / 10), LeaseWatch(db, settings.lease_seconds).check, until)
    every(1, tidy, until)
    every(1, make_room, until)


class LeaseWatch:
    """Expires leases, but only once the database has been up for a whole one: nobody renews without it."""

    def __init__(self, db: Database, lease_seconds: float) -> None:
        self._db = db
        self._lease_seconds = lease_seconds
        self._last_seen = self._up_since = -math.inf

    def check(self) -> None:
        self._db.value(sa.select(1))
        now = time.monotonic()
        if now - self._last_seen > self._lease_seconds / 2:
            self._up_since = now
        self._last_seen = now
        if now - self._up_since >= self._lease_seconds:
            lifecycle.expire(self._db)


def delete_expired(db: Database, retention_seconds: float) -> None:
    """A sweep goes as a whole, when its last job does, so that its statistics never change.

    So a pinned job keeps its sweep.
    """
    cutoff = Now() - retention_seconds
    old = sa.select(jobs.c.id).where(jobs.c.finished_at < cutoff, jobs.c.sweep_id.is_(None), ~jobs.c.pinned)
    if job_ids := [row.id for row in db.rows(old.limit(_BATCH))]:
        with db.write() as connection:
            lifecycle.delete(connection, jobs.c.id.in_(job_ids))
    recent = jobs.c.finished_at.is_(None) | (jobs.c.finished_at >= cutoff) | jobs.c.pinned
    in_use = sa.exists().where(jobs.c.sweep_id == tables.sweeps.c.id, recent)
    stale = sa.select(tables.sweeps.c.id).where(tables.sweeps.c.created_at < cutoff, ~in_use).limit(1)
    if sweep_id := db.value(stale):
        sweeps.delete(db, tables.sweeps.c.id == sweep_id)


def collect_litter(db: Database, objects: Objects) -> None:
    """Remove the objects of deleted jobs, dead attempts, old checkpoints and unused bundles."""
    due = litter.c.due_at < Now()
    numbers = [row.number for row in db.rows(sa.select(litter.c.number).where(due).limit(_BATCH))]
    if not numbers:
        return
    objects.marker.require()  # in any other store, there would seem to be nothing to remove
    # Postponing claims them, and brings back whichever is not done.
    postpone = litter.update().where(litter.c.number.in_(numbers), due).values(due_at=Now() + _RETRY_SECONDS)
    claimed = db.rows(postpone.returning(litter.c.number, litter.c.folder))
    done = [row.number for row in claimed if _clear(db, objects, row.folder)]
    with db.write() as connection:
        connection.execute(litter.delete().where(litter.c.number.in_(done)))


def _clear(db: Database, objects: Objects, folder: str) -> bool:
    if bundles.is_in(db, folder):
        return True
    # Listed before the row is read: whatever was uploaded by then is either in the row or still in the works.
    keys = objects.keys(folder)
    for job in db.rows(
        sa.select(*jobs.c["status", "replay", "checkpoint", "artifacts"]).where(jobs.c.id == folder)
    ):
        if job.status not in FINISHED or job.replay in replays.PENDING:
            return False
        keys -= {stored.key for stored in (job.checkpoint, *job.artifacts) if stored}
    if not keys:
        return True
    heirs = sa.select(jobs.c.inheritance).where(jobs.c.from_job == folder, jobs.c.inheritance.is_not(None))
    needed = {stored.key for row in db.rows(heirs.distinct()) for _, stored in row.inheritance if stored}
    objects.delete(keys - needed)
    return not keys & needed
