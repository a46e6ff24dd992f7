"""The SQLite file: its connections, and its room on the disk."""

import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from reinforced.store import DATABASE, disk

# Some builds zero what is deleted, which takes as much room in the log as it frees in the file.
_PRAGMAS = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;
PRAGMA secure_delete=FAST; PRAGMA journal_size_limit=8000000;
"""
_PAGES = sa.text(
    "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_auto_vacuum"
)
_GROWING_TABLES = "jobs", "chunks"
_SPARE_PAGES = 256
_PAGES_PER_STEP = 1024
_PAUSE_SECONDS = 0.1  # a writer that waits for the lock looks at it this often


def private_file(path: Path) -> sa.URL:
    """SQLite gives its other two files the mode of this one, but only as it makes them."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    for suffix in "", "-wal", "-shm":
        disk.make_private(Path(f"{path}{suffix}"))
    return sa.URL.create("sqlite", database=str(path))


class File:
    def __init__(self, url: sa.URL, **options: Any) -> None:
        self.folder = Path(url.database or "").parent
        self.reserve = disk.Reserve(Path(f"{url.database}-reserve"))
        self.engine = sa.create_engine(url, connect_args={"timeout": 10}, pool_size=16, **options)

        @sa.event.listens_for(self.engine, "connect")
        def configure(connection: sqlite3.Connection, _: Any) -> None:
            connection.executescript(_PRAGMAS)

        @sa.event.listens_for(self.engine, "before_execute")
        def stop_growing(_: Any, statement: Any, *__: Any) -> None:
            if isinstance(statement, sa.Insert) and statement.table.description in _GROWING_TABLES:
                disk.require_room_to_grow(DATABASE, self.folder)

    def shrink(self, connection: sa.Connection) -> None:
        """Give the disk what deleted rows took, in steps that need little room and hold no writer up."""
        pages = connection.execute(_PAGES).one()
        if pages.auto_vacuum:
            for _ in range(_SPARE_PAGES, pages.freelist_count, _PAGES_PER_STEP):
                _rewrite(connection, f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
                time.sleep(_PAUSE_SECONDS)

    def make_shrinkable(self, connection: sa.Connection) -> None:
        """Rebuild a file that cannot shrink yet. That holds every writer up until it is done."""
        pages = connection.execute(_PAGES).one()
        room = 2 * (pages.page_count - pages.freelist_count) * pages.page_size  # a copy, and then the log
        if not pages.auto_vacuum and disk.free_bytes(self.folder) > room:
            _rewrite(connection, "PRAGMA auto_vacuum=INCREMENTAL; VACUUM")


def _rewrite(connection: sa.Connection, script: str) -> None:
    # As a script, since the driver runs any other statement without columns for one step, which is one page.
    connection.connection.executescript(f"{script}; PRAGMA wal_checkpoint(TRUNCATE)")
