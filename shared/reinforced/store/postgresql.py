"""PostgreSQL connections. Callers queue for them while the server lives, and fail promptly when it does not.

Nothing outlasts a transaction on the server's side, since PgBouncer may give the next one another session.
"""

import math
import threading
import time
from typing import Any

import psycopg
import sqlalchemy as sa

# A process that freezes inside a transaction must not keep its job's row locked.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"

_PATIENCE_SECONDS = 2
_KEPT_CONNECTIONS, _MAX_CONNECTIONS = 3, 10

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


class _Pool(sa.QueuePool):
    """A wait for a connection has no time limit. It ends, for the whole line, when someone cannot connect."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._line = threading.RLock()  # only its holder waits on the pool, so that nobody is overtaken
        self._failed_at, self._failure = -math.inf, ""

    def connect(self) -> sa.PoolProxiedConnection:
        try:
            return super().connect()
        except psycopg.OperationalError as error:
            self._failed_at, self._failure = time.monotonic(), str(error)
            raise

    def _do_get(self) -> sa.pool.ConnectionPoolEntry:
        arrived = time.monotonic()
        with self._line:
            while self._failed_at < arrived:
                try:
                    return super()._do_get()
                except sa.exc.TimeoutError:
                    self._create_connection().close()  # a busy server lets us in, and a frozen one does not
        raise sa.exc.TimeoutError(self._failure)


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        poolclass=_Pool,
        pool_size=_KEPT_CONNECTIONS,
        max_overflow=_MAX_CONNECTIONS - _KEPT_CONNECTIONS,
        pool_timeout=_PATIENCE_SECONDS,
        **options,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, args: Any, parameters: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*args, autocommit=True, **_CONNECT | parameters)
        connection.ping()  # PgBouncer lets a client in without the server
        return connection

    @sa.event.listens_for(engine, "before_cursor_execute", retval=True)
    def begin(_: Any, __: Any, statement: str, parameters: Any, *___: Any) -> tuple[str, Any]:
        return _BEGIN if statement == "BEGIN" else statement, parameters

    @sa.event.listens_for(engine, "checkout")
    def check(connection: _Connection, *_: Any) -> None:
        try:
            connection.ping()
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error  # the pool then connects afresh

    return engine
