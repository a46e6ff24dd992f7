"""An environment that the tests send. It has a data file, and registers nothing."""

import time
from pathlib import Path

import gymnasium
import numpy as np

WAGE = 1.0
PRICES = Path(__file__).with_name("price.txt")


class Shop(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, prices=PRICES, pair="", pause=0.0, render_mode=None):
        self.price, self.pause = float(prices.read_text()), pause

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        time.sleep(self.pause)
        observation = self.np_random.random(1, np.float32)
        return (
            observation,
            WAGE * self.price + action,
            observation[0] < 0.3,
            False,
            {"pay": WAGE * self.price},
        )

    def render(self):
        return np.zeros((4, 4, 3))
