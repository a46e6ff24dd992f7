"""An environment as one job uses it."""

import warnings
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from reinforced.agent.errors import EnvError, blaming
from reinforced.agent.rollouts.dynamics import Dynamics, compiled_form
from reinforced.agent.spaces import Spaces

Env = gymnasium.Env[Any, Any]


@dataclass(frozen=True)
class Task:
    registration: EnvSpec
    kwargs: dict[str, Any]
    cap: int
    masked: bool
    spaces: Spaces
    dynamics: Dynamics | None

    @classmethod
    def named(cls, env_id: str, kwargs: dict[str, Any], cap: int, masked: bool = False) -> "Task":
        with blaming(env_id):
            registration = gymnasium.spec(env_id)  # unlike `make`, this never imports by name
            with _make(registration, kwargs, cap) as env:
                spaces, dynamics = Spaces(env.observation_space, env.action_space), compiled_form(env)
        if masked and not len(spaces.head().choices):
            raise EnvError(f"{env_id} has continuous actions, which cannot be masked; leave action_mask out")
        return cls(registration, kwargs, cap, masked, spaces, dynamics)

    @property
    def id(self) -> str:
        return self.registration.id

    def make(self) -> Env:
        return _make(self.registration, self.kwargs, self.cap)


def _make(registration: EnvSpec, kwargs: dict[str, Any], cap: int) -> Env:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is out of date")
        return gymnasium.make(registration, max_episode_steps=cap, disable_env_checker=True, **kwargs)
