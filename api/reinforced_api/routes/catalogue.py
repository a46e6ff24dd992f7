"""What can be asked for, and who is there to do it."""

from collections.abc import Iterable

from reinforced.environments.catalogue import EnvInfo, bundled_id
from reinforced.resources import Env, Page, Preset, Workers
from reinforced.spec import Digest, Text, defaults
from reinforced.spec.resolve import resolve
from reinforced.store import jobs, workers
from reinforced_api import auth
from reinforced_api.context import context
from reinforced_api.endpoints import Query, Routes
from reinforced_api.environments import Environments

routes = Routes("Catalogue")


class Inspection(Query):
    env: Text
    """The environment's id."""
    code: Digest | None = None
    """The bundle that holds it, if any. This needs the right `code`."""


@routes("GET /v1/envs")
def list_envs() -> Page[Env]:
    """List the environments, with their spaces and allowed arguments as far as they are known."""
    return Page[Env](items=_with_availability(workers.catalogue(context().db).values()))


@routes("GET /v1/envs/inspection")
def inspect_env(query: Inspection) -> Env:
    """Get one environment as it is now.

    A worker builds one of your own, so this is refused for the same reasons as a job on it.
    """
    if query.code:
        auth.require("code")
    env_id = bundled_id(query.env) if query.code else query.env
    return _with_availability([Environments(context().db).look_up(env_id, {}, query.code)])[0]


def _with_availability(envs: Iterable[EnvInfo]) -> list[Env]:
    fleet = workers.live(context().db)
    available = {env_id for worker in fleet for env_id in worker.envs}
    return [Env(**dict(env), available=bool(fleet) if env.code else env.id in available) for env in envs]


@routes("GET /v1/presets")
def list_presets() -> Page[Preset]:
    """List the named algorithms."""
    return Page[Preset](
        items=[_preset(name, preset["description"]) for name, preset in defaults.presets().items()]
    )


@routes("GET /v1/workers")
def list_workers() -> Workers:
    """List the live workers, and measure the queue."""
    db = context().db
    counts = jobs.counts(db, finished=False)
    return Workers(
        items=workers.live(db),
        queued=counts.get("queued", 0),
        running=counts.get("running", 0),
        oldest_queued_seconds=max((queue.oldest_seconds for queue in jobs.backlog(db)), default=None),
    )


def _preset(name: str, description: str) -> Preset:
    # A preset is the same on every environment, but for the episode cap, which is the environment's own.
    spec = resolve({"env": "CartPole-v1", "preset": name})
    return Preset(
        name=name,
        description=description,
        hyperparameters=spec.hyperparameters.model_copy(update={"max_episode_steps": None}),
        stop=spec.stop,
        keep=spec.keep,
        evaluation=spec.evaluation,
    )
