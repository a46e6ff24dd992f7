"""Every state that a finished job's replay can move between. None of them touches the job's own status.

(none), failed -> queued               request
succeeded      -> queued               request, once the animation is lost
queued         -> running              claim, which also takes over from a worker that has died
running        -> succeeded, failed    finish
running        -> queued               hand_back
"""

from dataclasses import dataclass

import sqlalchemy as sa

from reinforced.environments.catalogue import is_bundled
from reinforced.spec import Spec
from reinforced.store import lifecycle, litter
from reinforced.store.database import Database, Now, Where
from reinforced.store.tables import StoredArtifact, jobs
from reinforced.store.workers import Abilities

PENDING = ("queued", "running")


@dataclass(frozen=True)
class Replay:
    job_id: str
    attempt: int
    spec: Spec
    artifacts: list[StoredArtifact]

    @property
    def current(self) -> Where:
        return (
            (jobs.c.id == self.job_id)
            & (jobs.c.replay_attempts == self.attempt)
            & (jobs.c.replay == "running")
        )


def request(db: Database, job_id: str, *, lost: bool) -> None:
    wanted = jobs.c.replay.is_(None) | jobs.c.replay.in_(["failed", "succeeded"] if lost else ["failed"])
    with db.write() as connection:
        connection.execute(
            jobs.update().where(jobs.c.id == job_id, wanted).values(replay="queued", replay_error=None)
        )


def claim(db: Database, abilities: Abilities, lease_seconds: float) -> Replay | None:
    """Take a replay to render, unless training waits that this worker could do."""
    free = jobs.c.replay.in_(PENDING) & ((jobs.c.replay == "queued") | (jobs.c.replay_expires_at < Now()))
    candidates = db.rows(sa.select(jobs.c.id, jobs.c.env).where(free))
    known = {env.id for env in abilities.envs}
    job_id = next((row.id for row in candidates if row.env in known or is_bundled(row.env)), None)
    if job_id is None or db.value(sa.select(sa.exists().where(lifecycle.QUEUED, abilities.can_run()))):
        return None
    taken = db.rows(
        jobs.update()
        .where(jobs.c.id == job_id, free)
        .values(
            replay="running",
            replay_attempts=jobs.c.replay_attempts + 1,
            replay_expires_at=Now() + lease_seconds,
        )
        .returning(*jobs.c["id", "replay_attempts", "spec", "artifacts"])
    )
    return Replay(*taken[0]) if taken else None


def finish(db: Database, replay: Replay, outcome: StoredArtifact | str) -> None:
    """Publish the animation, or say why there is none."""
    update = jobs.update().where(replay.current)
    if isinstance(outcome, str):
        update = update.values(replay="failed", replay_error=outcome)
    else:
        others = (artifact for artifact in replay.artifacts if artifact.name != outcome.name)
        update = update.values(replay="succeeded", artifacts=[*others, outcome])
    with db.write() as connection:
        connection.execute(update)
        litter.note(connection, [replay.job_id])


def hand_back(db: Database, replay: Replay) -> None:
    with db.write() as connection:
        connection.execute(jobs.update().where(replay.current).values(replay="queued"))
