"""`examples/inventory` in JAX, with the interface of a gymnax environment."""

import csv
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

DAYS, RECENT_DAYS, LARGEST_ORDER = 91, 14, 60

with (Path(__file__).parents[2] / "examples/inventory/demand.csv").open(encoding="utf-8") as file:
    ROWS = [row for row in csv.DictReader(file) if row["date"] < "2024"]
DEMAND = jnp.array([float(row["units"]) for row in ROWS])
WEEKDAY = jnp.array([date.fromisoformat(row["date"]).weekday() for row in ROWS])


class Inventory:
    def observation_space(self, _: None) -> Any:
        return SimpleNamespace(shape=(12,))

    def action_space(self, _: None) -> Any:
        return SimpleNamespace(shape=(1,), low=0.0, high=LARGEST_ORDER)

    def reset(self, key: jax.Array, _: None) -> Any:
        state = self._start(key)
        return self._observe(state), state

    def step(self, key: jax.Array, state: Any, action: jax.Array, _: None) -> Any:
        today, days, stock, on_order = state
        sold = jnp.minimum(stock + on_order[0], DEMAND[today])
        stock += on_order[0] - sold
        onward, over = (
            (today + 1, days + 1, stock, jnp.append(on_order[1:], action.round())),
            days + 1 == DAYS,
        )
        state = jax.tree.map(lambda new, old: jnp.where(over, new, old), self._start(key), onward)
        return self._observe(state), state, 4 * sold - 0.3 * stock, over, {}

    def _start(self, key: jax.Array) -> Any:
        today = jax.random.randint(key, (), RECENT_DAYS, len(ROWS) - DAYS)
        return today, jnp.int32(0), jnp.float32(20), jnp.full(3, 20.0)

    def _observe(self, state: Any) -> jax.Array:
        today, _, stock, on_order = state
        recent = jax.lax.dynamic_slice(DEMAND, (today - RECENT_DAYS,), (RECENT_DAYS,)).mean()
        return jnp.concatenate([jnp.stack([stock, recent]), jax.nn.one_hot(WEEKDAY[today], 7), on_order])
