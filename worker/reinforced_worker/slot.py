"""A worker's one slot: claim the next job, run it, and so on until none is left."""

import threading

import structlog

from reinforced.store import lifecycle, workers
from reinforced.store.workers import Abilities
from reinforced_worker.attempt import Supervision
from reinforced_worker.context import Context
from reinforced_worker.trainer_process import TrainerProcess

log = structlog.get_logger(__name__)


class Slot:
    def __init__(self, context: Context, trainer: TrainerProcess, abilities: Abilities) -> None:
        self._context = context
        self._trainer = trainer
        self.abilities = abilities
        self._busy = threading.Lock()
        self._registered = False

    def check_in(self) -> None:
        context = self._context
        lease_seconds = context.settings.lease_seconds
        if not (self._registered and workers.check_in(context.db, context.worker_id, lease_seconds)):
            workers.register(context.db, context.worker_id, self.abilities, lease_seconds)
            self._registered = True
            log.info("worker ready", devices=self.abilities.devices, cores=self.abilities.cores)

    def drain(self) -> None:
        """Called on a ring. If the poll got here first this waits, and so leaves further rings to others."""
        with self._busy:
            self._drain()

    def poll(self) -> None:
        """Find what no ring announced: a job that was handed back, or submitted while the broker was down."""
        if self._busy.acquire(blocking=False):
            try:
                self._drain()
            finally:
                self._busy.release()

    def close(self) -> None:
        """Once the worker is stopping: wait for the job to be handed back, then leave."""
        with self._busy:
            self._trainer.kill()

    def _drain(self) -> None:
        context = self._context
        while not context.stopping.is_set():
            if not self._trainer.fit:
                self._replace_trainer()
            elif attempt := lifecycle.claim(
                context.db, context.worker_id, self.abilities, context.settings.lease_seconds
            ):
                Supervision(context, self._trainer, attempt).run()
            else:
                return

    def _replace_trainer(self) -> None:
        log.info("replacing the trainer process")
        self._trainer.kill()
        self._trainer = TrainerProcess(self._context.settings)
        abilities = self._trainer.warm_up(self._context.stopping)
        if abilities and abilities != self.abilities:  # a GPU that has failed, say
            self.abilities, self._registered = abilities, False
