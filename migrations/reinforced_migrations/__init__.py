"""The database's migrations. `python -m reinforced_migrations` applies them."""

from contextlib import suppress
from pathlib import Path

from alembic import command
from alembic.config import Config

from reinforced.store import Unavailable
from reinforced.store.database import Database

_LOCK = 0x5245494E  # any number that nothing else locks


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(db: Database) -> None:
    """Bring the schema up to date, in one transaction. Safe to run twice, even at once."""
    with db.write() as connection:
        db.require_room()  # or the service would start, and wait for ever to record its workers
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
        config = alembic_config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    # Only here, while nothing else runs. Until it succeeds, the file reuses its room but gives none back.
    with suppress(Unavailable):
        db.make_shrinkable()
