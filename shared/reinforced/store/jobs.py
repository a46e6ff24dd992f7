"""Reading jobs, and editing their labels. Whatever else changes one is in `lifecycle` or `replays`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from reinforced.outcome import Progress
from reinforced.resources import FINISHED, Job, JobChanges, Page, Status
from reinforced.store import tables, tags, turns, workers
from reinforced.store.database import Database, Now, Row
from reinforced.store.lifecycle import QUEUED, UNFINISHED
from reinforced.store.tables import StoredArtifact, jobs

_JOBS = sa.select(
    *jobs.c["number", "priority", "device"],
    tags.SHARED,
    *(column for column in jobs.c if column.name in Job.model_fields),
)
_BY_ID = jobs.c.id == sa.bindparam("id")
_JOB = _JOBS.where(_BY_ID)
_STATUS = sa.select(jobs.c.status).where(_BY_ID)
_ARTIFACTS = sa.select(jobs.c.artifacts).where(_BY_ID)
_SAVED_PROGRESS = sa.select(jobs.c.saved_progress).where(_BY_ID)
_STATUSES = sa.select(jobs.c.id, jobs.c.status).where(jobs.c.id.in_(sa.bindparam("ids", expanding=True)))


@dataclass(frozen=True)
class Backlog:
    device: str
    queued: int
    oldest_seconds: float


def get(db: Database, job_id: str) -> Job | None:
    return next(iter(_documents(db, db.rows(_JOB, id=job_id))), None)


def status(db: Database, job_id: str) -> Status | None:
    found: Status | None = db.value(_STATUS, id=job_id)
    return found


def owner(db: Database, job_id: str) -> str | None:
    found: str | None = db.value(sa.select(jobs.c.owner).where(_BY_ID), id=job_id)
    return found


def edit(db: Database, job_id: str, changes: JobChanges) -> None:
    """The request changes with the spec, so that a job made from either has the new labels."""
    labels = changes.model_dump(include={"name", "tags"}, exclude_none=True)
    with db.write() as connection:
        if not (row := connection.execute(_JOB.with_for_update(of=jobs), {"id": job_id}).first()):
            return
        job = tags.restore(row._asdict())
        spec = job["spec"].model_copy(update=labels)
        connection.execute(
            jobs.update()
            .where(jobs.c.number == row.number)
            .values(
                spec=spec,
                request=job["request"] and job["request"] | labels,
                name=spec.name.casefold(),
                tag_list=None,
                pinned=row.pinned if changes.pinned is None else changes.pinned,
            )
        )
        connection.execute(tables.tags.delete().where(tables.tags.c.job_number == row.number))
        tags.index(connection, {row.number: spec.tags})


def has_checkpoint(db: Database, job_id: str) -> bool:
    return db.value(sa.select(jobs.c.checkpoint).where(_BY_ID), id=job_id) is not None


def artifacts(db: Database, job_id: str) -> list[StoredArtifact]:
    """Until the job ends, each checkpoint replaces them."""
    return db.value(_ARTIFACTS, id=job_id) or []


def saved_progress(db: Database, job_id: str) -> Progress | None:
    """As far as its history goes."""
    found: Progress | None = db.value(_SAVED_PROGRESS, id=job_id)
    return found


def unfinished(db: Database, job_ids: Collection[str]) -> set[str]:
    return {row.id for row in db.rows(_STATUSES, ids=list(job_ids)) if row.status not in FINISHED}


def page(
    db: Database,
    limit: int,
    before: int | None,
    tag: str | None,
    search: str | None = None,
    **equal: str | None,
) -> Page[Job]:
    """Newest first. `equal` filters by columns; None leaves a filter out."""
    filters = [jobs.c[name] == value for name, value in equal.items() if value is not None]
    if text := (search or "").strip().casefold():
        filters.append(
            jobs.c.name.contains(text, autoescape=True) | jobs.c.id.startswith(text, autoescape=True)
        )
    number = jobs.c.number
    if tag is not None and filters:
        filters.append(tags.jobs_with(db, tag))
    elif tag is not None:
        number, filters = tables.tags.c.job_number, [tables.tags.c.tag == tag]
    if before is not None:
        filters.append(number < before)
    # The page is chosen from an index alone, and only then are its rows read.
    chosen = sa.select(number).where(*filters).order_by(number.desc()).limit(limit + 1).correlate(None)
    rows = db.rows(_JOBS.where(jobs.c.number.in_(chosen)).order_by(jobs.c.number.desc()))
    cursor = str(rows[limit - 1].number) if len(rows) > limit else None
    return Page[Job](items=_documents(db, rows[:limit]), next_cursor=cursor)


def counts(db: Database, *, finished: bool) -> dict[Status, int]:
    query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
    return {row[0]: row[1] for row in db.rows(query if finished else query.where(UNFINISHED))}


def backlog(db: Database) -> list[Backlog]:
    by_device = sa.select(
        jobs.c.device, sa.func.count().label("queued"), sa.func.min(jobs.c.number).label("oldest")
    )
    queues = by_device.where(QUEUED).group_by(jobs.c.device).subquery()
    query = sa.select(queues.c.device, queues.c.queued, Now() - jobs.c.created_at)
    return [Backlog(*row) for row in db.rows(query.where(jobs.c.number == queues.c.oldest))]


def _documents(db: Database, rows: Sequence[Row]) -> list[Job]:
    queued = [row for row in rows if row.status == "queued"]
    fleet, places = (workers.live(db), turns.places(db, queued)) if queued else ([], {})
    reasons = [
        workers.why_waiting(row.spec.env, row.spec.device, fleet)
        if row.status == "queued"
        else row.waiting_for
        for row in rows
    ]
    return [
        Job(**tags.restore(row._asdict()) | {"waiting_for": reason, "queue_position": places.get(row.number)})
        for row, reason in zip(rows, reasons, strict=True)
    ]
