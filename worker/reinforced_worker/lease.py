"""Keeping a job's lease from a thread of its own, so that nothing slow in the worker can forfeit it."""

import threading
import time
from typing import Self

from reinforced.chores import every
from reinforced.settings import Settings
from reinforced.store import lifecycle
from reinforced.store.database import Database
from reinforced.store.lifecycle import Attempt, Fenced

_RENEW_SECONDS = 0.25  # also how soon a cancel is noticed, and how fresh progress is
_OVERDUE_SECONDS = 7


class Lease:
    def __init__(self, settings: Settings, db: Database, attempt: Attempt, stopping: threading.Event) -> None:
        self._seconds = settings.lease_seconds
        self._db = db
        self._attempt = attempt
        self._stopping = stopping
        self._released = threading.Event()
        self._asked_to_stop_at: float | None = None
        self.progress = attempt.progress
        self.waiting_for: str | None = None
        self.cancelled = False
        self.lost = False

    def __enter__(self) -> Self:
        every(_RENEW_SECONDS, self._renew, until=self._released)
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()

    def _renew(self) -> None:
        try:
            self.cancelled = lifecycle.renew(
                self._db, self._attempt, self._seconds, self.progress, self.waiting_for
            )
        except Fenced:
            self.lost = True
            return
        if self.cancelled or self._stopping.is_set():
            self._asked_to_stop_at = self._asked_to_stop_at or time.monotonic()
            if time.monotonic() - self._asked_to_stop_at > _OVERDUE_SECONDS:
                # The last save is stuck on the object store, so the one before it will have to do.
                lifecycle.hand_back(self._db, self._attempt)
