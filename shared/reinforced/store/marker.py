"""An empty object with a random key, which the database records. It tells our store from any other.

A name could not: machines mount one folder at different paths, and two endpoints may have the same bucket.
"""

import secrets

import sqlalchemy as sa

from reinforced.store import ARTIFACT_STORE, WrongStore
from reinforced.store.bucket import Bucket
from reinforced.store.database import Database
from reinforced.store.folder import Folder
from reinforced.store.tables import artifact_store, jobs

FOLDER = "marker"

_RECORDED = sa.select(artifact_store.c.marker)
_LATEST_SAVERS = (
    sa.select(jobs.c.id).where(jobs.c.checkpoint.is_not(None)).order_by(jobs.c.number.desc()).limit(20)
)
_REMEDY = (
    "check REINFORCED_ARTIFACTS_URL, and the mount or AWS_ENDPOINT_URL. "
    "Only if the right store is lost for good, run `python -m reinforced.store.adopt`"
)


class Marker:
    def __init__(self, db: Database, place: Bucket | Folder) -> None:
        self._db = db
        self._place = place
        self._new_key = f"{FOLDER}/{secrets.token_hex(16)}"

    def require(self) -> None:
        """Raises WrongStore unless the store holds the marker. A database's first store is given one."""
        key = self._db.value(_RECORDED) or self._mark_first_store()
        if key not in self._place.keys(FOLDER):
            raise self._refusal(f"lacks {key}, which marks this database's store")

    def replace(self) -> None:
        """Make this the database's store, whatever it holds."""
        self._place.write(self._new_key, b"")
        values = {"marker": self._new_key}
        insert = self._db.insert(artifact_store).values(number=1, **values)
        with self._db.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["number"], set_=values))

    def _mark_first_store(self) -> str:
        # 0.1.0 left no marker, so its store is known by what its jobs saved.
        savers = self._db.rows(_LATEST_SAVERS)
        if savers and not any(self._place.keys(job.id) for job in savers):
            raise self._refusal("holds nothing that the latest jobs saved")
        # Of processes that start together, each writes its own marker, and the first to record it wins.
        self._place.write(self._new_key, b"")
        insert = self._db.insert(artifact_store).values(number=1, marker=self._new_key)
        with self._db.write() as connection:
            connection.execute(insert.on_conflict_do_nothing())
            key: str = connection.execute(_RECORDED).scalar_one()
        if key != self._new_key:
            self._place.delete(self._new_key)
        return key

    def _refusal(self, evidence: str) -> WrongStore:
        return WrongStore(ARTIFACT_STORE, f"{self._place} {evidence}; {_REMEDY}")
