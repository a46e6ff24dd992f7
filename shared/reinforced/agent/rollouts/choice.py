"""Picks the fastest way to play a task."""

import json
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.devices import Device, cpu
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.team import Team
from reinforced.agent.rollouts.fused import FusedRunner
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.agent.rollouts.parallel import ParallelRunner
from reinforced.agent.rollouts.steps import Steps
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.compiled.engine import Engine, engine_of
from reinforced.environments.metrics import Columns
from reinforced.environments.task import Task
from reinforced.forks import ForkServer


class Runner(Protocol):
    """Plays a set of lanes."""

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        """Play until each lane has finished its quota of episodes or reached the horizon.

        The result is overwritten by the next call.
        """

    def metrics(self, slots: Array, known: Sequence[str], ranking: str | None) -> tuple[Columns, bool]:
        """Of the episodes that ended at these lane * horizon + time, as `recorded` chooses them."""

    def state(self) -> dict[str, Array]:
        """The episodes in progress, as arrays that list the lanes in order."""

    def restore(self, state: dict[str, Array]) -> int:
        """Go on from `state`. Returns how many episodes had to begin again."""

    def close(self) -> None: ...


class Runners:
    """Opens a job's runners, and holds the fork server that their helpers come from."""

    def __init__(self, cores: int, heartbeat: Heartbeat, forks: ForkServer | None) -> None:
        self.cores, self.heartbeat, self._forks, self._borrowed = cores, heartbeat, forks, forks is not None
        self.team, self._engines = Team(cores), dict[str, Engine]()

    def forks(self) -> ForkServer:
        """First needed before any environment of the user's is built, so that helpers inherit none."""
        self._forks = self._forks or ForkServer.here()
        return self._forks

    def open(self, task: Task, keys: Array, horizon: int, device: Device = cpu, kept: int = 0) -> Runner:
        if task.compiled:
            return FusedRunner(
                task, self._engine(task), keys, horizon, self.heartbeat, self.team, device, kept
            )
        processes = min(self.cores, len(keys)) if task.habits.shares_process else len(keys)
        if processes == 1 and task.habits.shares_process:
            return GeneralRunner(task, keys, horizon, self.heartbeat)
        return ParallelRunner(task, keys, horizon, self.heartbeat, processes, self.forks())

    def _engine(self, task: Task) -> Engine:
        if (key := json.dumps([task.id, task.recipe.kwargs])) not in self._engines:
            self._engines[key] = engine_of(task.recipe)
        return self._engines[key]

    def close(self) -> None:
        self.team.close()
        if self._forks and not self._borrowed:
            self._forks.close()


def share_out(episodes: int, lanes: int) -> Array:
    """Each lane's quota. Fixing it beforehand keeps short episodes from crowding out long ones."""
    return episodes // lanes + (np.arange(lanes) < episodes % lanes)
