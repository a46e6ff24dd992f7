"""Making `replay.gif` beside training: in a process of its own, at a low priority."""

from collections.abc import Mapping

import structlog

from reinforced.agent.errors import EnvError
from reinforced.store import Lost, Unavailable, replays
from reinforced.store.workers import Abilities
from reinforced_worker.context import Context, Stopping
from reinforced_worker.errands import Errands
from reinforced_worker.messages import Film
from reinforced_worker.workspaces import CODE_LOST, Workspaces

log = structlog.get_logger(__name__)

_RENDER_SECONDS = 180
_LEASE_SECONDS = _RENDER_SECONDS + 30


class _Failed(Exception):
    """Its message is fit for a client to see."""


class Replays:
    def __init__(self, context: Context, errands: Errands, workspaces: Workspaces) -> None:
        self._context, self._errands, self._workspaces = context, errands, workspaces

    def render_next(self, abilities: Abilities, homes: Mapping[str, str]) -> None:
        """`homes` has the module of each of the operator's environments."""
        context = self._context
        if not (replay := replays.claim(context.db, abilities, _LEASE_SECONDS)):
            return
        try:
            animation = self._render(replay, homes.get(replay.spec.env))
            stored = context.objects.put_all(f"{replay.job_id}/{replay.attempt}.", {"replay.gif": animation})
        except Stopping:
            replays.hand_back(context.db, replay)
        except (_Failed, EnvError, Lost, Unavailable, OSError) as error:
            log.warning("replay failed", job_id=replay.job_id, cause=str(error))
            replays.finish(context.db, replay, _explain(error))
        else:
            replays.finish(context.db, replay, stored["replay.gif"])
            log.info("replay rendered", job_id=replay.job_id)

    def _render(self, replay: replays.Replay, entry: str | None) -> bytes:
        spec, context = replay.spec, self._context
        [stored] = (artifact for artifact in replay.artifacts if artifact.name == "policy.onnx")
        try:
            policy = context.objects.get(stored)
        except Lost:
            raise _Failed(
                "policy.onnx is missing or damaged in the artifact store; run the job's spec again"
            ) from None
        with self._workspaces.open(spec.env, entry, spec.code) as workspace:
            outcome = self._errands.run("renderer:main", Film, _RENDER_SECONDS, workspace, spec, policy)
        film = outcome.answer
        if isinstance(film, Film) and film.animation:
            return film.animation
        log.warning("renderer failed", job_id=replay.job_id, output=outcome.printed)
        raise _Failed(
            film.error if isinstance(film, Film) else f"drawing {spec.env} {film}; the worker's log has more"
        )


def _explain(error: Exception) -> str:
    match error:
        case _Failed() | EnvError():
            return str(error)
        case Lost():
            return CODE_LOST
        case Unavailable():
            return error.explanation
    return "the worker could not run the renderer; its log has the cause"
