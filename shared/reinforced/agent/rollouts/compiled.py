"""Rollouts of compiled dynamics, on either device."""

import torch

from reinforced.agent.devices import Device, cpu
from reinforced.agent.kernels.jit import Array
from reinforced.agent.pulse import WORK_PER_PULSE, Pulse
from reinforced.agent.rollouts.lanes import Lanes, Policy, Steps, ensure_finite
from reinforced.agent.rollouts.task import Task

_WORK_PER_ENV_STEP = 10_000  # about as long as this many multiply-adds


class CompiledRunner:
    def __init__(self, task: Task, keys: Array, horizon: int, pulse: Pulse, device: Device) -> None:
        assert task.dynamics is not None
        self.task, self.pulse, self.device = task, pulse, device
        lanes = Lanes.create(keys, task.spaces, task.masked)
        cpu.start(task.dynamics, lanes)
        self.dynamics = device.place(task.dynamics)
        self.lanes = device.place(lanes)
        self.steps = device.place(Steps.create(lanes, task.spaces.head(), horizon))

    def run(self, policy: Policy, quota: Array, greedy: bool) -> Steps:
        lanes, steps = self.lanes, self.steps
        steps.count[:] = 0
        steps.quota[:] = self.device.place(quota)
        work = len(quota) * (len(policy.mlp.weights) + _WORK_PER_ENV_STEP)
        horizon, stride = steps.ends.shape[1], max(1, WORK_PER_PULSE * self.device.SPEED // work)
        policy = self.device.place(policy)
        for done in range(0, horizon, stride):
            if done and not steps.quota.any():
                break
            self.pulse()
            self.device.play(self.dynamics, self.task.cap, policy, greedy, lanes, steps, stride)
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
