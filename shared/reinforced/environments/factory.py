"""Makes a Gymnasium environment from its registration and a request's JSON arguments."""

import inspect
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from reinforced.environments.arguments import as_json, is_path
from reinforced.environments.catalogue import EnvInfo, is_bundled

Env = gymnasium.Env[Any, Any]

_WITHHELD = {"render_mode"}
# Of Gymnasium's own: arguments that open windows, print, or index into a simulator's memory.
_WITHHELD_BY_GYMNASIUM = {"default_camera_config", "verbose", "main_body", "frame_skip"}


def customized(env_id: str, kwargs: dict[str, Any], cap: int) -> EnvSpec:
    """A registration of its own for one job. Gymnasium gives each instance a copy of its arguments."""
    registration = gymnasium.spec(env_id)  # unlike `gymnasium.make`, it never imports by name
    defaults = _defaults(registration) if kwargs else {}
    given = {name: _like(defaults.get(name), value) for name, value in kwargs.items()}
    return replace(
        registration,
        kwargs=registration.kwargs | given,
        max_episode_steps=cap,
    )


def make(registration: EnvSpec) -> Env:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is out of date")
        return gymnasium.make(registration, disable_env_checker=True)


def wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def described(env_id: str) -> EnvInfo:
    """With the arguments that a request may set, and their defaults."""
    registration = gymnasium.spec(env_id)
    of_gymnasium = str(registration.entry_point).startswith("gymnasium.envs.")
    withheld = _WITHHELD | (_WITHHELD_BY_GYMNASIUM if of_gymnasium else set())
    defaults = {name: value for name, value in _defaults(registration).items() if name not in withheld}
    if is_bundled(env_id):  # a spec need not record what is registered, since the hash fixes that
        texts = {name: _as_text(value) for name, value in defaults.items()}
        return EnvInfo(
            id=env_id, kwargs={name: as_json(value) for name, value in texts.items() if _is_plain(value)}
        )
    plain = {name: as_json(value) for name, value in defaults.items() if _is_plain(value)}
    offered = {name: value for name, value in plain.items() if not is_path(name, value)}
    return EnvInfo(
        id=env_id, kwargs=offered, registered=[name for name in registration.kwargs if name in offered]
    )


def _as_text(value: Any) -> Any:
    """A bundle's folder is the current one, and is another for each job."""
    return str(value).removeprefix(f"{Path.cwd()}/") if isinstance(value, str | Path) else value


def creator(registration: EnvSpec) -> Any:
    entry = registration.entry_point
    return load_env_creator(entry) if isinstance(entry, str) else entry


def _defaults(registration: EnvSpec) -> dict[str, Any]:
    return _parameters(creator(registration)) | registration.kwargs


def _parameters(creator: Any) -> dict[str, Any]:
    """Also those that a constructor passes on to its base class. One without a default gets None."""
    lineage = creator.__mro__ if inspect.isclass(creator) else ()
    bases = [base for base in lineage if base.__module__ != "gymnasium.envs.mujoco.mujoco_env"]  # its camera
    found: dict[str, Any] = {}
    for function in [vars(base)["__init__"] for base in bases if "__init__" in vars(base)] or [creator]:
        parameters = list(inspect.signature(function).parameters.values())[bool(bases) :]
        for each in parameters:
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                found.setdefault(each.name, None if each.default is each.empty else each.default)
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            break
    return found


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, str, type(None)) or isinstance(value, float)


def _like(default: Any, value: Any) -> Any:
    """JSON has no tuples, paths or infinity, and a request names only the keys that it changes."""
    if isinstance(default, Path):
        return Path(value)
    if isinstance(default, dict) and isinstance(value, dict):
        return default | {key: _like(default.get(key), item) for key, item in value.items()}
    if isinstance(default, list | tuple) and isinstance(value, list):
        items = [
            _like(default[min(i, len(default) - 1)] if default else None, item)
            for i, item in enumerate(value)
        ]
        return tuple(items) if isinstance(default, tuple) else items
    return default if isinstance(default, float) and value == as_json(default) else value
