"""The shop of `inventory.py` as a CompiledEnv: the same problem, many times faster."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from inventory import DAYS, HISTORY, LARGEST_ORDER, RECENT_DAYS

from reinforced.compiled import CompiledEnv, Rng


class Inventory(CompiledEnv):
    metrics = "fill_rate", "mean_stock"

    def __init__(
        self,
        years: tuple[int, ...] = (2021, 2022, 2023),
        lead_days: int = 3,
        price: float = 10.0,
        unit_cost: float = 6.0,
        holding_cost: float = 0.3,
    ) -> None:
        self.demand = np.array([units for day, units in HISTORY if day.year in years])
        self.weekday = np.array([day.weekday() for day, _ in HISTORY if day.year in years])
        self.margin, self.holding_cost = price - unit_cost, holding_cost
        counters = [(name, "i8") for name in ("today", "days", "stock", "demanded", "sold", "held")]
        self.State = np.dtype([*counters, ("on_order", "i8", (lead_days,))])
        self.action_space = spaces.Box(0, LARGEST_ORDER, (1,))
        self.observation_space = spaces.Box(0, np.inf, (9 + lead_days,))

    def start(self, state: Any, rng: Rng) -> None:
        state.today = rng.integers(RECENT_DAYS, len(self.demand) - DAYS)
        state.stock = 20
        state.on_order[:] = 20

    def advance(self, state: Any, action: Any, rng: Rng) -> tuple[float, bool]:
        state.stock += state.on_order[0]
        for i in range(len(state.on_order) - 1):
            state.on_order[i] = state.on_order[i + 1]
        state.on_order[-1] = round(action[0])
        sold = min(state.stock, self.demand[state.today])
        state.stock -= sold
        state.demanded += self.demand[state.today]
        state.sold += sold
        state.held += state.stock
        state.today += 1
        state.days += 1
        return self.margin * sold - self.holding_cost * state.stock, False

    def observe(self, state: Any, observation: Any) -> None:
        observation[0] = state.stock
        observation[1] = self.demand[state.today - RECENT_DAYS : state.today].sum() / RECENT_DAYS
        observation[2 + self.weekday[state.today]] = 1
        observation[9:] = state.on_order

    def measure(self, state: Any, metrics: Any) -> None:
        metrics.fill_rate = state.sold / max(state.demanded, 1)
        metrics.mean_stock = state.held / max(state.days, 1)


gymnasium.register("CompiledInventory-v0", Inventory, max_episode_steps=DAYS)
