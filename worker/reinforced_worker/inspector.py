"""Answers the API's questions about environments, beside whatever job the worker runs."""

import threading
from collections.abc import Callable
from contextlib import suppress

import structlog

from reinforced.environments.catalogue import spelt
from reinforced.spec.validation import Fault
from reinforced.store import Lost, Unavailable, bundles, inspections, workers
from reinforced.store.tables import Answer, Question
from reinforced_worker.context import Context, Stopping
from reinforced_worker.findings import Findings
from reinforced_worker.modules import Modules

log = structlog.get_logger(__name__)

POLL_SECONDS = 0.1


class Inspector:
    def __init__(
        self, context: Context, modules: Modules, findings: Findings, announce: Callable[[], None]
    ) -> None:
        self._context, self._modules, self._findings, self._announce = context, modules, findings, announce

    def poll(self) -> None:
        def is_ours(question: Question) -> bool:
            might_have_it = question.for_anyone and self._modules.entries
            return bool(question.code or might_have_it or question.env in self._modules.homes)

        for claimed in inspections.claim(self._context.db, self._context.worker_id, is_ours):
            threading.Thread(target=self._reply, args=claimed, name="inspector", daemon=True).start()

    def _reply(self, number: int, question: Question) -> None:
        try:
            answer = self._in_bundle(question) if question.code else self._in_modules(question)
        except Lost:
            answer = Answer(faults=[Fault(field="code", value=question.code, message=bundles.UNKNOWN)])
        except Stopping:
            answer = Answer(outage="the worker that took it is stopping; try again shortly")
        except Exception as error:
            log.exception("inspection failed", env=question.env)
            cause = error.explanation if isinstance(error, Unavailable) else "its log has the cause"
            answer = Answer(outage=f"a worker could not build {question.env}: {cause}")
        with suppress(Unavailable):  # the API gives up, and its client asks again
            inspections.reply(self._context.db, number, answer)

    def _in_bundle(self, question: Question) -> Answer:
        finding = self._findings.inspect(question.env, question.kwargs, None, question.code)
        if finding.env:  # the code has no say in what it is called
            return Answer(env=finding.env.model_copy(update={"id": question.env, "code": question.code}))
        return Answer(faults=finding.faults or [Fault(field="env", message="its inspection gave no answer")])

    def _in_modules(self, question: Question) -> Answer:
        modules = self._modules
        if not spelt(question.env, modules.homes):
            modules.settle()  # it may have been added a moment ago
            self._announce()
        if not (env_id := spelt(question.env, homes := modules.homes)):
            return Answer(broken=modules.broken)
        finding = self._findings.inspect(env_id, question.kwargs, homes[env_id], None)
        if not finding.env:
            return Answer(faults=finding.faults)
        env = finding.env.model_copy(update={"module": homes[env_id]})
        workers.record(self._context.db, env, replace=not question.kwargs)
        return Answer(env=env)
