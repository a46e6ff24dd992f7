"""A worker's one slot: claim the next job, run it, and so on until none is left."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import structlog

from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.spec import Spec
from reinforced.store import lifecycle, workers
from reinforced.store.workers import Abilities
from reinforced_worker.attempt import Supervision
from reinforced_worker.context import Context, Stopping
from reinforced_worker.modules import Modules
from reinforced_worker.parent import WarmParent
from reinforced_worker.trainer_process import TrainerProcess
from reinforced_worker.workspace import Workspace
from reinforced_worker.workspaces import Workspaces

log = structlog.get_logger(__name__)


class Slot:
    def __init__(
        self, context: Context, parent: WarmParent, modules: Modules, workspaces: Workspaces
    ) -> None:
        self._context, self._parent, self._modules, self._workspaces = context, parent, modules, workspaces
        self._busy, self._announcing = threading.Lock(), threading.Lock()
        self._announced: tuple[Abilities, dict[str, str]] | None = None
        self._trainer = TrainerProcess(context.settings, parent, Workspace())
        modules.settle()
        self._warm = self._trainer.warm_up(context.stopping)
        self.abilities = self._with_modules()

    def _with_modules(self) -> Abilities:
        envs = {env.id: env for env in (*self._warm.envs, *self._modules.envs())}
        return replace(self._warm, envs=list(envs.values()), inspects=bool(self._modules.entries))

    def check_in(self) -> None:
        """Register anew when a GPU has failed, say, or a module has been edited."""
        context, lease_seconds = self._context, self._context.settings.lease_seconds
        self._modules.refresh()
        with self._announcing:
            offer = self._warm, self._modules.homes
            if offer != self._announced or not workers.check_in(context.db, context.worker_id, lease_seconds):
                self.abilities = self._with_modules()
                workers.register(context.db, context.worker_id, self.abilities, lease_seconds)
                self._announced = offer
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
        with suppress(Stopping):
            while not context.stopping.is_set():
                if not self._trainer.fit:
                    self._replace_trainer()
                elif attempt := lifecycle.claim(
                    context.db, context.worker_id, self.abilities, context.settings.lease_seconds
                ):
                    Supervision(context, attempt, partial(self._trainer_for, attempt.spec)).run()
                else:
                    return

    @contextmanager
    def _trainer_for(
        self, spec: Spec, heartbeat: Heartbeat, say: Callable[[str], None]
    ) -> Iterator[TrainerProcess]:
        if not ((entry := self._modules.homes.get(spec.env)) or spec.code):
            yield self._trainer
            return
        with self._workspaces.open(spec.env, entry, spec.code, heartbeat, say) as workspace:
            fresh = TrainerProcess(self._context.settings, self._parent, workspace)
            try:
                yield fresh
            finally:
                fresh.kill()

    def _replace_trainer(self) -> None:
        log.info("replacing the trainer process")
        self._trainer.kill()
        self._trainer = TrainerProcess(self._context.settings, self._parent, Workspace())
        self._warm = self._trainer.warm_up(self._context.stopping)
        self.abilities = self._with_modules()
