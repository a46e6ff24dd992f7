"""Tells the reconciler which folders of the object store to look through."""

from collections.abc import Sequence

import sqlalchemy as sa

from reinforced.store.database import Now
from reinforced.store.tables import litter


def note(connection: sa.Connection, folders: Sequence[str], after_seconds: float = 0) -> None:
    if folders:
        insert = litter.insert().values(due_at=Now() + after_seconds if after_seconds else 0)
        connection.execute(insert, [{"folder": folder} for folder in folders])
