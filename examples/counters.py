"""One clerk and three queues, whose customers mind waiting to different degrees. In NumPy, and compiled."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from reinforced.compiled import CompiledEnv, Rng

ROOM, MINUTES = 20, 200
COSTS = np.array([1.0, 2.0, 4.0])


class PlainCounters(gymnasium.Env[Any, int]):
    def __init__(self, rate: float = 0.3) -> None:
        self.observation_space, self.action_space = spaces.Box(0, ROOM, (3,)), spaces.Discrete(3)
        self.rate = rate

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.waiting, self.minute = np.zeros(3, np.int64), 0
        return self.waiting.astype(np.float32), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.waiting[action] -= self.np_random.binomial(min(self.waiting[action], 2), 0.7)
        self.waiting = np.minimum(self.waiting + self.np_random.poisson(self.rate, 3), ROOM)
        self.minute += 1
        return self.waiting.astype(np.float32), -(COSTS @ self.waiting), self.minute == MINUTES, False, {}


class Counters(CompiledEnv):
    State = np.dtype([("waiting", "i8", 3), ("minute", "i8")])

    def __init__(self, rate: float = 0.3) -> None:
        self.observation_space, self.action_space = spaces.Box(0, ROOM, (3,)), spaces.Discrete(3)
        self.rate = rate

    def start(self, state: Any, rng: Rng) -> None:
        """Nobody waits yet."""

    def advance(self, state: Any, action: int, rng: Rng) -> tuple[float, bool]:
        state.waiting[action] -= rng.binomial(min(state.waiting[action], 2), 0.7)
        cost = 0.0
        for queue in range(3):
            state.waiting[queue] = min(state.waiting[queue] + rng.poisson(self.rate), ROOM)
            cost += COSTS[queue] * state.waiting[queue]
        state.minute += 1
        return -cost, state.minute == MINUTES

    def observe(self, state: Any, observation: Any) -> None:
        observation[:] = state.waiting
