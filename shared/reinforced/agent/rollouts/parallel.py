"""Gymnasium environments in several processes: helper processes each play a share of the lanes.

They meet once per rollout, not once per step, and the result is that of one process playing all lanes.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import pairwise
from typing import Any

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import Steps
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.metrics import Columns, Notes
from reinforced.environments.remote import Remote
from reinforced.environments.task import Task
from reinforced.forks import ForkServer


class Share(GeneralRunner):
    def play(self, actor: Actor, quota: Array, greedy: bool) -> tuple[Steps, Notes]:
        return self.run(actor, quota, greedy).trimmed(), self.notes


class ParallelRunner:
    """This process plays a share too, unless an instance needs a process to itself."""

    def __init__(
        self, task: Task, keys: Array, horizon: int, heartbeat: Heartbeat, processes: int, forks: ForkServer
    ) -> None:
        edges = [len(keys) * index // processes for index in range(processes + 1)]
        self.shares = [slice(*pair) for pair in pairwise(edges)]
        self.steps = Steps.create(Lanes.create(keys, task.spaces, task.masked), task.spaces.layout(), horizon)
        self.notes = Notes()
        here = int(task.habits.shares_process)
        with ExitStack() as stack:
            self.helpers = [
                stack.enter_context(
                    closing(Remote(forks, task.id, heartbeat, Share, task, keys[share], horizon))
                )
                for share in self.shares[here:]
            ]
            for helper in self.helpers:
                stack.callback(helper.child.hang_up)  # so that they all close at once
            self.local = [
                stack.enter_context(closing(Share(task, keys[share], horizon, heartbeat)))
                for share in self.shares[:here]
            ]
            self.opened = stack.pop_all()

    def _everywhere(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        for helper, theirs in zip(self.helpers, arguments[len(self.local) :], strict=True):
            helper.ask(method, *theirs)
        ours = [getattr(local, method)(*arguments[0]) for local in self.local]
        return [*ours, *(helper.answer() for helper in self.helpers)]

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        parts = self._everywhere("play", [(actor, quota[share], greedy) for share in self.shares])
        self.notes, horizon = Notes(), self.steps.ends.shape[1]
        for share, (steps, metrics) in zip(self.shares, parts, strict=True):
            for whole, array in zip(self.steps, steps, strict=True):
                whole[(share, *map(slice, array.shape[1:]))] = array
            self.notes |= {share.start * horizon + slot: numbers for slot, numbers in metrics.items()}
        return self.steps

    def metrics(self, slots: Array, known: Sequence[str], ranking: str | None) -> tuple[Columns, bool]:
        return self.notes.columns(slots, known, ranking)

    def state(self) -> dict[str, Array]:
        parts = self._everywhere("state", [()] * len(self.shares))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def restore(self, state: dict[str, Array]) -> int:
        commands = np.split(
            state["commands"], [state["age"][: share.start].sum() for share in self.shares[1:]]
        )
        parts = [
            ({name: state[name][share] for name in Lanes._fields} | {"commands": played},)
            for share, played in zip(self.shares, commands, strict=True)
        ]
        return sum(self._everywhere("restore", parts))

    def close(self) -> None:
        self.opened.close()
