"""One attempt at a job, from the claim to the last commit."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog

from reinforced.agent.errors import EnvError
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.chores import once
from reinforced.outcome import Progress
from reinforced.resources import JobError
from reinforced.store import ARTIFACT_STORE, Lost, Unavailable, lifecycle, litter
from reinforced.store.lifecycle import Attempt, Fenced, Save
from reinforced.store.series import EPISODES, UPDATES
from reinforced.store.tables import StoredArtifact
from reinforced_worker import recovery
from reinforced_worker.channel import Garbled
from reinforced_worker.context import Context, Stopping
from reinforced_worker.job_log import JobLog
from reinforced_worker.lease import Lease
from reinforced_worker.messages import Edited, Ending, Snapshot
from reinforced_worker.parent import Died
from reinforced_worker.trainer_process import TrainerProcess
from reinforced_worker.watchdog import Watchdog
from reinforced_worker.workspaces import CODE_LOST

log = structlog.get_logger(__name__)

T = TypeVar("T")
# Gets the job's trainer ready, and says how that goes.
TrainerSource = Callable[[Heartbeat, Callable[[str], None]], AbstractContextManager[TrainerProcess]]

_TICK_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_SLOW_UPLOAD_SECONDS = 3


class Supervision:
    def __init__(self, context: Context, attempt: Attempt, source: TrainerSource) -> None:
        self._context = context
        self._db = context.db
        self._source = source
        self._attempt = attempt
        self._lease = Lease(context.settings, context.db, attempt, context.stopping)
        self._serials = itertools.count(1)
        self._superseded: list[str] = []
        self._log = JobLog(context.db, attempt)

    def run(self) -> None:
        with self._lease, structlog.contextvars.bound_contextvars(job_id=self._attempt.job_id):
            log.info("job started", attempt=self._attempt.number, from_step=self._attempt.progress.steps)
            try:
                self._run_to_an_end()
            except Fenced:
                log.info("job withdrawn: it was deleted, or its lease ran out")
                self._note_litter()

    def _note_litter(self) -> None:
        with self._db.write() as connection:
            litter.note(connection, [self._attempt.job_id])

    def _run_to_an_end(self) -> None:
        try:
            with ExitStack() as stack:
                self._conclude(self._train(stack))
        except Died as death:
            if death.killed:
                # By an operator, or by the kernel for memory that may have been another's. Try again.
                log.warning("trainer killed")
                self._last_event("the training process was killed, so the job goes back to the queue")
                self._persist(lambda: lifecycle.lose(self._db, self._attempt))
            else:
                message = f"the training process died ({death}), most likely in the environment's native code"
                self._conclude(Ending(error=JobError(code="crashed", message=message)))
        except Fenced:
            raise
        except Exception as error:
            log.exception("attempt failed")
            self._conclude(
                Ending(error=JobError(code="internal", message=f"{type(error).__name__}: {error}"))
            )

    def _train(self, stack: ExitStack) -> Ending:
        try:
            trainer = self._persist(
                lambda: stack.enter_context(self._source(self._heartbeat, self._log.event))
            )
        except Stopping:
            return Ending()
        except EnvError as error:
            return Ending(error=JobError(code="env_error", message=str(error), traceback=error.traceback))
        except Lost as loss:
            log.warning("code lost", cause=str(loss))
            return Ending(error=JobError(code="internal", message=CODE_LOST))
        trainer.on_output = self._log.printed
        try:
            ending = self._follow(trainer)
            if isinstance(ending, Edited):
                self._log.event("the code was edited since the checkpoint, so training starts over")
                self._persist(lambda: lifecycle.start_over(self._db, self._attempt))
                self._attempt = replace(self._attempt, checkpoint=None)
                ending = self._follow(trainer)
            if not (ending.result or ending.error or isinstance(ending, Edited) or self._is_called_off()):
                raise Garbled  # or it would come back for ever
        except Garbled:
            trainer.kill()
            message = "the environment wrote something to the worker that is no report"
            return Ending(error=JobError(code="crashed", message=message))
        except Fenced:
            raise
        except Exception:
            trainer.kill()
            raise
        return ending

    def _is_called_off(self) -> bool:
        return self._lease.lost or self._lease.cancelled or self._context.stopping.is_set()

    def _heartbeat(self) -> None:
        self._log.flush_if_due()
        if self._is_called_off():
            raise Stopping

    def _follow(self, trainer: TrainerProcess) -> Ending:
        """Save what the trainer reports until it stops, as it must even once the lease is lost."""
        try:
            assignment = self._persist(partial(recovery.assignment, self._context, self._attempt))
        except Lost as loss:
            log.warning("inheritance lost", cause=str(loss))
            message = (
                f"the policy or the checkpoint of from_job {self._attempt.spec.from_job} is missing or "
                "damaged in the artifact store; run that job's spec again, and train on from the new job"
            )
            return Ending(error=JobError(code="internal", message=message))
        if not assignment.checkpoint:
            self._lease.progress = Progress()
        start = f"from step {self._lease.progress.steps:,}" if assignment.checkpoint else "from the beginning"
        self._log.event(f"attempt {self._attempt.number} runs on {self._context.worker_id}, {start}")
        trainer.start(assignment)
        watchdog = Watchdog(self._context.settings, trainer, self._lease, self._context.stopping)
        while not isinstance(report := trainer.receive(_TICK_SECONDS), Ending):
            if isinstance(report, Progress):
                self._lease.progress = report
                if report.evaluating:
                    self._log.event(f"evaluating, after {report.steps:,} steps")
            elif isinstance(report, Snapshot):
                self._save(report)
            self._log.flush_if_due()
            if report:
                watchdog.heard()
            if report := watchdog.check(silent=not report):
                break
        if watchdog.overtime and not (report.result or report.error):
            return Ending(report.snapshot, error=watchdog.overtime)
        return report

    def _conclude(self, ending: Ending) -> None:
        if ending.error and self._context.stopping.is_set():
            # The signal that stops us may have hit the trainer's helpers too. A real fault will come again.
            ending = Ending()
        if ending.result or ending.error or self._lease.cancelled:
            saved = self._upload(ending.snapshot) if ending.snapshot else None
            self._last_event(_in_words(ending))
            status = self._persist(
                lambda: lifecycle.finish(self._db, self._attempt, saved, ending.result, ending.error)
            )
            log.info(f"job {status}", **({"error": ending.error.message} if ending.error else {}))
            return
        # History past the last checkpoint will be made again, so it must not be kept.
        if ending.snapshot and ending.snapshot.checkpoint:
            self._save(ending.snapshot)
        self._last_event("the worker is stopping, so the job goes back to the queue")
        self._persist(lambda: lifecycle.hand_back(self._db, self._attempt))
        log.info("job handed back")

    def _last_event(self, text: str) -> None:
        self._log.event(text)
        self._persist(self._log.flush)

    def _save(self, snapshot: Snapshot) -> None:
        self._lease.progress = snapshot.progress
        try:
            saved = self._upload(snapshot)
            self._persist(lambda: lifecycle.save(self._db, self._attempt, saved))
        except Fenced:
            self._lease.lost = True
            return
        with suppress(Unavailable):  # whatever stays is collected when the job ends
            self._context.objects.delete(self._superseded)
        self._superseded = [stored.key for stored in (saved.checkpoint, *saved.artifacts) if stored]

    def _upload(self, snapshot: Snapshot) -> Save:
        """Keys are never reused, so a worker that was thought dead can overwrite nothing."""
        prefix = f"{self._attempt.job_id}/{self._attempt.number}.{next(self._serials)}."
        files = snapshot.artifacts | ({"checkpoint": snapshot.checkpoint} if snapshot.checkpoint else {})
        stored = self._persist(partial(self._put_all, prefix, files))
        checkpoint = stored.pop("checkpoint", None)
        chunks = [
            *EPISODES.with_metrics(snapshot.progress.metrics).pack(
                snapshot.episodes.first, snapshot.episodes.data
            ),
            *UPDATES.pack(snapshot.updates.first, snapshot.updates.data),
        ]
        return Save(snapshot.progress, chunks, checkpoint, list(stored.values()))

    def _put_all(self, prefix: str, files: dict[str, bytes]) -> dict[str, StoredArtifact]:
        """A frozen store looks like a slow link for many minutes. Wait only while the job is ours."""
        pool = ThreadPoolExecutor(1, "save")
        upload = pool.submit(self._context.objects.put_all, prefix, files)
        pool.shutdown(wait=False)
        slow_at = time.monotonic() + _SLOW_UPLOAD_SECONDS
        while not wait([upload], _TICK_SECONDS).done:
            if self._lease.lost:
                # It cannot be called off, and may land after the job has been tidied.
                upload.add_done_callback(lambda _: once(self._note_litter))
                raise Fenced
            if time.monotonic() > slow_at:
                self._lease.waiting_for = f"{ARTIFACT_STORE}, which is slow to take an upload"
        return upload.result()

    def _persist(self, action: Callable[[], T]) -> T:
        """Outlast an outage, for as long as the job is ours."""
        for tries in itertools.count():
            if self._lease.lost:
                break
            try:
                outcome = action()
                self._lease.waiting_for = None
                return outcome
            except Unavailable as error:
                self._lease.waiting_for = f"{error.what}, which {error.state}; the worker's log has the cause"
                if tries % 20 == 0:
                    log.warning("waiting out an outage", cause=str(error))
                time.sleep(_RETRY_SECONDS)
        raise Fenced


def _in_words(ending: Ending) -> str:
    if ending.result:
        warnings = [f"warning: {warning.message}" for warning in ending.result.warnings]
        return "\n".join([*warnings, f"succeeded, stopped by {ending.result.stop_reason}"])
    return f"failed: {ending.error.message}" if ending.error else "cancelled"
