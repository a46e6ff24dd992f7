"""Plays a policy and a base-stock rule on the held-out year: `python compare.py FOLDER`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from inventory import LARGEST_ORDER, Observation

from reinforced import load_policy


def base_stock(cover: float, seen: Observation) -> Any:
    """Order up to so many days of recent demand, counting what is on its way."""
    position = seen["stock"] + seen["on_order"].sum()
    return np.clip(cover * seen["recent_demand"] - position, 0, LARGEST_ORDER)


def play(act: Callable[[Observation], Any], episodes: int, **kwargs: Any) -> tuple[float, float]:
    """The mean profit and fill rate."""
    env, profit, fill_rate = gymnasium.make("Inventory-v0", **kwargs), 0.0, 0.0
    for seed in range(episodes):
        seen, info = env.reset(seed=seed)
        over = False
        while not over:
            seen, reward, _, over, info = env.step(act(seen))
            profit += float(reward)
        fill_rate += info["fill_rate"]
    return profit / episodes, fill_rate / episodes


def main(folder: str) -> None:
    # The rule gets its best setting for the years that the policy trained on.
    cover = max(np.arange(4, 6.5, 0.1).tolist(), key=lambda days: play(partial(base_stock, days), 40)[0])
    players = {f"base stock, {cover:.1f} days": partial(base_stock, cover), "policy": load_policy(folder).act}
    for name, act in players.items():
        profit, fill_rate = play(act, 100, years=(2024,))
        print(f"{name:<22} profit {profit:,.0f}, fill rate {fill_rate:.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
