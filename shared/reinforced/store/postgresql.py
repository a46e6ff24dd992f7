"""PostgreSQL connections that fail promptly, whether the server is stopped, frozen or cut off."""

from typing import Any

import psycopg
import sqlalchemy as sa

_PATIENCE_SECONDS = 2

_CONNECT: dict[str, Any] = {
    "connect_timeout": _PATIENCE_SECONDS,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
}


class _Connection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so only a deadline of our own can tell."""

    _deadline: float | None = None

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        options.setdefault("timeout", self._deadline)
        return super().wait(gen, *args, **options)

    def ping(self) -> None:
        self._deadline = _PATIENCE_SECONDS
        self.execute("", prepare=False)
        self._deadline = None


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, pool_size=10, pool_timeout=_PATIENCE_SECONDS, **options)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, args: Any, parameters: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*args, autocommit=True, **_CONNECT | parameters)
        # A process that freezes inside a transaction must not keep its job's row locked.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'")
        return connection

    @sa.event.listens_for(engine, "checkout")
    def check(connection: _Connection, *_: Any) -> None:
        try:
            connection.ping()
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error  # the pool then connects afresh

    return engine
