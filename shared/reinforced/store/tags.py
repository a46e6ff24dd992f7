"""Jobs' tags. They can be many times the size of the rest of a spec, so a sweep stores each list once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from reinforced.store.database import Database, Where
from reinforced.store.tables import jobs, tag_lists, tags

Columns = dict[str, Any]

_RARE_TAG_JOBS = 10_000

_ITS_LIST = (tag_lists.c.sweep_id == jobs.c.sweep_id) & (tag_lists.c.number == jobs.c.tag_list)
SHARED = sa.select(tag_lists.c.tags).where(_ITS_LIST).scalar_subquery().label("shared_tags")


def share(connection: sa.Connection, rows: Sequence[Columns]) -> list[Columns]:
    """New jobs' rows, with those of a sweep pointing to their tags instead of holding them."""
    numbers: dict[tuple[str, tuple[str, ...]], int] = {}
    lean = []
    for row in rows:
        if "sweep_id" in row and row["spec"].tags:
            number = numbers.setdefault((row["sweep_id"], tuple(row["spec"].tags)), len(numbers))
            lean.append(_with_tags(row, []) | {"tag_list": number})
        else:
            lean.append(row | {"tag_list": None})
    if lists := [
        {"sweep_id": key[0], "number": number, "tags": list(key[1])} for key, number in numbers.items()
    ]:
        connection.execute(tag_lists.insert(), lists)
    return lean


def restore(row: Columns) -> Columns:
    """Undo `share`, in a row that was selected with `SHARED`."""
    return _with_tags(row, row["shared_tags"]) if row["shared_tags"] else row


def _with_tags(row: Columns, its_tags: list[str]) -> Columns:
    change = {"tags": its_tags}
    return row | {"spec": row["spec"].model_copy(update=change), "request": row["request"] | change}


def index(connection: sa.Connection, by_job_number: Mapping[int, Sequence[str]]) -> None:
    tagged = defaultdict(list)
    for number, its_tags in by_job_number.items():
        for tag in set(its_tags):
            tagged[tag].append(number)
    for tag, numbers in tagged.items():
        labels = sa.select(sa.literal(tag, tags.c.tag.type), jobs.c.number).where(jobs.c.number.in_(numbers))
        connection.execute(tags.insert().from_select(["tag", "job_number"], labels))


def jobs_with(db: Database, tag: str) -> Where:
    """SQLite keeps no statistics, so it is told whether to start from the tag or to check it last."""
    tagged = sa.select(tags.c.job_number).where(tags.c.tag == tag)
    if db.value(tagged.offset(_RARE_TAG_JOBS).limit(1)) is None:
        return jobs.c.number.in_(tagged)
    return tagged.where(tags.c.job_number == jobs.c.number).exists()
