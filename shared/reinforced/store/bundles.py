"""Code that was sent: kept once for each content, for as long as a job names it."""

import json
import secrets
from collections.abc import Collection
from importlib.metadata import version

import sqlalchemy as sa

from reinforced.environments.catalogue import EnvInfo
from reinforced.resources import Bundle
from reinforced.spec.validation import SpecError
from reinforced.store import Lost, litter
from reinforced.store.database import Database, Now
from reinforced.store.objects import Objects
from reinforced.store.tables import Question, StoredObject, bundled_envs, bundles, jobs

UNUSED_SECONDS = 3600  # how long a bundle waits for its first job
UNKNOWN = "the service has no such bundle; send the code again"

_NAME = "code.zip"
_BATCH = 200
_RELEASE = version("reinforced")


def put(db: Database, objects: Objects, bundle: Bundle, data: bytes) -> None:
    """Sending it again also mends one that the store has lost."""
    wait = Now() + UNUSED_SECONDS
    try:
        read(db, objects, bundle.sha256)
        if db.rows(
            bundles.update()
            .where(bundles.c.sha256 == bundle.sha256)
            .values(due_at=wait)
            .returning(bundles.c.size)
        ):
            return
    except Lost:
        pass
    # Never the same folder twice, so that tidying an earlier copy away cannot take this one.
    folder = f"code-{bundle.sha256}-{secrets.token_hex(4)}"
    with db.write() as connection:  # in case we get no further
        litter.note(connection, [folder], UNUSED_SECONDS)
    objects.put_all(f"{folder}/", {_NAME: data})
    insert = db.insert(bundles).values(**dict(bundle), folder=folder, due_at=wait).on_conflict_do_nothing()
    with db.write() as connection:
        connection.execute(insert)
        litter.note(connection, [folder])  # a twin may have come first


def get(db: Database, sha256: str) -> Bundle | None:
    query = sa.select(*bundles.c["sha256", "size", "files"]).where(bundles.c.sha256 == sha256)
    return next((Bundle(**row._asdict()) for row in db.rows(query)), None)


def among(db: Database, digests: Collection[str]) -> set[str]:
    """Those that are kept."""
    return {row.sha256 for row in db.rows(sa.select(bundles.c.sha256).where(bundles.c.sha256.in_(digests)))}


def is_in(db: Database, folder: str) -> bool:
    return bool(db.value(sa.select(bundles.c.sha256).where(bundles.c.folder == folder)))


def read(db: Database, objects: Objects, sha256: str) -> bytes:
    """Raises Lost. One that the store has lost is forgotten, so that clients send it again."""
    if not (folder := db.value(sa.select(bundles.c.folder).where(bundles.c.sha256 == sha256))):
        raise Lost(f"no bundle has the SHA-256 {sha256}")
    try:
        return objects.get(StoredObject(key=f"{folder}/{_NAME}", sha256=sha256))
    except Lost:
        with db.write() as connection:
            connection.execute(bundles.delete().where(bundles.c.folder == folder))
            litter.note(connection, [folder])
        raise


def use(connection: sa.Connection, digests: Collection[str]) -> None:
    """In the transaction that makes their jobs. The rows' locks hold `free_unused` off until it ends."""
    for sha256 in sorted(digests):
        if not connection.execute(
            bundles.update().where(bundles.c.sha256 == sha256).values(due_at=None)
        ).rowcount:
            raise SpecError.at("code", sha256, UNKNOWN)


def let_go(connection: sa.Connection, digests: Collection[str]) -> None:
    """In the transaction that deletes some of their jobs."""
    for sha256 in sorted(digests):
        update = bundles.update().where(bundles.c.sha256 == sha256)
        connection.execute(update.values(due_at=sa.func.coalesce(bundles.c.due_at, 0)))


def free_unused(db: Database) -> None:
    due = sa.select(bundles.c.sha256).where(bundles.c.due_at < Now()).limit(_BATCH)
    if not db.rows(due):
        return
    with db.write() as connection:
        # Locked first, so that the next statement sees every job that has been given one of them.
        ours = bundles.c.sha256.in_(connection.scalars(due.with_for_update(skip_locked=True)).all())
        unused = bundles.delete().where(ours, ~sa.exists().where(jobs.c.code == bundles.c.sha256))
        litter.note(connection, connection.scalars(unused.returning(bundles.c.folder)).all())
        connection.execute(bundles.update().where(ours).values(due_at=None))


def recall(db: Database, question: Question) -> EnvInfo | None:
    its_row = bundled_envs.c.sha256 == question.code, bundled_envs.c.question == _key(question)
    found: EnvInfo | None = db.value(sa.select(bundled_envs.c.info).where(*its_row))
    return found


def remember(db: Database, question: Question, env: EnvInfo) -> None:
    kept = sa.select(bundles.c.sha256).where(bundles.c.sha256 == question.code).with_for_update(read=True)
    with db.write() as connection:
        if connection.scalar(kept):
            row = {"sha256": question.code, "question": _key(question), "info": env}
            connection.execute(db.insert(bundled_envs).on_conflict_do_nothing(), row)


def _key(question: Question) -> str:
    return json.dumps([_RELEASE, question.env, question.kwargs], sort_keys=True)
