"""Finds out which environments this process can train on.

`python -m reinforced.agent.survey` prints `environments/catalogue.json`, the list of Gymnasium's own.
"""

import inspect
import logging
import math
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from reinforced.agent.errors import EnvError, blaming
from reinforced.environments.arguments import as_json, is_path
from reinforced.environments.catalogue import EnvInfo, shipped
from reinforced.environments.task import Task
from reinforced.spec import Spec, limits
from reinforced.spec.resolve import resolve

log = logging.getLogger(__name__)

# Gymnasium's families of environments: our extra for each, and the module that the extra installs.
_FAMILIES = {"classic_control": None, "toy_text": None, "box2d": "box2d", "mujoco": "mujoco"}
_MODULES = {"box2d": "Box2D", "mujoco": "mujoco"}
# Arguments that open windows, print, or index into a simulator's memory.
_WITHHELD = {"render_mode", "default_camera_config", "verbose", "main_body", "frame_skip"}


def survey() -> list[EnvInfo]:
    """Gymnasium's installed environments, and all others that are registered and can be built."""
    found = [env for env in shipped().values() if env.id in gymnasium.registry and _is_installed(env)]
    for registration in list(gymnasium.registry.values()):
        if registration.id not in shipped() and not _is_unusable(registration):
            try:
                found.append(examine(registration))
            except Exception as error:  # one broken environment must not take the others with it
                log.warning("not offering %s: %s", registration.id, error)
    return found


def complete(request: dict[str, Any]) -> Spec:
    """Resolve a request against the environments that are registered in this process."""
    catalogue, env_id = dict(shipped()), request.get("env")
    if isinstance(env_id, str) and env_id in gymnasium.registry and env_id not in catalogue:
        catalogue[env_id] = examine(gymnasium.registry[env_id])
    return resolve(request, catalogue)


def examine(registration: EnvSpec) -> EnvInfo:
    """Build an environment to see what it is like. Raises EnvError if it cannot be trained on."""
    task = Task.named(registration.id, {}, cap=1)
    with blaming(task.id), task.make() as env:
        _, info = env.reset(seed=0)
    if not isinstance(info, dict):
        raise EnvError(f"{task.id}'s reset should return (observation, info), where info is a dict")
    cap, threshold = registration.max_episode_steps, registration.reward_threshold
    kwargs = _offered_kwargs(registration)
    return EnvInfo(
        id=task.id,
        observation_space=_summary(task.spaces.observation),
        action_space=_summary(task.spaces.action),
        observation_size=task.spaces.observation_size,
        output_size=task.spaces.layout().output_size,
        max_episode_steps=min(cap, limits.MAX_EPISODE_STEPS) if cap and cap > 0 else None,
        reward_threshold=threshold if threshold is not None and math.isfinite(threshold) else None,
        kwargs=kwargs,
        registered=[name for name in registration.kwargs if name in kwargs],
        action_mask="action_mask" in info,
        compiled=task.dynamics is not None,
        extra=_FAMILIES.get(_family(registration) or ""),
    )


def gymnasiums_own() -> list[EnvInfo]:
    """Examine every environment that belongs in `catalogue.json`. Needs every extra."""
    own = [each for each in gymnasium.registry.values() if _family(each) and each.namespace is None]
    return [examine(each) for each in own if not _is_unusable(each)]


def _is_installed(env: EnvInfo) -> bool:
    return env.extra is None or find_spec(_MODULES[env.extra]) is not None


def _is_unusable(registration: EnvSpec) -> bool:
    """Gymnasium also registers stubs for retired ids, and environments that need MuJoCo 2 or JAX."""
    entry = registration.entry_point
    if inspect.isfunction(entry):
        return entry.__module__ == "gymnasium.envs"
    return registration.id == "Pusher-v4" or registration.namespace in ("phys2d", "tabular")


def _family(registration: EnvSpec) -> str | None:
    entry = str(registration.entry_point)
    return next((family for family in _FAMILIES if entry.startswith(f"gymnasium.envs.{family}.")), None)


def _offered_kwargs(registration: EnvSpec) -> dict[str, Any]:
    """Those that it was registered with and, for Gymnasium's classes, the constructor's. Never a path."""
    kwargs, withheld = registration.kwargs, {"render_mode"}
    if _family(registration):
        parameters = inspect.signature(load_env_creator(str(registration.entry_point))).parameters
        kwargs, withheld = {name: each.default for name, each in parameters.items()} | kwargs, _WITHHELD
    plain = {name: as_json(value) for name, value in kwargs.items() if _is_plain(value)}
    return {name: value for name, value in plain.items() if not (name in withheld or is_path(name, value))}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | None)


def _summary(space: gymnasium.Space[Any]) -> str:
    return f"Box{list(space.shape)}" if isinstance(space, gymnasium.spaces.Box) else str(space)[:200]


if __name__ == "__main__":
    print("[\n" + ",\n".join(env.model_dump_json() for env in gymnasiums_own()) + "\n]")
