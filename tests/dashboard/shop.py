"""An operator's module of environments, for the dashboard to show."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces

MARKUP = "<img src=x onerror=alert(1)>"
DAYS = 4


class Shop(gymnasium.Env):
    """Action 1 sells and action 0 wastes. Each day costs the rent, so that `cost` ranks arguments."""

    def __init__(self, season="summer", prices=None, rent=1.0, chatter=0, pause=0.0):
        if season == "monsoon":
            raise ValueError("the shop is flooded")
        self.prices, self.rent, self.chatter, self.pause = prices, rent, chatter, pause
        self.observation_space = spaces.Dict(
            {"day": spaces.Box(0, DAYS, (1,)), "weather": spaces.Box(0, 1, (1,))}
        )
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = self.waste = 0
        return self._observation(), {}

    def step(self, action):
        time.sleep(self.pause)
        for _ in range(self.chatter):
            print(f"day {self.day} {MARKUP}")
        self.day += 1
        self.waste += 1 - int(action)
        info = {"cost": 100 * self.rent * self.day + self.waste, "waste": self.waste, "rare": np.nan}
        info |= {MARKUP: 7, "constructor": 8, "shelf": {str(n): n for n in range(20)}}
        return self._observation(), float(action), self.day == DAYS, False, info

    def _observation(self):
        return {"day": np.float32([self.day]), "weather": self.np_random.random(1, np.float32)}


PRICES = {"bread": 2, "fruit": {"apple": 1}}
gymnasium.register("Shop-v0", Shop, kwargs={"prices": PRICES})
gymnasium.register("Flooded-v0", Shop, kwargs={"season": "monsoon"})
for number in range(300):
    gymnasium.register(f"Branch{number}-v0", Shop, kwargs={"prices": PRICES})
