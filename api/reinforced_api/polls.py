"""One ranking of a sweep for all who poll it, kept until the sweep changes."""

import math
import threading
import time

from reinforced.resources import Sweep
from reinforced.store import Unavailable, sweeps
from reinforced.store.database import Database
from reinforced_api.endpoints import SharedAnswer
from reinforced_api.ranking import rank

_KEPT_SWEEPS = 256
_KEPT_BYTES = 8 * 2**20  # of JSON, which is about a dozen of the largest sweeps


class _SharedSweep(Sweep, SharedAnswer):
    pass


class _Poll:
    def __init__(self, db: Database, sweep_id: str) -> None:
        self._db = db
        self._sweep_id = sweep_id
        self._lock = threading.Lock()
        self._looked_at = -math.inf
        self._outage: Unavailable | None = None
        self._version: object = None
        self._sweep: _SharedSweep | None = None
        self.size = 0

    def answer(self) -> Sweep | None:
        arrived = time.monotonic()
        with self._lock:
            # A look that began after this request did is as good as its own, however fast the sweep changes.
            if self._looked_at <= arrived:
                self._look()
            if self._outage:
                raise self._outage.with_traceback(None)
            return self._sweep

    def _look(self) -> None:
        began, self._outage = time.monotonic(), None
        try:
            # The version is read first, so what is kept under it is never the older of the two.
            if (version := sweeps.version(self._db, self._sweep_id)) != self._version:
                stored = sweeps.get(self._db, self._sweep_id)
                self._sweep = _SharedSweep(**dict(rank(stored))) if stored else None
                self._version, self.size = version, len(self._sweep.encoded) if self._sweep else 0
        except Unavailable as error:
            self._outage = error
        self._looked_at = began


class SweepPolls:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._polls: dict[str, _Poll] = {}  # the longest unused comes first

    def ranked(self, sweep_id: str) -> Sweep | None:
        with self._lock:
            poll = self._polls.pop(sweep_id, None) or _Poll(self._db, sweep_id)
            while len(self._polls) >= _KEPT_SWEEPS or self._kept_bytes() > _KEPT_BYTES:
                del self._polls[next(iter(self._polls))]
            self._polls[sweep_id] = poll
        return poll.answer()

    def _kept_bytes(self) -> int:
        return sum(poll.size for poll in self._polls.values())
