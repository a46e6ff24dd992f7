"""PostgreSQL connections that fail promptly, whether the server is stopped, frozen or cut off.

Nothing outlasts a transaction on the server's side, since PgBouncer may give the next one another session.
"""

from typing import Any

import psycopg
import sqlalchemy as sa

_PATIENCE_SECONDS = 2
_MAX_CONNECTIONS = 10
_IDLE_CONNECTIONS = 3

_CONNECT: dict[str, Any] = {
    "connect_timeout": _PATIENCE_SECONDS,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "prepare_threshold": None,
}


class _Connection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so only a deadline of our own can tell."""

    _deadline: float | None = None

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        options.setdefault("timeout", self._deadline)
        return super().wait(gen, *args, **options)

    def ping(self) -> None:
        self._deadline = _PATIENCE_SECONDS
        try:
            self.execute("")
        except psycopg.Error:
            self.close()
            raise
        self._deadline = None


def create_engine(url: sa.URL, busy: bool, **options: Any) -> sa.Engine:
    kept = _MAX_CONNECTIONS if busy else _IDLE_CONNECTIONS
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=kept,
        max_overflow=_MAX_CONNECTIONS - kept,
        **options,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, args: Any, parameters: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*args, autocommit=True, **_CONNECT | parameters)
        connection.ping()  # PgBouncer lets a client in without the server
        return connection

    @sa.event.listens_for(engine, "checkout")
    def check(connection: _Connection, *_: Any) -> None:
        try:
            connection.ping()
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error  # the pool then connects afresh

    return engine
