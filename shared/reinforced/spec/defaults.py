"""Presets and tuned defaults: partial specs, kept in `defaults.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from reinforced.environments.catalogue import EnvInfo

GENERAL_MAX_STEPS = 1_024_000
GENERAL_MAX_EPISODE_STEPS = 100_000
STEPS_PER_EPISODE = 1000  # what an episode counts as, in the budget of an environment that may never end

Partial = dict[str, Any]


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("defaults.toml").read_text(encoding="utf-8"))


def presets() -> dict[str, Partial]:
    """Each preset's `description`, `hyperparameters`, `stop`, `keep` and `evaluation`."""
    shared = _data()["every_preset"]
    return {
        name: shared | preset | {"hyperparameters": shared["hyperparameters"] | preset["hyperparameters"]}
        for name, preset in _data()["presets"].items()
    }


def of_every_preset() -> Partial:
    """The hyperparameters that the presets share."""
    return dict(_data()["every_preset"]["hyperparameters"])


def general(env: EnvInfo) -> Partial:
    """What the spec's own defaults cannot say, because it follows from what the environment is like."""
    return {
        "stop": {"max_steps": GENERAL_MAX_STEPS, "target_return": env.reward_threshold},
        "hyperparameters": dict(_data()["table"]) if env.is_tabular else {"final_gae_lambda": 1.0},
    }


def time_limit(env: EnvInfo) -> int:
    """Of Gymnasium's own, those without a limit end at once or never, and so get a short one."""
    return env.max_episode_steps or (GENERAL_MAX_EPISODE_STEPS if env.is_own else STEPS_PER_EPISODE)


def tuned(env: EnvInfo) -> Partial:
    """The `hyperparameters`, `stop` and `evaluation` that suit an environment."""
    own: Partial = next((each for each in _data()["tuned"] if env.id in each["envs"]), {})
    base = general(env)
    settings = base["hyperparameters"] | own.get("hyperparameters", {})
    if own:  # each was tuned with a constant lambda
        settings.pop("final_gae_lambda", None)
    return base | {name: own[name] for name in own.keys() - {"envs"}} | {"hyperparameters": settings}
