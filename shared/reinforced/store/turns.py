"""Whose turn it is: the owner with the fewest running jobs and, of equals, whoever has waited longest."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from reinforced.store.database import Database, Now, Row, Where, upsert
from reinforced.store.tables import jobs, owners

ORDER = jobs.c["priority", "number"]  # of one owner's jobs: single ones before a sweep's, then the oldest

_AGES = 1e10  # seconds
_QUEUED = jobs.c.status == "queued"
_THEIRS = jobs.c.owner == owners.c.name
_RUNNING = sa.select(sa.func.count()).where(jobs.c.status == "running", _THEIRS).scalar_subquery()
_IN_TURN = sa.select(owners.c.name).order_by(_RUNNING, owners.c.served_at, owners.c.name)
_LINE = jobs.c["owner", "priority", "device"]
_LENGTHS = sa.select(*_LINE, sa.func.count()).where(_QUEUED).group_by(*_LINE)
_IN_LINE = sa.and_(_QUEUED, *(column == sa.bindparam(column.name) for column in _LINE))
_FIRST, _LAST = sa.bindparam("first", type_=sa.BigInteger), sa.bindparam("last", type_=sa.BigInteger)
_BEFORE = sa.select(sa.func.count()).where(_IN_LINE, jobs.c.number < _FIRST)
_BETWEEN = (
    sa.select(jobs.c.number).where(_IN_LINE, jobs.c.number.between(_FIRST, _LAST)).order_by(jobs.c.number)
)


def join(connection: sa.Connection, names: Collection[str]) -> None:
    """Newcomers go before those who have been served, in the order of their coming."""
    insert = upsert(connection, owners).values(served_at=Now() - _AGES).on_conflict_do_nothing()
    for name in names:
        connection.execute(insert, {"name": name})


def served(connection: sa.Connection, name: str) -> None:
    # Always later than any other, although SQLite's clock counts only milliseconds.
    latest = sa.select(sa.func.max(owners.c.served_at)).correlate(None).scalar_subquery()
    moment = sa.case((latest < Now(), Now()), else_=latest + 0.001)
    connection.execute(owners.update().where(owners.c.name == name).values(served_at=moment))


def owners_with(db: Database, which: Where) -> list[str]:
    """Those who have such a job, in turn."""
    first = sa.select(jobs.c.number).where(which, _THEIRS).order_by(*ORDER).limit(1).scalar_subquery()
    return [row.name for row in db.rows(_IN_TURN.where(first.is_not(None)))]


def places(db: Database, queued: Sequence[Row]) -> dict[int, int]:
    """By job number, if each owner gets one job in each round. The queue is counted once for all."""
    lengths = Counter({tuple(line): length for *line, length in db.rows(_LENGTHS)})
    waiting: dict[str, Counter[str]] = defaultdict(Counter)
    for (owner, _, device), length in lengths.items():
        waiting[device][owner] += length
    several = any(len(counts) > 1 for counts in waiting.values())
    turn = {row.name: index for index, row in enumerate(db.rows(_IN_TURN))} if several else {}
    lines = defaultdict(list)
    for job in queued:
        lines[job.owner, job.priority, job.device].append(job.number)

    found = {}
    for (owner, priority, device), numbers in lines.items():
        span = {"owner": owner, "priority": priority, "device": device, "first": min(numbers)}
        before = db.value(_BEFORE, **span) + sum(lengths[owner, sooner, device] for sooner in range(priority))
        between = [row.number for row in db.rows(_BETWEEN, **span, last=max(numbers))] if numbers[1:] else []
        for number in numbers:
            rounds = before + bisect_left(between, number)
            found[number] = (rounds + 1) + sum(
                min(length, rounds + (turn.get(other, 0) < turn.get(owner, 0)))
                for other, length in waiting[device].items()
                if other != owner
            )
    return found
