"""Plays an environment compiled, and then the same episodes as plain Python."""

import time
from contextlib import closing
from typing import Any

import numpy as np

from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.rng import Purpose, episode_seed, keys
from reinforced.agent.rollouts.choice import Runners
from reinforced.agent.rollouts.steps import RUNNING, TERMINATED, Steps
from reinforced.encoding import flat_observation, shown
from reinforced.environments.instance import Instance
from reinforced.environments.task import Task

_LANES, _HORIZON = 16, 256
_COMPARED_LANES = 4
_SECONDS = 0.25


def compare(task: Task, runners: Runners, horizon: int = _HORIZON, tolerance: float = 1e-5) -> None:
    """Raises EnvError where the two forms differ."""
    lanes = keys(0, Purpose.TRAINING, _COMPARED_LANES)
    with closing(runners.open(task, lanes, horizon)) as runner:
        steps = runner.run(Actor.random(task.spaces), np.full(len(lanes), horizon), greedy=False)
        for lane, key in enumerate(lanes):
            with closing(Instance(task)) as instance:
                _follow(instance, steps, lane, key, tolerance)


def speed(task: Task, runners: Runners) -> float:
    """The compiled form's steps a second."""
    actor, quota = Actor.random(task.spaces), np.full(_LANES, _HORIZON)
    with closing(runners.open(task, keys(0, Purpose.TRAINING, _LANES), _HORIZON)) as runner:
        began, rollouts = time.perf_counter(), 0
        while (seconds := time.perf_counter() - began) < _SECONDS:
            runner.run(actor, quota, greedy=False)
            rollouts += 1
    return rollouts * _LANES * _HORIZON / seconds


def _follow(instance: Instance, steps: Steps, lane: int, key: int, tolerance: float) -> None:
    spaces, episode = instance.task.spaces, 0
    space = spaces.described()["observation_space"]
    for t, action in enumerate(spaces.decoder()(spaces.layout().commands(steps.actions[lane]))):
        if t == 0 or steps.ends[lane, t - 1] != RUNNING:
            with np.errstate(over="ignore"):
                instance.reset(int(episode_seed(key, episode := episode + 1)))
        pairs: dict[str, Any] = {
            "observation": (steps.observations[lane, t], flat_observation(instance.observation, space))
        }
        if instance.mask is not None:
            pairs["mask"] = steps.masks[lane, t], instance.mask
        reward, terminated, _ = instance.step(action)
        pairs |= {
            "reward": (steps.rewards[lane, t], reward),
            "end": (steps.ends[lane, t] == TERMINATED, terminated),
        }
        for name, (compiled, plain) in pairs.items():
            if not np.allclose(compiled, plain, rtol=tolerance, atol=tolerance / 10):
                raise EnvError(
                    f"the {name} is {shown(compiled)} compiled, and {shown(plain)} as plain Python "
                    f"(seed {instance.seed}, step {instance.age}); "
                    "keep all that changes in State, and use numbers of 8 bytes"
                )
