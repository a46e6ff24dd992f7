"""Answers the API's questions about environments, beside whatever job the worker runs."""

import threading
from collections.abc import Callable
from contextlib import suppress

from reinforced.environments.catalogue import spelt
from reinforced.store import Unavailable, inspections, workers
from reinforced.store.tables import Answer, Question
from reinforced_worker.context import Context
from reinforced_worker.modules import Modules
from reinforced_worker.parent import Stopping

POLL_SECONDS = 0.05


class Inspector:
    def __init__(self, context: Context, modules: Modules, announce: Callable[[], None]) -> None:
        self._context, self._modules, self._announce = context, modules, announce

    def poll(self) -> None:
        def is_ours(question: Question) -> bool:
            return question.for_anyone or question.env in self._modules.homes

        for claimed in inspections.claim(self._context.db, self._context.worker_id, is_ours):
            threading.Thread(target=self._reply, args=claimed, name="inspector", daemon=True).start()

    def _reply(self, number: int, question: Question) -> None:
        with suppress(Unavailable, Stopping):  # the API gives up, and its client asks again
            inspections.reply(self._context.db, number, self._answer(question))

    def _answer(self, question: Question) -> Answer:
        modules = self._modules
        if not spelt(question.env, modules.homes):
            modules.settle()  # it may have been added a moment ago
            self._announce()
        if not (env_id := spelt(question.env, modules.homes)):
            return Answer(broken=modules.broken)
        finding = modules.inspect(env_id, question.kwargs)
        if not finding.env:
            return Answer(faults=finding.faults)
        env = finding.env.model_copy(update={"module": modules.homes.get(env_id)})
        workers.record(self._context.db, env, replace=not question.kwargs)
        return Answer(env=env)
