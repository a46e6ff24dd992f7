"""Finds out which environments this process can train on.

`python -m reinforced.agent.survey` prints `environments/catalogue.json`, the list of Gymnasium's own.
"""

import inspect
from contextlib import closing
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from reinforced.environments import inspection
from reinforced.environments.catalogue import EnvInfo, find, shipped
from reinforced.forks import ForkServer
from reinforced.spec import Spec
from reinforced.spec.resolve import resolve

# Gymnasium's families of environments: our extra for each, and the module that the extra installs.
_FAMILIES = {"classic_control": None, "toy_text": None, "box2d": "box2d", "mujoco": "mujoco"}
_MODULES = {"box2d": "Box2D", "mujoco": "mujoco"}


def installed() -> list[EnvInfo]:
    """Those of Gymnasium's own whose extra is here."""
    registered = (env for env in shipped().values() if env.id in gymnasium.registry)
    return [env for env in registered if env.extra is None or find_spec(_MODULES[env.extra])]


def complete(request: dict[str, Any], parent: Spec | None = None) -> Spec:
    """Resolve a request against the environments that are registered in this process."""
    return resolve(request, look_up, parent)


def look_up(env_id: str, kwargs: dict[str, Any], code: str | None = None) -> EnvInfo:
    usable = (key for key, each in gymnasium.registry.items() if not _is_unusable(each))
    env_id = env_id if env_id in shipped() else find(env_id, {*shipped(), *usable})
    return shipped().get(env_id) or _inspect(env_id, kwargs)


def gymnasiums_own() -> list[EnvInfo]:
    """Inspect every environment that belongs in `catalogue.json`. Needs every extra."""
    own = [each for each in gymnasium.registry.values() if _family(each) and each.namespace is None]
    return [
        _inspect(each.id, {}).model_copy(update={"extra": _FAMILIES[_family(each) or ""]})
        for each in own
        if not _is_unusable(each)
    ]


def _inspect(env_id: str, kwargs: dict[str, Any]) -> EnvInfo:
    with closing(ForkServer.here()) as forks:
        return inspection.inspect(env_id, kwargs, forks)


def _is_unusable(registration: EnvSpec) -> bool:
    """Gymnasium also registers stubs for retired ids, and environments that need MuJoCo 2 or JAX."""
    entry = registration.entry_point
    if inspect.isfunction(entry):
        return entry.__module__ == "gymnasium.envs"
    return registration.id == "Pusher-v4" or registration.namespace in ("phys2d", "tabular")


def _family(registration: EnvSpec) -> str | None:
    entry = str(registration.entry_point)
    return next((family for family in _FAMILIES if entry.startswith(f"gymnasium.envs.{family}.")), None)


if __name__ == "__main__":
    print("[\n" + ",\n".join(env.model_dump_json(exclude_defaults=True) for env in gymnasiums_own()) + "\n]")
