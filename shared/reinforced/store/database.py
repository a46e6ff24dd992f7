"""Connections to SQLite or PostgreSQL, and the little SQL in which the two differ."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from reinforced.settings import Settings
from reinforced.store import Unavailable

Row = sa.Row[*tuple[Any, ...]]
Where = sa.ColumnElement[bool]

# PostgreSQL's codes for faults that are not the statement's, but which psycopg does not call operational.
_PASSING_STATES = {
    "42P01": "a table is missing; run `reinforced migrate`",
    "25P03": "it ended a transaction that stood idle",
    "25006": "it is read-only",
}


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
    def __init__(self, settings: Settings) -> None:
        if not settings.database_url:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        default = sa.URL.create("sqlite", database=str(settings.data_dir / "reinforced.db"))
        url = sa.make_url(settings.database_url or default)
        self._embedded = url.get_backend_name() == "sqlite"
        create = _create_sqlite_engine if self._embedded else _create_postgresql_engine
        self.engine = create(url, isolation_level="AUTOCOMMIT", hide_parameters=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement stands alone."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            raise Unavailable("the database", getattr(error, "orig", error)) from error
        except sa.exc.DBAPIError as error:
            if not (cause := _PASSING_STATES.get(getattr(error.orig, "sqlstate", ""))):
                raise
            raise Unavailable("the database", cause) from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. SQLite's takes its lock at the start, where it can still wait for it."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._embedded else "BEGIN")
            yield connection
            connection.commit()

    def rows(self, query: sa.Executable, **parameters: Any) -> list[Row]:
        with self.read() as connection:
            return list(connection.execute(query, parameters).all())

    def value(self, query: sa.Executable, **parameters: Any) -> Any:
        with self.read() as connection:
            return connection.scalar(query, parameters)

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can take an ON CONFLICT clause."""
        return sqlite.insert(table) if self._embedded else postgresql.insert(table)


def _create_sqlite_engine(url: sa.URL, **options: Any) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": 10}, pool_size=16, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    return engine


def _create_postgresql_engine(url: sa.URL, **options: Any) -> sa.Engine:
    from reinforced.store.postgresql import create_engine  # the embedded service need not load the driver

    return create_engine(url, **options)
