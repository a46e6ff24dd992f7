"""Rollouts of a compiled environment, on either device."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.devices import Device, cpu, named
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.team import Team
from reinforced.agent.numbers import on_host
from reinforced.agent.rollouts import postmortem
from reinforced.agent.rollouts.steps import Steps
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.compiled.engine import Engine
from reinforced.environments.metrics import Columns, bounded, recorded
from reinforced.environments.task import Task

_SECONDS = 0.25  # between heartbeats


class FusedRunner:
    def __init__(
        self,
        task: Task,
        engine: Engine,
        keys: Array,
        horizon: int,
        heartbeat: Heartbeat,
        team: Team,
        device: Device,
        kept: int,
    ) -> None:
        """It keeps `kept` hidden units of each step."""
        self.task, self.heartbeat, self.device = task, heartbeat, device
        self.names = list(engine.env.metrics) if task.recipe.records_metrics else []
        lanes = engine.lanes(keys, task.masked)
        steps = Steps.create(lanes, task.spaces.layout(), horizon, len(self.names), kept)
        starter = cpu.Player(engine, task.masked, task.cap, team)
        starter.play(Actor.random(task.spaces), False, lanes, steps, stride=0)
        postmortem.ensure_sound(task, lanes, steps, lanes)
        self.player = (
            starter if device is named("cpu") else device.Player(engine, task.masked, task.cap, team)
        )
        # Nobody knows beforehand how long a step of someone's own environment takes.
        self.proven_stride = horizon if task.has_twin else 1
        self.lanes, self.steps = device.place(lanes), device.place(steps)

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        lanes, steps, horizon = self.lanes, self.steps, self.steps.ends.shape[1]
        before = (
            lanes
            if self.task.has_twin
            else lanes._replace(state=lanes.state.copy(), stream=lanes.stream.copy())
        )
        steps.count[:] = 0
        steps.quota[:] = self.device.place(quota)
        done, longest = 0, self.player.stride(actor, len(quota))
        while done < horizon and not (done and not steps.quota.any()):
            self.heartbeat()
            began, stride = time.monotonic(), min(longest, self.proven_stride, horizon - done)
            self.player.play(actor, greedy, lanes, steps, stride)
            done += stride
            if not self.task.has_twin:
                self.proven_stride = int(
                    np.clip(stride * _SECONDS / (time.monotonic() - began + 1e-6), 1, 64 * stride)
                )
        if isinstance(steps.count, torch.Tensor):  # what the host needs of them, in one transfer
            count, faulty, ends = on_host(steps.count, steps.faulty, steps.ends)
            steps = steps._replace(count=count, faulty=faulty, ends=ends)
        postmortem.ensure_sound(self.task, lanes, steps, before)
        return steps

    def metrics(self, slots: Array, known: Sequence[str], ranking: str | None) -> tuple[Columns, bool]:
        if not self.names:
            return {}, False
        (names, dropped), table = recorded(known, [self.names], ranking), self.steps.metrics
        table = table.reshape(-1, len(self.names)).take(slots, 0)
        return {name: bounded(table[:, self.names.index(name)]) for name in names}, dropped

    def state(self) -> dict[str, Array]:
        return {
            name: torch.as_tensor(array).numpy(force=True).copy()
            for name, array in self.lanes._asdict().items()
        }

    def restore(self, state: dict[str, Array]) -> int:
        saved = state | {
            "state": state["state"][:, : self.lanes.state.shape[1]]
        }  # format 2 had room to spare
        for name, ours in self.lanes._asdict().items():
            ours[:] = self.device.place(saved[name].copy())
        return 0

    def close(self) -> None:
        """Nothing is open."""
