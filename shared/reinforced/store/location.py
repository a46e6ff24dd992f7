"""Where the API looks for artifacts. A worker that put them elsewhere would publish what nobody can fetch."""

import sqlalchemy as sa

from reinforced.settings import Settings
from reinforced.store import Unusable
from reinforced.store.database import Database
from reinforced.store.tables import artifact_store


def record(db: Database, settings: Settings) -> None:
    values = {"location": _name(settings)}
    insert = db.insert(artifact_store).values(number=1, **values)
    with db.write() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["number"], set_=values))


def check(db: Database, settings: Settings) -> None:
    """Raises Unusable if an API has recorded another place."""
    recorded = db.value(sa.select(artifact_store.c.location))
    if recorded not in (None, _name(settings)):
        raise Unusable(
            f"cannot keep artifacts in {_name(settings)}: the API looks for them in {recorded}; "
            "give both the same REINFORCED_ARTIFACTS_URL, and start the API first"
        )


def _name(settings: Settings) -> str:
    """Not a folder's path, since each machine may mount it elsewhere."""
    return settings.bucket_url.rstrip("/") if settings.bucket_url else "a folder"
