"""Sweeps: a row that names a set of ordinary jobs. Its status follows from theirs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import sqlalchemy as sa

from reinforced.groups import Group, describe, overlay
from reinforced.outcome import Result
from reinforced.resources import Page, Status, SweepRequest, SweepSetting, SweepSummary
from reinforced.spec import Spec
from reinforced.store import lifecycle, workers
from reinforced.store.database import Database, Now, Row, Where
from reinforced.store.submissions import Stamp
from reinforced.store.tables import jobs, sweeps

_SUMMARIES = sa.select(*sweeps.c["number", "id", "name", "env", "cancelled", "created_at"])
_STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Run:
    job_id: str
    group: int
    status: Status
    spec: Spec
    result: Result | None


@dataclass(frozen=True)
class StoredSweep:
    summary: SweepSummary
    request: dict[str, Any]
    settings: list[SweepSetting]
    runs: list[Run]
    reward_threshold: float | None
    waiting_for: str | None = None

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
        created_at=Now(),
        **stamp,
    )
    with db.write() as connection:
        connection.execute(insert)
        lifecycle.submit(connection, rows, max_queued)
    return sweep_id


def get(db: Database, sweep_id: str) -> StoredSweep | None:
    if not (found := db.rows(sa.select(sweeps).where(sweeps.c.id == sweep_id))):
        return None
    query = sa.select(*jobs.c["id", "sweep_group", "status", "spec", "result"]).order_by(jobs.c.number)
    runs = [Run(*row) for row in db.rows(query.where(jobs.c.sweep_id == sweep_id))]
    counts = {status: sum(run.status == status for run in runs) for status in _STATUSES}
    [sweep] = found
    env = workers.catalogue(db).get(sweep.env)
    threshold = env.reward_threshold if env else None
    fleet = workers.live(db)
    reasons = (workers.why_waiting(run.spec, fleet) for run in runs if run.status == "queued")
    waiting_for = next(filter(None, reasons), None)
    return StoredSweep(_summary(sweep, counts), sweep.request, sweep.settings, runs, threshold, waiting_for)


def page(db: Database, limit: int, before: int | None) -> Page[SweepSummary]:
    query = _SUMMARIES.order_by(sweeps.c.number.desc()).limit(limit + 1)
    rows = db.rows(query if before is None else query.where(sweeps.c.number < before))
    tally = sa.select(jobs.c.sweep_id, jobs.c.status, sa.func.count()).group_by(
        jobs.c.sweep_id, jobs.c.status
    )
    counts: dict[str, dict[Status, int]] = defaultdict(lambda: dict.fromkeys(_STATUSES, 0))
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
    with db.write() as connection:
        if lifecycle.cancel(connection, jobs.c.sweep_id == sweep_id):
            connection.execute(sweeps.update().where(sweeps.c.id == sweep_id).values(cancelled=True))


def delete(db: Database, which: Where) -> bool:
    with db.write() as connection:
        sweep_ids = connection.scalars(sa.select(sweeps.c.id).where(which)).all()
        lifecycle.delete(connection, jobs.c.sweep_id.in_(sweep_ids))
        connection.execute(sweeps.delete().where(sweeps.c.id.in_(sweep_ids)))
    return bool(sweep_ids)


def _summary(row: Row, counts: dict[Status, int]) -> SweepSummary:
    status: Status
    if counts["queued"] or counts["running"]:
        status = "queued" if counts["queued"] == sum(counts.values()) else "running"
    elif row.cancelled or not (counts["succeeded"] or counts["failed"]):
        status = "cancelled"
    else:
        status = "succeeded" if counts["succeeded"] else "failed"
    return SweepSummary(
        id=row.id, status=status, name=row.name, env=row.env, counts=counts, created_at=row.created_at
    )
