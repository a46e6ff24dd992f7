"""Questions about an environment, which the API asks and a worker answers. The API runs no such code."""

from collections.abc import Callable

import sqlalchemy as sa

from reinforced.store.database import Database, Now
from reinforced.store.tables import Answer, Question, inspections

WAIT_SECONDS = 50

_OPEN = inspections.c.worker_id.is_(None)
_OPEN_QUESTIONS = sa.select(*inspections.c["number", "question"]).where(_OPEN).order_by(inspections.c.number)
_ANSWER = sa.select(inspections.c.answer).where(inspections.c.number == sa.bindparam("number"))


def ask(db: Database, question: Question) -> int:
    with db.write() as connection:
        # What an API process left when it died.
        connection.execute(inspections.delete().where(inspections.c.created_at < Now() - 2 * WAIT_SECONDS))
        insert = inspections.insert().values(question=question, created_at=Now())
        return int(connection.execute(insert.returning(inspections.c.number)).scalar_one())


def answer_to(db: Database, number: int) -> Answer | None:
    found: Answer | None = db.value(_ANSWER, number=number)
    return found


def withdraw(db: Database, number: int) -> bool:
    """Whether a worker had taken it."""
    remove = inspections.delete().where(inspections.c.number == number).returning(inspections.c.worker_id)
    with db.write() as connection:
        return connection.scalar(remove) is not None


def claim(db: Database, worker_id: str, is_ours: Callable[[Question], bool]) -> list[tuple[int, Question]]:
    if not (numbers := [row.number for row in db.rows(_OPEN_QUESTIONS) if is_ours(row.question)]):
        return []
    take = inspections.update().where(inspections.c.number.in_(numbers), _OPEN).values(worker_id=worker_id)
    with db.write() as connection:
        return [(row.number, row.question) for row in connection.execute(take.returning(inspections))]


def reply(db: Database, number: int, answer: Answer) -> None:
    with db.write() as connection:
        connection.execute(inspections.update().where(inspections.c.number == number).values(answer=answer))
