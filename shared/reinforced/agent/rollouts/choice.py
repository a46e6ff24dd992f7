"""Picks the fastest way to play a task."""

import numpy as np

from reinforced.agent.devices import Device
from reinforced.agent.kernels.jit import Array
from reinforced.agent.pulse import Pulse
from reinforced.agent.rollouts.compiled import CompiledRunner
from reinforced.agent.rollouts.interpreted import GymnasiumRunner
from reinforced.agent.rollouts.lanes import Runner
from reinforced.agent.rollouts.parallel import ParallelRunner
from reinforced.agent.rollouts.task import Task


def open_runner(task: Task, keys: Array, horizon: int, pulse: Pulse, device: Device, cores: int) -> Runner:
    if task.dynamics is not None:
        return CompiledRunner(task, keys, horizon, pulse, device)
    if (processes := min(cores, len(keys))) > 1:
        return ParallelRunner(task, keys, horizon, pulse, processes)
    return GymnasiumRunner(task, keys, horizon, pulse)


def share_out(episodes: int, lanes: int) -> Array:
    """Each lane's quota. Fixing it beforehand keeps short episodes from crowding out long ones."""
    return episodes // lanes + (np.arange(lanes) < episodes % lanes)
