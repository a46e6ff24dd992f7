"""A shop orders one product each morning. Orders arrive after a lead time, and unmet demand is lost.

`demand.csv` is synthetic: four years of daily demand, with weekdays, seasons and noise.
"""

import csv
from datetime import date
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

with Path(__file__).with_name("demand.csv").open(encoding="utf-8") as file:
    HISTORY = [(date.fromisoformat(row["date"]), int(row["units"])) for row in csv.DictReader(file)]

DAYS = 91
RECENT_DAYS = 14
LARGEST_ORDER = 60
Observation = dict[str, Any]


class Inventory(gymnasium.Env[Observation, Any]):
    def __init__(
        self,
        years: tuple[int, ...] = (2021, 2022, 2023),
        lead_days: int = 3,
        price: float = 10.0,
        unit_cost: float = 6.0,
        holding_cost: float = 0.3,
    ) -> None:
        self.history = [(day, units) for day, units in HISTORY if day.year in years]
        self.lead_days, self.price, self.unit_cost, self.holding_cost = (
            lead_days,
            price,
            unit_cost,
            holding_cost,
        )
        self.action_space = spaces.Box(0, LARGEST_ORDER, (1,))
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, np.inf, (1,)),
            on_order=spaces.Box(0, LARGEST_ORDER, (lead_days,)),
            recent_demand=spaces.Box(0, np.inf, (1,)),
            weekday=spaces.Discrete(7),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.start = self.today = int(self.np_random.integers(RECENT_DAYS, len(self.history) - DAYS))
        self.stock, self.on_order = 20, [20] * self.lead_days
        self.demanded = self.sold = self.held = 0
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        order, demand = round(float(action[0])), self.history[self.today][1]
        self.on_order.append(order)
        self.stock += self.on_order.pop(0)
        sold = min(self.stock, demand)
        self.stock -= sold
        self.today += 1
        self.demanded, self.sold, self.held = self.demanded + demand, self.sold + sold, self.held + self.stock

        profit = (self.price - self.unit_cost) * sold - self.holding_cost * self.stock
        days = self.today - self.start
        info = {"fill_rate": self.sold / max(self.demanded, 1), "mean_stock": self.held / days}
        return self.observe(), profit, False, days == DAYS, info

    def observe(self) -> Observation:
        recent = self.history[self.today - RECENT_DAYS : self.today]
        return {
            "stock": np.array([self.stock], np.float32),
            "on_order": np.array(self.on_order, np.float32),
            "recent_demand": np.array([sum(units for _, units in recent) / RECENT_DAYS], np.float32),
            "weekday": self.history[self.today][0].weekday(),
        }


gymnasium.register("Inventory-v0", Inventory)
