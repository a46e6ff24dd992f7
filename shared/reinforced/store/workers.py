"""Who is there to do the work, and what each of them can run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import sqlalchemy as sa

from reinforced.environments.catalogue import Catalogue, EnvInfo, is_bundled, shipped
from reinforced.resources import Worker
from reinforced.store.database import Database, Now, Where
from reinforced.store.tables import environments, jobs, workers

_FORGET_SECONDS = 3600

_ITS_JOB = sa.select(jobs.c.id).where(jobs.c.status == "running", jobs.c.worker_id == workers.c.id).limit(1)
_LIVE = (
    sa.select(workers, _ITS_JOB.scalar_subquery().label("job_id"))
    .where(workers.c.expires_at > Now())
    .order_by(workers.c.id)
)
# The latest time would miss a row whose transaction began sooner, but ended later.
_VERSION = sa.select(sa.func.sum(environments.c.recorded_at))


@dataclass(frozen=True)
class Abilities:
    devices: Sequence[str]
    envs: Sequence[EnvInfo]
    cores: int
    inspects: bool = False

    def can_run(self) -> Where:
        has_env = jobs.c.env.in_([env.id for env in self.envs]) | jobs.c.env.contains(":")  # as `is_bundled`
        return jobs.c.device.in_(self.devices) & has_env


def register(db: Database, worker_id: str, abilities: Abilities, lease_seconds: float) -> None:
    # Sorted, so that workers which start together lock rows in the same order.
    ordered = sorted(abilities.envs, key=lambda env: env.id)
    with db.write() as connection:
        for inspected in True, False:  # a bare id never replaces what is known of it
            if rows := [{"id": env.id, "info": env} for env in ordered if env.inspected is inspected]:
                connection.execute(_recording(db, replace=inspected), rows)
        long_gone = workers.c.expires_at < Now() - _FORGET_SECONDS
        connection.execute(workers.delete().where(long_gone | (workers.c.id == worker_id)))
        connection.execute(
            workers.insert().values(
                id=worker_id,
                devices=list(abilities.devices),
                cores=abilities.cores,
                envs=[env.id for env in ordered],
                inspects=abilities.inspects,
                started_at=Now(),
                last_seen_at=Now(),
                expires_at=Now() + lease_seconds,
            )
        )


def record(db: Database, env: EnvInfo, *, replace: bool) -> None:
    """Keep what an inspection found: if nothing was known, or else only with `replace`."""
    known = catalogue(db).get(env.id)
    if known != env and (replace or not (known and known.inspected)):
        with db.write() as connection:
            connection.execute(_recording(db, replace=True), {"id": env.id, "info": env})


def _recording(db: Database, *, replace: bool) -> sa.Executable:
    insert = db.insert(environments).values(recorded_at=Now())
    if not replace:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(
        index_elements=["id"], set_={"info": insert.excluded.info, "recorded_at": Now()}
    )


def check_in(db: Database, worker_id: str, lease_seconds: float) -> bool:
    """Say that a worker lives. False if it is not on record, and must register."""
    update = workers.update().where(workers.c.id == worker_id).returning(workers.c.id)
    return bool(db.rows(update.values(last_seen_at=Now(), expires_at=Now() + lease_seconds)))


def retire(db: Database, worker_id: str) -> None:
    with db.write() as connection:
        connection.execute(workers.delete().where(workers.c.id == worker_id))


def live(db: Database) -> list[Worker]:
    return [Worker.model_validate(row._asdict()) for row in db.rows(_LIVE)]


def why_waiting(env: str, device: str, fleet: Sequence[Worker]) -> str | None:
    """What a queued job lacks, or None if its turn is all that it waits for."""
    if not fleet:
        return "a worker: none is running"
    with_env = [worker for worker in fleet if env in worker.envs or is_bundled(env)]
    if not with_env:
        return f"a worker that has {env}: none of those running does"
    if not any(device in worker.devices for worker in with_env):
        return f"a worker with a GPU and {env}: none of those running has both"
    return None


def catalogue(db: Database) -> Catalogue:
    """The environments that workers have recorded or, until one has, all of Gymnasium's own."""
    return _recorded(db, db.value(_VERSION)) or shipped()


@lru_cache(maxsize=1)
def _recorded(db: Database, version: float | None) -> Catalogue:
    return {row.id: row.info for row in db.rows(sa.select(environments).order_by(environments.c.id))}
