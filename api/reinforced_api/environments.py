"""What an environment is like. Gymnasium's own are listed, and a worker inspects any other when asked."""

import json
import time
from typing import Any

from werkzeug.exceptions import ServiceUnavailable

from reinforced.environments.catalogue import EnvInfo, is_bundled, shipped, spelt, why_unknown
from reinforced.spec.validation import Fault, SpecError
from reinforced.store import bundles, inspections, workers
from reinforced.store.database import Database
from reinforced.store.tables import Answer, Question

MAX_INSPECTIONS = 256


class StillBuilding(Exception):
    """A worker is at it, and goes on for whoever asks again."""


class Environments:
    """Serves one request."""

    def __init__(self, db: Database) -> None:
        self._db, self._catalogue = db, workers.catalogue(db)
        self._deadline = time.monotonic() + inspections.WAIT_SECONDS
        self._found: dict[str, EnvInfo] = {}

    def look_up(self, env_id: str, kwargs: dict[str, Any], code: str | None) -> EnvInfo:
        recorded = None if code else self._catalogue.get(spelt(env_id, self._catalogue) or "")
        if recorded and not recorded.is_own:
            return recorded
        if (key := json.dumps([env_id, kwargs, code], sort_keys=True)) not in self._found:
            if len(self._found) == MAX_INSPECTIONS:
                message = (
                    f"a sweep may try {MAX_INSPECTIONS} different sets on your own environment; split it"
                )
                raise SpecError.at("env_kwargs", kwargs, message)
            if code:
                self._found[key] = self._inspect_bundle(Question(env=env_id, kwargs=kwargs, code=code))
            else:
                self._found[key] = self._inspect(recorded.id if recorded else env_id, kwargs, recorded)
        return self._found[key]

    def _inspect_bundle(self, question: Question) -> EnvInfo:
        if known := bundles.recall(self._db, question):
            return known
        if not bundles.among(self._db, [question.code or ""]):
            raise SpecError.at("code", question.code, bundles.UNKNOWN)
        if not workers.live(self._db):
            raise ServiceUnavailable("new code is built by a worker first, and none is running; start one")
        if not (answer := self._ask(question)).env:
            raise SpecError(answer.faults)
        bundles.remember(self._db, question, answer.env)
        return answer.env

    def _inspect(self, env_id: str, kwargs: dict[str, Any], recorded: EnvInfo | None) -> EnvInfo:
        answer, fleet = Answer(), [worker for worker in workers.live(self._db) if worker.inspects]
        if fleet and not is_bundled(env_id) and not spelt(env_id, shipped()):
            for_anyone = not any(env_id in worker.envs for worker in fleet)
            answer = self._ask(Question(env=env_id, kwargs=kwargs, for_anyone=for_anyone))
        if answer.env:
            return answer.env
        if answer.faults:
            raise SpecError(answer.faults)
        if recorded is None:
            unknown = Fault(field="env", value=env_id, message=why_unknown(env_id, self._catalogue))
            raise SpecError([*answer.broken.values(), unknown])
        if fault := answer.broken.get(recorded.module or ""):
            raise SpecError([fault])
        if not recorded.inspected:
            raise SpecError.at("env", env_id, "has never been used, and no worker that has it is running")
        return recorded

    def _ask(self, question: Question) -> Answer:
        number, pause = inspections.ask(self._db, question), 0.005
        try:
            while time.monotonic() < self._deadline:
                time.sleep(pause := min(1.1 * pause, 0.25))
                if answer := inspections.answer_to(self._db, number):
                    if answer.outage:
                        raise ServiceUnavailable(answer.outage)
                    return answer
        finally:
            taken = inspections.withdraw(self._db, number)
        if taken or self._found:
            raise StillBuilding(f"a worker is still building {question.env}; try again shortly")
        raise ServiceUnavailable(f"no worker has begun to build {question.env}; try again shortly")
