"""Tries an environment as a worker would: is it valid, and does it repeat itself?"""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import check_env

from reinforced.agent.errors import EnvError, blaming
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.rollouts.interpreted import GymnasiumRunner
from reinforced.agent.rollouts.lanes import Policy
from reinforced.agent.rollouts.task import Task
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

_LANES, _HORIZON = 2, 600
_FIX = "draw all randomness from self.np_random, call super().reset(seed=seed), and keep nothing across reset"


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str


def check(env_id: str, env_kwargs: dict[str, Any] | None = None) -> list[Finding]:
    """Raises SpecError if the environment or an argument is unknown."""
    try:
        settings = {"num_envs": 1, "hidden_sizes": [], "baseline": "none", "episodes_per_update": 1}
        spec = complete(
            {"env": env_id, "env_kwargs": env_kwargs or {}, "seed": 0, "hyperparameters": settings}
        )
        with Trainer(spec) as trainer:
            task, policy = trainer.task, trainer.learner.policy()
    except EnvError as error:
        return [Finding("builds", False, error.traceback or str(error))]
    spaces = f"observations {task.spaces.observation}, actions {task.spaces.action}"
    trials = {"valid": _valid, "plays": _plays, "repeatable": _repeatable, "resumable": _resumable}
    return [
        Finding("builds", True, spaces),
        *(_try(name, trial, task, policy) for name, trial in trials.items()),
    ]


def _try(name: str, trial: Callable[[Task, Policy], str], task: Task, policy: Policy) -> Finding:
    try:
        return Finding(name, True, trial(task, policy))
    except EnvError as error:
        return Finding(name, False, str(error))


def _runner(task: Task) -> closing[GymnasiumRunner]:
    return closing(GymnasiumRunner(task, keys(0, Purpose.TRAINING, _LANES), _HORIZON, lambda: None))


def _play(runner: GymnasiumRunner, policy: Policy) -> bytes:
    steps = runner.run(policy, np.full(_LANES, _HORIZON), greedy=False)
    return b"".join(array.tobytes() for array in (steps.observations, steps.rewards, steps.ends))


def _valid(task: Task, policy: Policy) -> str:
    with warnings.catch_warnings(action="ignore"), blaming(task.id), task.make() as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
    return "passes Gymnasium's own checks"


def _plays(task: Task, policy: Policy) -> str:
    with _runner(task) as runner:
        _play(runner, policy)
        began = time.perf_counter()
        _play(runner, policy)
    return f"{_LANES * _HORIZON / (time.perf_counter() - began):,.0f} steps a second through Gymnasium"


def _repeatable(task: Task, policy: Policy) -> str:
    with _runner(task) as first, _runner(task) as second:
        if _play(first, policy) != _play(second, policy):
            raise EnvError(f"the same seeds and actions gave different episodes; {_FIX}")
    return "the same seeds and actions give the same episodes"


def _resumable(task: Task, policy: Policy) -> str:
    with _runner(task) as first, _runner(task) as second:
        _play(first, policy)
        if second.restore(first.state()) or _play(first, policy) != _play(second, policy):
            raise EnvError(f"an episode depends on those before it, so a resumed job would differ; {_FIX}")
    return "a new instance can take over an episode in progress"
