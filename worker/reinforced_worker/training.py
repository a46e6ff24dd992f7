"""Inside the trainer process: train, and report on it. It touches neither the database nor the store."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from reinforced.agent.errors import Diverged, EnvError, tail
from reinforced.agent.kernels.jit import Array
from reinforced.agent.run.checkpoint import Checkpoint
from reinforced.agent.run.scoreboard import widened
from reinforced.agent.trainer import Trainer, UpdateReport
from reinforced.environments.code import Code, Version, are_mixed
from reinforced.forks import ForkServer
from reinforced.outcome import Result, UpdateMetrics
from reinforced.resources import JobError
from reinforced.store.series import UPDATES
from reinforced_worker.messages import Assignment, Edited, Ending, Order, Report, Rows, Signals, Snapshot
from reinforced_worker.workspace import Workspace

_PROGRESS_SECONDS = 0.25
_FIRST_SNAPSHOT_SECONDS = 0.5
_MAX_SNAPSHOT_SHARE = 0.03
_MAX_UNSAVED_BYTES = 16 * 2**20
_MAX_ERROR_CHARACTERS = 20_000


class _Abandoned(BaseException):
    """Not an Exception, so that nothing takes it for the environment's."""


class _Edited(BaseException):
    pass


@dataclass(frozen=True)
class Training:
    send: Callable[[Report], None]
    signals: Signals
    cores: int
    checkpoint_seconds: float
    helpers: ForkServer
    workspace: Workspace

    def run(self, job: Assignment) -> None:
        ending = None
        try:
            self.workspace.load()
            with Trainer(job.spec, self.cores, self._heartbeat, self.helpers) as trainer:
                notes = Checkpoint.from_bytes(job.checkpoint).notes if job.checkpoint else {}
                version = self._version(notes.get("code", []))
                if job.checkpoint:
                    trainer.restore(job.checkpoint)
                elif job.parent_checkpoint:
                    trainer.inherit(job.parent_checkpoint, job.parent_policy)
                # Compared at each save, since a module may be imported only in some episodes.
                ending = self._train(trainer, lambda: trainer.checkpoint(code=self._version(version)))
        except _Edited:
            ending = Edited()
        except _Abandoned:
            ending = ending or Ending()
        except Exception as error:
            # An environment that fails only as it closes does not undo the run.
            ending = ending or Ending(error=_explain(error))
        self.send(ending)

    def _version(self, earlier: Version) -> Version:
        """Of the code that the job has run, in this attempt and in those before."""
        code = self.workspace.code
        if are_mixed(earlier, ours := code.version() if isinstance(code, Code) else []):
            raise _Edited
        return earlier + [module for module in ours if module not in earlier]

    def _heartbeat(self) -> None:
        signals = self.signals
        signals.pulses += 1
        if signals.order == Order.ABANDON:
            raise _Abandoned

    def _train(self, trainer: Trainer, save: Callable[[], bytes]) -> Ending:
        recorder = _Recorder(trainer)
        checkpoint: bytes | None = None
        result: Result | None = None
        error: JobError | None = None
        try:
            finished = self._learn(trainer, recorder, save)
            checkpoint = save()
            if finished:
                if recorder.updates and trainer.progress.seconds > _FIRST_SNAPSHOT_SECONDS:
                    # Evaluation can be long too, and a crash in it should not undo this much training.
                    # With no new update there is nothing to save, and saving would forgive the crash.
                    self.send(recorder.snapshot(checkpoint))
                    checkpoint = None
                self.send(trainer.progress.model_copy(update={"evaluating": True}))
                result = trainer.finish()
        except _Abandoned:
            pass
        except Exception as exception:
            error = _explain(exception)
            with suppress(Exception):
                return Ending(recorder.snapshot(checkpoint), error=error)
            return Ending(error=error)
        return Ending(recorder.snapshot(checkpoint), result)

    def _learn(self, trainer: Trainer, recorder: "_Recorder", save: Callable[[], bytes]) -> bool:
        """Train until a stop condition is met, which gives True, or an order comes."""
        started = time.monotonic()
        next_progress = started
        next_snapshot = started + min(_FIRST_SNAPSHOT_SECONDS, self.checkpoint_seconds)
        for update in trainer.train():
            recorder.add(update)
            if self.signals.order != Order.TRAIN:
                return False
            now = time.monotonic()
            if now >= next_snapshot or recorder.unsaved_bytes > _MAX_UNSAVED_BYTES:
                before = time.thread_time()
                self.send(recorder.snapshot(save()))
                affordable = (time.thread_time() - before) / _MAX_SNAPSHOT_SHARE
                # Often at first, so that a curve appears soon; rarely for a network that is dear to save.
                next_snapshot = now + max(min(now - started, self.checkpoint_seconds), affordable)
            elif now >= next_progress:
                self.send(trainer.progress)
                next_progress = now + _PROGRESS_SECONDS
        return True


class _Recorder:
    """Holds the history that no snapshot has taken yet."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._saved = trainer.progress
        self._episodes: list[Array] = []
        self.unsaved_bytes = 0
        self.updates: list[UpdateMetrics] = []

    def add(self, update: UpdateReport) -> None:
        self.updates.append(update.metrics)
        self._episodes.append(update.episodes)
        self.unsaved_bytes += update.episodes.nbytes

    def snapshot(self, checkpoint: bytes | None) -> Snapshot:
        # An update that was cut short may have moved the trainer's counters, but it left no history.
        last = self.updates[-1] if self.updates else None
        counters = {"steps": last.step, "episodes": last.episode, "updates": last.update} if last else None
        progress = self._trainer.progress.model_copy(update=counters) if counters else self._saved
        rows = b"".join(widened(part, list(progress.metrics)).tobytes() for part in self._episodes)
        episodes = Rows(self._saved.episodes + 1, rows)
        updates = Rows(self._saved.updates + 1, np.array(self.updates, UPDATES.dtype).tobytes())
        snapshot = Snapshot(progress, episodes, updates, checkpoint, self._trainer.artifacts())
        self._saved, self._episodes, self.unsaved_bytes, self.updates = progress, [], 0, []
        return snapshot


def _explain(error: Exception) -> JobError:
    message = tail(str(error), _MAX_ERROR_CHARACTERS)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or isinstance(error.__cause__, MemoryError):
        return JobError(code="out_of_memory", message=f"the job ran out of memory: {message}")
    if isinstance(error, EnvError):
        return JobError(
            code="env_error",
            message=message,
            traceback=error.traceback and tail(error.traceback, _MAX_ERROR_CHARACTERS),
        )
    if isinstance(error, Diverged):
        return JobError(code="diverged", message=message)
    trace = tail("".join(traceback.format_exception(error)), _MAX_ERROR_CHARACTERS)
    return JobError(code="internal", message=f"{type(error).__name__}: {message}", traceback=trace)
