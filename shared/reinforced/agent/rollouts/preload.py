"""Imported by the fork server alone, so that every helper is born with its kernels and simulators loaded."""

from contextlib import suppress

import numpy as np

import reinforced.agent.rollouts.parallel  # noqa: F401
from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.mlp import Mlp, layer_size
from reinforced.agent.rollouts.interpreted import GymnasiumRunner
from reinforced.agent.rollouts.lanes import Policy
from reinforced.agent.rollouts.task import Task

for env_id in "CartPole-v1", "LunarLander-v3", "InvertedPendulum-v5":
    with suppress(EnvError):  # its extra is not installed
        task = Task.named(env_id, {}, cap=1)
        head, one = task.spaces.head(), np.ones(1, np.int64)
        sizes = np.array([task.spaces.observation_size, head.output_size])
        zeros = np.zeros(layer_size(sizes, 0), np.float32)
        policy = Policy(Mlp(zeros, sizes, False, zeros, zeros, np.float32(0)), head, zeros)
        GymnasiumRunner(task, one, 1, lambda: None).run(policy, one, greedy=True)
