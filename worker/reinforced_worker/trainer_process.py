"""The worker's handle on its trainer: one warm process, to be killed when an environment misbehaves."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress

import psutil

from reinforced.settings import Settings
from reinforced.store.workers import Abilities
from reinforced_worker import capacity, memory, trainer_main
from reinforced_worker.messages import Assignment, Ending, Order, Report, Signals

_SPAWN = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
_MIN_LEAK_BYTES, _MAX_LEAK_BYTES = 2**26, 2**30
# After one of these nothing is known of the process. A CUDA error, for one, fails every later call.
_SPOILING = "internal", "out_of_memory"


class Died(Exception):
    def __init__(self, exit_code: int) -> None:
        super().__init__(signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}")
        self.killed = exit_code == -signal.SIGKILL


class TrainerProcess:
    def __init__(self, settings: Settings) -> None:
        self._cores = settings.cores or capacity.cores()
        self.memory_limit = capacity.job_memory(settings)
        self._signals = _SPAWN.RawValue(Signals)
        self._pipe, theirs = _SPAWN.Pipe()
        arguments = theirs, self._signals, settings, self._cores
        self._process = _SPAWN.Process(target=trainer_main.main, args=arguments, name="trainer")
        self._process.start()
        theirs.close()
        self._stats = psutil.Process(self._process.pid)
        self._warm_memory = 0
        self._spoiled = False

    def warm_up(self, stopping: threading.Event) -> Abilities | None:
        """Wait until it is ready for tasks. None if the worker is told to stop first."""
        while not self._readable(0.1):
            if stopping.is_set():
                return None
        try:
            devices, envs = self._pipe.recv()
        except (EOFError, OSError):
            raise self._died() from None
        self._warm_memory = self.memory(helpers=False)
        return Abilities(devices, envs, self._cores)

    def start(self, assignment: Assignment) -> None:
        self._signals.order = Order.TRAIN
        try:
            self._pipe.send(assignment)
        except OSError:
            raise self._died() from None

    def receive(self, seconds: float) -> Report | None:
        try:
            report: Report | None = self._pipe.recv() if self._readable(seconds) else None
        except (EOFError, OSError):
            raise self._died() from None
        if isinstance(report, Ending) and report.error and report.error.code in _SPOILING:
            self._spoiled = True
        return report

    def order(self, order: Order) -> None:
        self._signals.order = order

    @property
    def pulses(self) -> int:
        return int(self._signals.pulses)

    def memory(self, *, helpers: bool) -> int:
        """Resident bytes. Counting its helper processes is much the slower part."""
        if helpers:
            return memory.of_family(self._stats, exact_above=self.memory_limit)
        return memory.resident(self._stats)

    @property
    def fit(self) -> bool:
        """Whether it can take another task. What one job has leaked must not count against the next."""
        allowance = min(max((self.memory_limit - self._warm_memory) / 2, _MIN_LEAK_BYTES), _MAX_LEAK_BYTES)
        leaked = self.memory(helpers=False) - self._warm_memory
        return self._process.is_alive() and not self._spoiled and leaked <= allowance

    def kill(self) -> None:
        if not self._pipe.closed:
            self._pipe.close()
            with suppress(ProcessLookupError):  # it has made no group yet, or all of it is gone
                os.killpg(self._stats.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()

    def _readable(self, seconds: float) -> bool:
        if self._pipe.poll(seconds):
            return True
        # A process that an environment forked would hold the pipe open.
        if not self._process.is_alive():
            raise self._died()
        return False

    def _died(self) -> Died:
        self._process.join(1)  # an exiting interpreter closes the pipe a moment before it has a code
        self.kill()
        return Died(self._process.exitcode or 0)
