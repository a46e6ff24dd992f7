"""Rollouts of compiled dynamics, on either device."""

import torch

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.devices import Device, cpu
from reinforced.agent.kernels.jit import Array
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import Steps, ensure_finite
from reinforced.agent.run.heartbeat import WORK_PER_HEARTBEAT, Heartbeat
from reinforced.environments.metrics import Metrics
from reinforced.environments.task import Task

_WORK_PER_ENV_STEP = 10_000  # about as long as this many multiply-adds


class FusedRunner:
    def __init__(self, task: Task, keys: Array, horizon: int, heartbeat: Heartbeat, device: Device) -> None:
        assert task.dynamics is not None
        self.task, self.heartbeat, self.device = task, heartbeat, device
        self.metrics: dict[int, Metrics] = {}
        lanes = Lanes.create(keys, task.spaces, task.masked)
        cpu.start(task.dynamics, lanes)
        self.dynamics = device.place(task.dynamics)
        self.lanes = device.place(lanes)
        self.steps = device.place(Steps.create(lanes, task.spaces.layout(), horizon))

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        lanes, steps = self.lanes, self.steps
        steps.count[:] = 0
        steps.quota[:] = self.device.place(quota)
        work = len(quota) * (actor.work + _WORK_PER_ENV_STEP)
        horizon, stride = steps.ends.shape[1], max(1, WORK_PER_HEARTBEAT * self.device.SPEED // work)
        actor = self.device.place(actor)
        for done in range(0, horizon, stride):
            if done and not steps.quota.any():
                break
            self.heartbeat()
            self.device.play(self.dynamics, self.task.cap, actor, greedy, lanes, steps, stride)
        ensure_finite(self.task.id, lanes, steps)
        return steps

    def state(self) -> dict[str, Array]:
        return {
            name: torch.as_tensor(array).numpy(force=True).copy()
            for name, array in self.lanes._asdict().items()
        }

    def restore(self, state: dict[str, Array]) -> int:
        self.lanes = self.device.place(Lanes(*(state[name].copy() for name in Lanes._fields)))
        return 0

    def close(self) -> None:
        """Nothing is open."""
