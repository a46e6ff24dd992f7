"""Deciding when a trainer must stop, and making it: first by asking, at last by killing it."""

import math
import threading
import time

from reinforced.resources import JobError
from reinforced.settings import Settings
from reinforced_worker.lease import Lease
from reinforced_worker.messages import Ending, Order
from reinforced_worker.trainer_process import TrainerProcess

# Seconds until the update in progress is abandoned, and until the trainer is killed.
_PROMPTLY = 0.3, 1.0
_FOR_SHUTDOWN = math.inf, 5.0  # only a whole update gives a checkpoint to hand over

_HELPERS_SECONDS = 1.0
_MOST_LAST_WORDS = 1000  # reports; more than pile up in a slow save


class Watchdog:
    def __init__(
        self, settings: Settings, trainer: TrainerProcess, lease: Lease, stopping: threading.Event
    ) -> None:
        now = time.monotonic()
        self._settings = settings
        self._trainer = trainer
        self._lease = lease
        self._stopping = stopping
        self._deadline = now + settings.max_job_seconds - lease.progress.seconds
        self._pulses, self._last_pulse_at = trainer.pulses, now
        self._count_helpers_at = now + _HELPERS_SECONDS
        self._abandon_at = self._kill_at = math.inf
        self._last_words = 0
        self.overtime: JobError | None = None

    def heard(self) -> None:
        """A report proves it alive, and time spent saving one is not the environment's."""
        self._last_pulse_at = time.monotonic()

    def check(self, *, silent: bool) -> Ending | None:
        """An ending means that the trainer has been killed. It may first have its last few words."""
        now = time.monotonic()
        self._escalate(now)
        error = self._out_of_memory(now) or self._hung(now)
        self._last_words += now >= self._kill_at
        if error or self._last_words > (0 if silent else _MOST_LAST_WORDS):
            self._trainer.kill()
            return Ending(error=error)
        return None

    def _escalate(self, now: float) -> None:
        if now >= self._deadline:
            message = f"the job passed this service's limit of {self._settings.max_job_seconds:,g} seconds"
            self.overtime = JobError(code="timeout", message=message)
        if self._lease.lost or self._lease.cancelled or self.overtime:
            abandon, kill = _PROMPTLY
        elif self._stopping.is_set():
            abandon, kill = _FOR_SHUTDOWN
        else:
            return
        self._abandon_at, self._kill_at = min(self._abandon_at, now + abandon), min(self._kill_at, now + kill)
        self._trainer.order(Order.ABANDON if now >= self._abandon_at else Order.PAUSE)

    def _hung(self, now: float) -> JobError | None:
        if (pulses := self._trainer.pulses) != self._pulses:
            self._pulses, self._last_pulse_at = pulses, now
        if now - self._last_pulse_at < self._settings.hang_seconds:
            return None
        message = (
            f"the environment did not answer for {self._settings.hang_seconds:g} seconds; "
            "if it is only slow, raise REINFORCED_HANG_SECONDS on the workers"
        )
        return JobError(code="timeout", message=message)

    def _out_of_memory(self, now: float) -> JobError | None:
        if helpers := now >= self._count_helpers_at:
            self._count_helpers_at = now + _HELPERS_SECONDS
        if (used := self._trainer.memory(helpers=helpers)) <= self._trainer.memory_limit:
            return None
        message = (
            f"the job took {used >> 20:,} MB, over the limit of {self._trainer.memory_limit >> 20:,} MB; "
            "make its batch smaller, or raise REINFORCED_MAX_MEMORY_MB on the workers"
        )
        return JobError(code="out_of_memory", message=message)
