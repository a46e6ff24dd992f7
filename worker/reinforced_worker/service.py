"""A worker from start to stop: a solo-pool Celery worker around one slot."""

import itertools
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import closing, suppress

import structlog
from celery.worker import state

from reinforced import queue
from reinforced.chores import every, reconciler
from reinforced.settings import Settings
from reinforced.store import Unavailable, workers
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_worker import confinement
from reinforced_worker.context import Context, Stopping
from reinforced_worker.errands import Errands
from reinforced_worker.findings import Findings
from reinforced_worker.inspector import POLL_SECONDS, Inspector
from reinforced_worker.modules import Modules
from reinforced_worker.parent import WarmParent
from reinforced_worker.replay import Replays
from reinforced_worker.slot import Slot
from reinforced_worker.workspaces import Workspaces

log = structlog.get_logger(__name__)

_SHUTDOWN_SECONDS = 9
_BROKER_PATIENCE_SECONDS = 5


def run(settings: Settings, worker_id: str) -> None:
    db = Database(settings)
    context = Context(worker_id, settings, db, Objects(settings, db), threading.Event())
    _stop_on_signals(context.stopping)
    if not _await_object_store(context):
        return
    reconciler.start(settings, context.db, context.objects, until=context.stopping)
    with closing(WarmParent(context.stopping)) as parent, suppress(Stopping):
        _work(context, parent)


def _work(context: Context, parent: WarmParent) -> None:
    errands, workspaces = Errands(context, parent), Workspaces(context)
    findings, replays = Findings(context, errands, workspaces), Replays(context, errands, workspaces)
    modules = Modules(context.settings, findings)
    slot = Slot(context, parent, modules, workspaces)

    def render_replays() -> None:
        replays.render_next(slot.abilities, modules.homes)

    if gap := confinement.shortcoming():
        log.warning("code is not fully confined", cause=gap)
    chores = [
        every(min(1, context.settings.lease_seconds / 5), slot.check_in, until=context.stopping),
        every(0.5, render_replays, until=context.stopping),
    ]
    every(1, slot.poll, until=context.stopping)
    every(2, workspaces.tidy, until=context.stopping)
    every(POLL_SECONDS, Inspector(context, modules, findings, slot.check_in).poll, until=context.stopping)
    try:
        _answer_rings(context, slot, slot.abilities.devices)
    finally:
        context.stopping.set()
        slot.close()
        for chore in chores:
            chore.join()
        with suppress(Unavailable):
            workers.retire(context.db, context.worker_id)
        log.info("worker stopped")


def _await_object_store(context: Context) -> bool:
    """Only its answer shows that the settings are right. False if the worker is told to stop first."""
    for tries in itertools.count():
        try:
            context.objects.check()
            return True
        except Unavailable as error:
            if tries % 20 == 0:
                log.warning("waiting out an outage", cause=str(error))
        if context.stopping.wait(0.5):
            break
    return False


def _answer_rings(context: Context, slot: Slot, devices: Sequence[str]) -> None:
    app = queue.celery_app(context.settings, _BROKER_PATIENCE_SECONDS)

    def work() -> None:
        with suppress(Unavailable):  # the poll reports it, and tries again
            slot.drain()

    app.task(work, name=queue.TASK)
    app.set_current()
    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    app.WorkController(
        hostname=context.worker_id, pool_cls="solo", concurrency=1, queues=devices, **options
    ).start()


def _stop_on_signals(stopping: threading.Event) -> None:
    def stop(*_: object) -> None:
        stopping.set()
        state.should_stop = os.EX_OK
        # A frozen server must not hold up the exit. A job that is still held comes back when its lease ends.
        deadline = threading.Timer(_SHUTDOWN_SECONDS, os._exit, [1])
        deadline.daemon = True
        deadline.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
