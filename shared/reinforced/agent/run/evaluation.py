"""Scores policies on episodes that training never saw."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.devices import cpu
from reinforced.agent.kernels.jit import Array
from reinforced.agent.rollouts.choice import Runner, open_runner, share_out
from reinforced.agent.rollouts.steps import RUNNING
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.task import Task
from reinforced.outcome import Score

LANES = 8  # fixed, so that jobs with one evaluation seed meet the same episodes
_HORIZON = 512


def score(
    task: Task,
    entrants: Iterable[tuple[FrozenPolicy, bool]],
    episodes: int,
    keys: Array,
    heartbeat: Heartbeat,
    cores: int,
) -> list[Score]:
    """Play each policy, greedily or not, on the same episodes."""
    keys, scores = keys[:episodes], []
    with closing(open_runner(task, keys, _HORIZON, heartbeat, cpu, cores)) as runner:
        start = runner.state()
        for policy, greedy in entrants:
            runner.restore(start)
            returns = _play(runner, Actor.of(policy), share_out(episodes, len(keys)), greedy)
            scores.append(Score(mean=returns.mean(), std=returns.std(), episodes=len(returns)))
    return scores


def _play(runner: Runner, actor: Actor, quota: Array, greedy: bool) -> Array:
    returns = []
    while quota.any():
        steps = runner.run(actor, quota, greedy)
        returns.append(steps.totals[(steps.ends != RUNNING) & (np.arange(_HORIZON) < steps.count[:, None])])
        quota = steps.quota.copy()
    return np.concatenate(returns)
