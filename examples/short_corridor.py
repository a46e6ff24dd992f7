"""The short corridor of Sutton and Barto's Example 13.1, as an operator's own environment.

Three states look alike, and the middle one swaps left and right, so the best policy is random:
it goes right with probability 2 - sqrt(2) and is worth -11.66.
"""

from typing import Any

import gymnasium
from gymnasium.spaces import Discrete


class ShortCorridor(gymnasium.Env[int, int]):
    def __init__(self, step_reward: float) -> None:
        self.observation_space, self.action_space = Discrete(1), Discrete(2)
        self.step_reward = step_reward
        self.position = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        right = (action == 1) != (self.position == 1)
        self.position = max(0, self.position + (1 if right else -1))
        return 0, self.step_reward, self.position == 3, False, {}


def exact_value(p_right: float) -> float:
    """The expected return from the start, at -1 a step."""
    return -2 * (2 - p_right) / (p_right * (1 - p_right))


gymnasium.register("ShortCorridor-v0", ShortCorridor, max_episode_steps=1000, kwargs={"step_reward": -1.0})
