"""Waiting for the database. A wait has no time limit, but one outage ends it for the whole line."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from reinforced.store import DATABASE, Unavailable

_PROBE_SECONDS = 2


class Line:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._failed_at, self._cause = -math.inf, ""

    @contextmanager
    def turn(self) -> Iterator[None]:
        arrived = time.monotonic()
        with self._lock:
            if self._failed_at > arrived:
                raise Unavailable(DATABASE, self._cause)
            yield

    def send_away(self, cause: object) -> None:
        """Otherwise each in turn would wait to find the same."""
        self._failed_at, self._cause = time.monotonic(), str(cause)


class Pool(sa.QueuePool):
    """Only the head of the line waits on the pool itself, where a newcomer could overtake it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["timeout"] = _PROBE_SECONDS
        super().__init__(*args, **options)
        self._line = Line()

    def connect(self) -> sa.PoolProxiedConnection:
        try:
            return super().connect()
        except Unavailable:
            raise
        except Exception as error:
            self._line.send_away(error)
            raise

    def _do_get(self) -> sa.pool.ConnectionPoolEntry:
        with self._line.turn():
            while True:
                try:
                    return super()._do_get()
                except sa.exc.TimeoutError:
                    self._create_connection().close()  # a busy server lets us in, and a frozen one does not
