"""A job's log: its first lines and its latest ones."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from reinforced.resources import LogLine, Page
from reinforced.store.database import Database
from reinforced.store.lifecycle import Attempt
from reinforced.store.tables import jobs, logs

FIRST_LINES = 1000
LATEST_LINES = 4000
LINE_BYTES = 1000


class Line(NamedTuple):
    number: int
    time: float
    source: Literal["environment", "service"]
    text: str


def length(db: Database, job_id: str) -> int:
    return db.value(sa.select(sa.func.max(logs.c.number)).where(logs.c.job_id == job_id)) or 0


def append(db: Database, attempt: Attempt, lines: Sequence[Line]) -> None:
    """Safe to repeat. An attempt that is over adds nothing."""
    with db.write() as connection:
        if connection.scalar(sa.select(jobs.c.id).where(attempt.current).with_for_update(key_share=True)):
            rows = [line._asdict() | {"job_id": attempt.job_id} for line in lines]
            connection.execute(db.insert(logs).on_conflict_do_nothing(), rows)
            if (newest_dropped := lines[-1].number - LATEST_LINES) > FIRST_LINES:
                middle = logs.c.number.between(FIRST_LINES + 1, newest_dropped)
                connection.execute(logs.delete().where(logs.c.job_id == attempt.job_id, middle))


def page(db: Database, job_id: str, after: int, limit: int) -> Page[LogLine]:
    query = sa.select(*logs.c[Line._fields]).where(logs.c.job_id == job_id, logs.c.number > after)
    rows = db.rows(query.order_by(logs.c.number).limit(limit + 1))
    return Page[LogLine](
        items=[row._asdict() for row in rows[:limit]],
        next_cursor=str(rows[limit - 1].number) if len(rows) > limit else None,
    )
