"""The policy of a running job's last save, which is published if the job ends without another."""

import sqlalchemy as sa

from reinforced.store.database import Database
from reinforced.store.lifecycle import Attempt
from reinforced.store.tables import StoredArtifact, jobs


def artifacts(db: Database, attempt: Attempt) -> list[StoredArtifact]:
    return db.value(sa.select(jobs.c.artifacts).where(attempt.current)) or []


def drop(db: Database, attempt: Attempt) -> None:
    with db.write() as connection:
        connection.execute(jobs.update().where(attempt.current).values(artifacts=[]))
