"""The size of a batch, and the budget that goes with it, from whichever part of them a request sets."""

from typing import Any

from reinforced.environments.catalogue import EnvInfo
from reinforced.spec import defaults, limits

Values = dict[str, Any]

# With fewer steps from each environment, a return is little but the critic's guess.
_LEAST_HORIZON = 32


def fitted(wanted: Values, inherited: Values, values: Values) -> Values:
    """The three fields that size a batch. `values` holds the other settings, resolved."""
    episodes, steps, num_envs = values["episodes_per_update"], values["steps_per_update"], values["num_envs"]
    if "steps_per_update" in wanted:
        episodes = None
        num_envs = max(count for count in range(1, num_envs + 1) if steps % count == 0)
    elif episodes or values["baseline"] != "value" or values["returns"] == "episode":
        # Cutting episodes is biased without a critic to finish them, so it is never inherited.
        episodes, steps = max(episodes or num_envs, wanted.get("num_envs", 1)), None
        num_envs = min(num_envs, episodes)
    else:
        horizon = min(steps // inherited["num_envs"], _LEAST_HORIZON)
        steps = round_up(max(steps, num_envs * horizon), num_envs)
    return {"episodes_per_update": episodes, "steps_per_update": steps, "num_envs": num_envs}


def budget(stop: Values, inherited: Values, values: Values) -> Values:
    """An inherited budget grows with the batch. One of steps counts as an episode for each environment."""
    unit = "episodes_per_update" if inherited["episodes_per_update"] else "steps_per_update"
    if values[unit]:
        growth = values[unit] / inherited[unit]
    else:
        growth = (values["episodes_per_update"] or 0) / inherited["num_envs"]
    return {
        name: min(round(stop[name] * max(growth, 1)), limits.MAX_STEPS)
        for name in ("max_steps", "max_episodes")
        if stop.get(name)
    }


def bounded(budget: Values) -> Values:
    """A budget of episodes alone has no end in sight if they have none."""
    steps = budget.get("max_steps") or budget["max_episodes"] * defaults.STEPS_PER_EPISODE
    return budget | {"max_steps": min(steps, limits.MAX_STEPS)}


def bytes_per_step(env: EnvInfo) -> int:
    """The constant is for the reward, the flags, the returns and the loss's temporaries."""
    return 96 + 12 * env.observation_size + 32 * env.output_size


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
