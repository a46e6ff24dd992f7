"""Tries an environment as a worker would: is it valid, and does it repeat itself?"""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import check_env

from reinforced.agent.errors import EnvError, blaming
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer
from reinforced.environments.task import Task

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
            task, actor = trainer.task, Actor.of(trainer.learner.policy.freeze())
    except EnvError as error:
        return [Finding("builds", False, error.traceback or str(error))]
    spaces = f"observations {task.spaces.observation}, actions {task.spaces.action}"
    trials = {"valid": _valid, "plays": _plays, "repeatable": _repeatable, "resumable": _resumable}
    return [
        Finding("builds", True, spaces),
        *(_try(name, trial, task, actor) for name, trial in trials.items()),
    ]


def _try(name: str, trial: Callable[[Task, Actor], str], task: Task, actor: Actor) -> Finding:
    try:
        return Finding(name, True, trial(task, actor))
    except EnvError as error:
        return Finding(name, False, str(error))


def _runner(task: Task) -> closing[GeneralRunner]:
    return closing(GeneralRunner(task, keys(0, Purpose.TRAINING, _LANES), _HORIZON, lambda: None))


def _play(runner: GeneralRunner, actor: Actor) -> bytes:
    steps = runner.run(actor, np.full(_LANES, _HORIZON), greedy=False)
    return b"".join(array.tobytes() for array in (steps.observations, steps.rewards, steps.ends))


def _valid(task: Task, actor: Actor) -> str:
    with warnings.catch_warnings(action="ignore"), blaming(task.id), task.make() as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
    return "passes Gymnasium's own checks"


def _plays(task: Task, actor: Actor) -> str:
    with _runner(task) as runner:
        _play(runner, actor)
        began = time.perf_counter()
        _play(runner, actor)
    return f"{_LANES * _HORIZON / (time.perf_counter() - began):,.0f} steps a second through Gymnasium"


def _repeatable(task: Task, actor: Actor) -> str:
    with _runner(task) as first, _runner(task) as second:
        if _play(first, actor) != _play(second, actor):
            raise EnvError(f"the same seeds and actions gave different episodes; {_FIX}")
    return "the same seeds and actions give the same episodes"


def _resumable(task: Task, actor: Actor) -> str:
    with _runner(task) as first, _runner(task) as second:
        _play(first, actor)
        if second.restore(first.state()) or _play(first, actor) != _play(second, actor):
            raise EnvError(f"an episode depends on those before it, so a resumed job would differ; {_FIX}")
    return "a new instance can take over an episode in progress"
