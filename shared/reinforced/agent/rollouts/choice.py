"""Picks the fastest way to play a task."""

from typing import Protocol

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.devices import Device
from reinforced.agent.kernels.jit import Array
from reinforced.agent.rollouts.fused import FusedRunner
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.agent.rollouts.parallel import ParallelRunner
from reinforced.agent.rollouts.steps import Steps
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.task import Task


class Runner(Protocol):
    """Plays a set of lanes."""

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        """Play until each lane has finished its quota of episodes or reached the horizon.

        The result is overwritten by the next call.
        """

    def state(self) -> dict[str, Array]:
        """The episodes in progress, as arrays that list the lanes in order."""

    def restore(self, state: dict[str, Array]) -> int:
        """Go on from `state`. Returns how many episodes had to begin again."""

    def close(self) -> None: ...


def open_runner(
    task: Task, keys: Array, horizon: int, heartbeat: Heartbeat, device: Device, cores: int
) -> Runner:
    if task.dynamics is not None:
        return FusedRunner(task, keys, horizon, heartbeat, device)
    if (processes := min(cores, len(keys))) > 1:
        return ParallelRunner(task, keys, horizon, heartbeat, processes)
    return GeneralRunner(task, keys, horizon, heartbeat)


def share_out(episodes: int, lanes: int) -> Array:
    """Each lane's quota. Fixing it beforehand keeps short episodes from crowding out long ones."""
    return episodes // lanes + (np.arange(lanes) < episodes % lanes)
