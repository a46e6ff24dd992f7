"""Presets and tuned defaults: partial specs, kept in `defaults.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from reinforced.environments.catalogue import EnvInfo

GENERAL_MAX_STEPS = 1_024_000
GENERAL_MAX_EPISODE_STEPS = 1000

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


def general(env: EnvInfo) -> Partial:
    """What the spec's own defaults cannot say, because it depends on the environment."""
    return {"stop": {"max_steps": GENERAL_MAX_STEPS, "target_return": env.reward_threshold}}


def tuned(env: EnvInfo) -> Partial:
    """The `hyperparameters` and `stop` that suit an environment."""
    return general(env) | dict(_data()["tuned"].get(env.id, {}))
