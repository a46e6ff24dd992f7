"""An environment as one job uses it."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from reinforced.agent.errors import EnvError, blaming
from reinforced.environments import factory
from reinforced.environments.dynamics import Dynamics, compiled_form
from reinforced.environments.spaces import Spaces


@dataclass(frozen=True)
class Task:
    registration: EnvSpec
    cap: int
    masked: bool
    spaces: Spaces
    dynamics: Dynamics | None

    @classmethod
    def named(cls, env_id: str, kwargs: dict[str, Any], cap: int, masked: bool = False) -> "Task":
        with blaming(env_id):
            # Unlike `gymnasium.make`, `gymnasium.spec` never imports by name.
            registration = factory.customized(gymnasium.spec(env_id), kwargs, cap)
            with factory.make(registration) as env:
                spaces = Spaces(env.observation_space, env.action_space)
                dynamics = compiled_form(registration, env)
        if masked and not len(spaces.layout().choices):
            raise EnvError(f"{env_id} has continuous actions, which cannot be masked; leave action_mask out")
        return cls(registration, cap, masked, spaces, dynamics)

    @property
    def id(self) -> str:
        return self.registration.id

    def make(self) -> factory.Env:
        return factory.make(self.registration)
