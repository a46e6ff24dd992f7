"""Connections to SQLite or PostgreSQL, and the little SQL in which the two differ."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from reinforced.settings import Settings
from reinforced.store import DATABASE, DiskFull, Unavailable, disk
from reinforced.store.line import Line, Pool
from reinforced.store.sqlite import File, private_file

Row = sa.Row[*tuple[Any, ...]]
Where = sa.ColumnElement[bool]

# PostgreSQL's codes for faults that are not the statement's, but which psycopg does not call operational.
_PASSING_STATES = {
    "42P01": "a table is missing; run `reinforced migrate`",
    "25P03": "it ended a transaction that stood idle",
    "25006": "it is read-only",
}
_DISK_FULL = "53100"
_LEAST_FREE_BYTES = 2**20
# A process that freezes inside a transaction must not keep its job's row locked.
_BEGIN_POSTGRESQL = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"


class Now(FunctionElement[float]):
    """Unix time on the database's clock, the only one that leases trust."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "round((julianday('now') - 2440587.5) * 86400, 3)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class Database:
    def __init__(self, settings: Settings, *, busy: bool = False) -> None:
        """A `busy` process keeps all its connections open. Any other gives most of them back after a rush."""
        url = sa.make_url(settings.database_url or private_file(settings.data_dir / "reinforced.db"))
        options = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "poolclass": Pool}
        self._file = File(url, **options) if url.get_backend_name() == "sqlite" else None
        self.engine = self._file.engine if self._file else _create_postgresql_engine(url, busy, **options)
        self._writers = Line()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement stands alone."""
        try:
            if self._file:
                self._file.reserve.give_up_if_needed()
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            self.require_room()  # SQLite calls some failures for want of it mere I/O errors
            raise (DiskFull if _is_disk_full(cause) else Unavailable)(DATABASE, cause) from error
        except sa.exc.DBAPIError as error:
            if not (cause := _PASSING_STATES.get(getattr(error.orig, "sqlstate", ""))):
                raise
            raise Unavailable(DATABASE, cause) from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. SQLite's takes its lock at the start, where it can still wait for it.

        SQLite gives the lock to whoever happens to ask when it is free, so a process's writers line up first.
        """
        with self._writers.turn() if self._file else nullcontext(), self.read() as connection:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self._file else _BEGIN_POSTGRESQL)
            except sa.exc.OperationalError as error:
                self._writers.send_away(error.orig)
                raise
            yield connection
            connection.commit()

    def rows(self, query: sa.Executable, **parameters: Any) -> list[Row]:
        with self.read() as connection:
            return list(connection.execute(query, parameters).all())

    def value(self, query: sa.Executable, **parameters: Any) -> Any:
        with self.read() as connection:
            return connection.scalar(query, parameters)

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        return upsert(self.engine, table)

    def require_room(self) -> None:
        """Raise DiskFull if SQLite has too little even to delete a job."""
        if self._file and self._file.folder.is_dir():
            disk.require_room(DATABASE, self._file.folder, _LEAST_FREE_BYTES)

    def shrink(self) -> None:
        """PostgreSQL sees to this itself."""
        if self._file:
            with self.read() as connection:
                self._file.shrink(connection)

    def make_shrinkable(self) -> None:
        if self._file:
            with self.read() as connection:
                self._file.make_shrinkable(connection)

    def keep_reserve(self) -> None:
        if self._file:
            self._file.reserve.lay_in()


def upsert(on: sa.Engine | sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if on.dialect.name == "sqlite" else postgresql.insert(table)


def _is_disk_full(error: object) -> bool:
    in_sqlite = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return in_sqlite or getattr(error, "sqlstate", None) == _DISK_FULL


def _create_postgresql_engine(url: sa.URL, busy: bool, **options: Any) -> sa.Engine:
    from reinforced.store.postgresql import create_engine  # the embedded service need not load the driver

    return create_engine(url, busy, **options)
