"""Holding requests until jobs end. One thread asks the database on behalf of all of them."""

import threading
import time
from collections.abc import Callable

from reinforced.store import Unavailable, jobs
from reinforced.store.database import Database

MAX_WAITERS = 512

# A wait ends at most this share of its length late, so short jobs feel instant and long ones cost nothing.
_LATENESS = 0.05
_MIN_PAUSE, _MAX_PAUSE = 0.005, 0.05


class Watcher:
    def __init__(self, db: Database, stopping: Callable[[], bool]) -> None:
        self._db = db
        self._stopping = stopping
        self._changed = threading.Condition()
        self._waiters: dict[threading.Event, tuple[str, float]] = {}
        threading.Thread(target=self._watch, name="watcher", daemon=True).start()

    def wait(self, job_id: str, seconds: float) -> bool:
        """Hold until a job has ended or gone. False if it is time to answer anyway.

        Past MAX_WAITERS that is at once, which leaves connections free for other requests.
        """
        woken = threading.Event()
        with self._changed:
            if seconds <= 0 or len(self._waiters) >= MAX_WAITERS:
                return False
            self._waiters[woken] = job_id, time.monotonic()
            self._changed.notify()
        try:
            return woken.wait(seconds) and not self._stopping()
        finally:
            with self._changed:
                del self._waiters[woken]

    def _watch(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiters)
                youngest = time.monotonic() - max(since for _, since in self._waiters.values())
                self._changed.wait(min(max(youngest * _LATENESS, _MIN_PAUSE), _MAX_PAUSE))
                waiters = {woken: job_id for woken, (job_id, _) in self._waiters.items()}
            try:
                pending = set() if self._stopping() else jobs.unfinished(self._db, set(waiters.values()))
            except Unavailable:
                pending = set()  # each request then meets the outage itself, and answers 503
            for woken, job_id in waiters.items():
                if job_id not in pending:
                    woken.set()
