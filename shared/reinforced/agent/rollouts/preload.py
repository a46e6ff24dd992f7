"""Imported by the fork server alone, so that every helper is born with its kernels and simulators loaded."""

from contextlib import suppress

import numpy as np

import reinforced.agent.rollouts.parallel  # noqa: F401
from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.packing import pack
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.environments.task import Task

for env_id in "CartPole-v1", "LunarLander-v3", "InvertedPendulum-v5":
    with suppress(EnvError):  # its extra is not installed
        task = Task.named(env_id, {}, cap=1)
        layout, one = task.spaces.layout(), np.ones(1, np.int64)
        matrix = np.zeros((task.spaces.observation_size, layout.output_size), np.float32)
        zeros = matrix[:, 0].copy()
        actor = Actor(pack([(matrix, matrix[0])], False, zeros, zeros, 0), layout, zeros)
        GeneralRunner(task, one, 1, lambda: None).run(actor, one, greedy=True)
