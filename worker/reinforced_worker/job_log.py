"""Collects an attempt's log, and stores it now and then. Memory stays flat, however much is printed."""

import time
from collections import deque
from contextlib import suppress
from typing import Literal

from reinforced.store import Unavailable, logs
from reinforced.store.database import Database
from reinforced.store.lifecycle import Attempt
from reinforced.store.logs import FIRST_LINES, LATEST_LINES, LINE_BYTES, Line

_FLUSH_SECONDS = 0.25
_SECONDS_PER_LINE = 0.001  # so that a flood does not keep the database busy


class JobLog:
    def __init__(self, db: Database, attempt: Attempt) -> None:
        self._db, self._attempt = db, attempt
        self._stored = 0 if attempt.number == 1 else None  # lines of earlier attempts
        self._count, self._unfinished = 0, b""
        self._first: list[Line] = []
        self._latest = deque[Line](maxlen=LATEST_LINES)
        self._due = time.monotonic() + _FLUSH_SECONDS

    def event(self, text: str) -> None:
        self.printed(b"\n" if self._unfinished else b"")
        self._add("service", text.encode(errors="replace").splitlines())

    def printed(self, data: bytes) -> None:
        *lines, rest = (self._unfinished + data).split(b"\n")
        # A progress bar draws itself anew after each carriage return.
        self._unfinished = rest[rest.rfind(b"\r", 0, -1) + 1 :][: LINE_BYTES + 1]
        self._add("environment", lines)

    def _add(self, source: Literal["environment", "service"], lines: list[bytes]) -> None:
        now = time.time()
        for line in lines:
            self._count += 1
            shown = line.rstrip(b"\r").rpartition(b"\r")[2]
            text = shown[:LINE_BYTES].decode(errors="replace").replace("\0", "\ufffd")
            kept = self._first if self._count <= FIRST_LINES else self._latest
            kept.append(Line(self._count, now, source, text + "..." * (len(shown) > LINE_BYTES)))

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + max(_FLUSH_SECONDS, len(self._latest) * _SECONDS_PER_LINE)
            with suppress(Unavailable):  # they wait for the next time
                self.flush()

    def flush(self) -> None:
        if lines := [*self._first, *self._latest]:
            if self._stored is None:
                self._stored = logs.length(self._db, self._attempt.job_id)
            numbered = [line._replace(number=self._stored + line.number) for line in lines]
            logs.append(self._db, self._attempt, numbered)
            self._first.clear()
            self._latest.clear()
