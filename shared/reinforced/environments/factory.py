"""Makes a Gymnasium environment from its registration and a request's JSON arguments."""

import warnings
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from reinforced.environments.arguments import as_json

Env = gymnasium.Env[Any, Any]


def customized(registration: EnvSpec, kwargs: dict[str, Any], cap: int) -> EnvSpec:
    """A registration of its own for one job. Gymnasium gives each instance a copy of its arguments."""
    return replace(registration, kwargs=_like(registration.kwargs, kwargs), max_episode_steps=cap)


def make(registration: EnvSpec) -> Env:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is out of date")
        return gymnasium.make(registration, disable_env_checker=True)


def as_float(reward: Any) -> float:
    """Rewards also come as arrays of one number, such as `-action ** 2`."""
    return reward if isinstance(reward, float) else float(np.asarray(reward).item())


def _like(default: Any, value: Any) -> Any:
    """JSON has no tuples and no infinity, and a request names only the keys that it changes."""
    if isinstance(default, dict) and isinstance(value, dict):
        return default | {key: _like(default.get(key), item) for key, item in value.items()}
    if isinstance(default, list | tuple) and isinstance(value, list):
        items = [
            _like(default[min(i, len(default) - 1)] if default else None, item)
            for i, item in enumerate(value)
        ]
        return tuple(items) if isinstance(default, tuple) else items
    return default if isinstance(default, float) and value == as_json(default) else value
