"""Sweeps: a row that names a set of ordinary jobs. Its status follows from theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from reinforced.groups import Group, describe, overlay
from reinforced.resources import DEFAULT_OWNER, Page, Status, SweepRequest, SweepSetting, SweepSummary
from reinforced.spec import Evaluation
from reinforced.store import lifecycle, workers
from reinforced.store.database import Database, Now, Row, Where
from reinforced.store.submissions import Stamp
from reinforced.store.tables import jobs, sweeps

_BATCH_JOBS = 200
_SUMMARIES = sa.select(
    *sweeps.c["number", "id", "owner", "name", "env", "cancelled", "deleted", "created_at"]
)


class Run(NamedTuple):
    job_id: str
    group: int
    status: Status
    seed: int
    device: str
    has_target: bool
    score: float | None
    steps_to_target: int | None
    metrics: dict[str, float] | None = None
    random_score: float | None = None


_RUNS = sa.select(*jobs.c["id", "sweep_group", *Run._fields[2:]]).order_by(jobs.c.number)


@dataclass(frozen=True)
class StoredSweep:
    summary: SweepSummary
    request: dict[str, Any]
    settings: list[SweepSetting]
    runs: list[Run]
    has_threshold: bool
    waiting_for: str | None
    evaluation: Evaluation
    """Its `metric` and `direction`."""

    def groups(self) -> list[tuple[SweepSetting, list[Run]]]:
        members: list[list[Run]] = [[] for _ in self.settings]
        for run in self.runs:
            members[run.group].append(run)
        return list(zip(self.settings, members, strict=True))


def create(
    db: Database, request: SweepRequest, groups: Sequence[Group], stamp: Stamp, max_queued: int
) -> str:
    """All or nothing. Jobs queue seed by seed, so that every group has a first result early."""
    sweep_id, asked = lifecycle.new_id(), request.model_dump(exclude_unset=True)
    rows = [
        {
            "spec": spec.model_copy(update={"seed": seed}),
            "request": overlay(asked["base"], setting) | {"seed": seed},
            "owner": stamp.get("owner", DEFAULT_OWNER),
            "sweep_id": sweep_id,
            "sweep_group": index,
        }
        for seed in request.seeds
        for index, (setting, spec) in enumerate(groups)
    ]
    insert = sweeps.insert().values(
        id=sweep_id,
        name=request.base.name,
        env=groups[0][1].env,
        request=asked,
        settings=describe(groups),
        metric=groups[0][1].evaluation.metric,
        direction=groups[0][1].evaluation.direction,
        created_at=Now(),
        **stamp,
    )
    with db.write() as connection:
        connection.execute(insert)
        lifecycle.submit(connection, rows, max_queued)
    return sweep_id


def get(db: Database, sweep_id: str) -> StoredSweep | None:
    # The jobs are read first, so that the row accounts for any that a delete has taken meanwhile.
    runs = [Run(*row) for row in db.rows(_RUNS.where(jobs.c.sweep_id == sweep_id))]
    if not (found := db.rows(sa.select(sweeps).where(sweeps.c.id == sweep_id))):
        return None
    [sweep] = found
    summary = _summary(sweep, Counter(run.status for run in runs))
    ranking = Evaluation(metric=sweep.metric, direction=sweep.direction)
    return StoredSweep(
        summary, sweep.request, sweep.settings, runs, *_prospects(db, sweep.env, runs), ranking
    )


def version(db: Database, sweep_id: str) -> object:
    """Cheap, and different whenever `get` would be: a job returns to a state only by a new attempt."""
    if not (found := db.rows(_SUMMARIES.where(sweeps.c.id == sweep_id))):
        return None
    kind = jobs.c["status", "device"]
    query = sa.select(*kind, sa.func.count(), sa.func.sum(jobs.c.attempts)).group_by(*kind).order_by(*kind)
    tally = db.rows(query.where(jobs.c.sweep_id == sweep_id))
    return found, tally, _prospects(db, found[0].env, tally)


def _prospects(db: Database, env_id: str, runs: Iterable[Run | Row]) -> tuple[bool, str | None]:
    """What the workers decide: whether the environment has a threshold, and what queued jobs wait for."""
    env = workers.catalogue(db).get(env_id)
    devices = sorted({run.device for run in runs if run.status == "queued"})
    fleet = workers.live(db) if devices else []
    reasons = (workers.why_waiting(env_id, device, fleet) for device in devices)
    return env is not None and env.reward_threshold is not None, next(filter(None, reasons), None)


def owner(db: Database, sweep_id: str) -> str | None:
    found: str | None = db.value(sa.select(sweeps.c.owner).where(sweeps.c.id == sweep_id))
    return found


def page(db: Database, limit: int, before: int | None, owner: str | None = None) -> Page[SweepSummary]:
    query = _SUMMARIES.order_by(sweeps.c.number.desc()).limit(limit + 1)
    query = query if owner is None else query.where(sweeps.c.owner == owner)
    rows = db.rows(query if before is None else query.where(sweeps.c.number < before))
    tally = sa.select(jobs.c.sweep_id, jobs.c.status, sa.func.count()).group_by(
        jobs.c.sweep_id, jobs.c.status
    )
    counts: dict[str, Counter[Status]] = defaultdict(Counter)
    for sweep_id, status, count in db.rows(
        tally.where(jobs.c.sweep_id.in_([row.id for row in rows[:limit]]))
    ):
        counts[sweep_id][status] = count
    items = [_summary(row, counts[row.id]) for row in rows[:limit]]
    return Page[SweepSummary](
        items=items, next_cursor=str(rows[limit - 1].number) if len(rows) > limit else None
    )


def last_unfinished_job(db: Database, sweep_id: str) -> str | None:
    query = sa.select(jobs.c.id).where(jobs.c.sweep_id == sweep_id, lifecycle.UNFINISHED)
    job_id: str | None = db.value(query.order_by(jobs.c.number.desc()).limit(1))
    return job_id


def cancel(db: Database, sweep_id: str) -> None:
    for batch in _batches(db, (jobs.c.sweep_id == sweep_id) & lifecycle.UNFINISHED):
        with db.write() as connection:
            if lifecycle.cancel(connection, batch):
                connection.execute(sweeps.update().where(sweeps.c.id == sweep_id).values(cancelled=True))


def delete(db: Database, which: Where) -> bool:
    """If this is cut short, the sweep is still there to be deleted again. Raises Pinned."""
    deleted = 0
    for sweep in db.rows(sa.select(sweeps.c.id).where(which)):
        its_jobs = jobs.c.sweep_id == sweep.id
        lifecycle.refuse_if_pinned(db, its_jobs)
        cancel(db, sweep.id)  # so that what is left of it does not run
        for batch in _batches(db, its_jobs):
            with db.write() as connection:
                lifecycle.delete(connection, batch)
        lifecycle.refuse_if_pinned(db, its_jobs)  # meanwhile
        with db.write() as connection:
            deleted += connection.execute(sweeps.delete().where(sweeps.c.id == sweep.id)).rowcount
    return bool(deleted)


def _batches(db: Database, which: Where) -> Iterator[Where]:
    """A transaction's worth each: one for a whole sweep would log more than a full disk's reserve holds.

    The newest come first, so that a worker that is set free finds none of the rest still queued.
    """
    numbers = [row.number for row in db.rows(sa.select(jobs.c.number).where(which))]
    numbers.sort(reverse=True)
    for start in range(0, len(numbers), _BATCH_JOBS):
        yield jobs.c.number.in_(numbers[start : start + _BATCH_JOBS])


def _summary(row: Row, counts: Counter[Status]) -> SweepSummary:
    ever = counts + Counter(row.deleted)
    status: Status
    if counts["queued"] or counts["running"]:
        status = "queued" if ever["queued"] == ever.total() else "running"
    elif row.cancelled or not (ever["succeeded"] or ever["failed"]):
        status = "cancelled"
    else:
        status = "succeeded" if ever["succeeded"] else "failed"
    return SweepSummary(
        id=row.id,
        status=status,
        owner=row.owner,
        name=row.name,
        env=row.env,
        counts={each: counts[each] for each in get_args(Status)},
        deleted_jobs=sum(row.deleted.values()),
        created_at=row.created_at,
    )
