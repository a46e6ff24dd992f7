"""The worker's handle on a trainer: a process to be killed when an environment misbehaves."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from tempfile import TemporaryFile
from typing import Any

import psutil
import structlog

from reinforced.environments.code import Code
from reinforced.outcome import Progress
from reinforced.settings import Settings
from reinforced.store.workers import Abilities
from reinforced_worker import capacity, memory
from reinforced_worker.channel import Inbox
from reinforced_worker.context import Stopping
from reinforced_worker.messages import Assignment, Edited, Ending, Order, Ready, Report, Signals, Snapshot
from reinforced_worker.parent import Died, WarmParent
from reinforced_worker.workspace import Workspace

log = structlog.get_logger(__name__)

_MIN_LEAK_BYTES, _MAX_LEAK_BYTES = 2**26, 2**30
_GRACE_SECONDS = 1  # for a message that is under way
_PIPE_BYTES = 2**20  # the most that one can hold
# After one of these nothing is known of the process. A CUDA error, for one, fails every later call.
_SPOILING = "internal", "out_of_memory"


class TrainerProcess:
    """With code it is for one job. Without, it is kept for all of those on Gymnasium's environments."""

    def __init__(self, settings: Settings, parent: WarmParent, workspace: Workspace) -> None:
        self._cores = settings.cores or capacity.cores()
        self.memory_limit = capacity.job_memory(settings)
        self.on_output: Callable[[bytes], None] = _to_our_log
        output, theirs = os.pipe()
        os.set_blocking(output, False)
        self._output = os.fdopen(output, "rb", buffering=0)
        # Not mapped here: if the code shortened the file, touching it would kill the worker.
        self._signals = TemporaryFile(buffering=0)  # noqa: SIM115
        self._signals.truncate(ctypes.sizeof(Signals))
        with os.fdopen(theirs, "wb"):
            arguments = self._cores, settings.gpu or 0, settings.checkpoint_seconds, workspace
            files = theirs, self._signals.fileno()
            self._child = parent.fork("reinforced_worker.trainer_main:main", *arguments, files=files)
        self._pipe, self._stats = self._child.connection, psutil.Process(self._child.pid)
        extra = [Edited] if isinstance(workspace.code, Code) else [] if workspace.code else [Ready]
        self._inbox = Inbox(self._pipe, Progress, Snapshot, Ending, *extra)
        self._warm_memory = 0
        self._spoiled = False

    def warm_up(self, stopping: threading.Event) -> Abilities:
        """Wait until it is ready for jobs."""
        while not (ready := self._next(0.1)):
            if stopping.is_set():
                raise Stopping
        self._warm_memory = self.memory(helpers=False)
        return Abilities(ready.devices, ready.envs, self._cores)

    def start(self, assignment: Assignment) -> None:
        self.order(Order.TRAIN)
        self._child.send(assignment)

    def receive(self, seconds: float) -> Report | None:
        """Raises Died or Garbled."""
        report: Report | None = self._next(seconds)
        if isinstance(report, Ending) and report.error and report.error.code in _SPOILING:
            self._spoiled = True
        return report

    def order(self, order: Order) -> None:
        os.pwrite(self._signals.fileno(), bytes(ctypes.c_int(order)), Signals.order.offset)

    @property
    def pulses(self) -> int:
        field = Signals.pulses
        return int.from_bytes(os.pread(self._signals.fileno(), field.size, field.offset), sys.byteorder)

    def memory(self, *, helpers: bool) -> int:
        """Resident bytes. Counting its helper processes is much the slower part."""
        if helpers:
            return memory.of_family(self._stats, exact_above=self.memory_limit)
        return memory.resident(self._stats)

    @property
    def fit(self) -> bool:
        """Whether it can take another job. What one has leaked must not count against the next."""
        allowance = min(max((self.memory_limit - self._warm_memory) / 2, _MIN_LEAK_BYTES), _MAX_LEAK_BYTES)
        leaked = self.memory(helpers=False) - self._warm_memory
        return self._child.exit_code() is None and not self._spoiled and leaked <= allowance

    def kill(self) -> None:
        self._child.kill()
        self._pass_output_on()
        self._output.close()
        self._signals.close()

    def _next(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        try:
            while self._readable(deadline - time.monotonic()):
                if (
                    message := self._inbox.read()
                ) is not None or time.monotonic() > deadline + _GRACE_SECONDS:
                    return message
        except (EOFError, OSError):
            raise self._died() from None
        return None

    def _readable(self, seconds: float) -> bool:
        """What it printed before a report is passed on before that report."""
        deadline = time.monotonic() + seconds
        while True:
            sources: list[Any] = [self._pipe] if self._output.closed else [self._pipe, self._output.fileno()]
            ready = wait(sources, deadline - time.monotonic())
            self._pass_output_on()
            if self._pipe in ready:
                return True
            if time.monotonic() >= deadline:
                break
        # A process that an environment forked would hold the pipe open.
        if self._child.exit_code() is not None:
            raise self._died()
        return False

    def _pass_output_on(self) -> None:
        if not self._output.closed:
            if data := self._output.read(_PIPE_BYTES):
                self.on_output(data)
            elif data is not None:
                self._output.close()

    def _died(self) -> Died:
        self._child.exit_code(patience=1)  # an exiting process closes the pipe a moment before it has a code
        self.kill()
        return Died(self._child.exit_code() or 0)


def _to_our_log(data: bytes) -> None:
    log.warning("the trainer printed", output=data.decode(errors="replace"))
