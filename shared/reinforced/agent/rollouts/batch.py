"""A rollout as the learner sees it: flat steps, grouped into pieces."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.policy.network import Recorded
from reinforced.agent.rollouts.steps import RUNNING, TERMINATED, Buffer, Steps


class Batch:
    """Steps lie lane after lane. A piece is an episode, or the part of one that this rollout holds.

    What has a row for each step is a tensor on the device. What has one for each piece is a NumPy array.
    """

    def __init__(self, steps: Steps, actor: Actor, device: str) -> None:
        self.source, self.device = steps, device
        count, (lanes, self.horizon) = steps.count, steps.ends.shape
        lane_stops = count.cumsum()
        self.size, self._rows = int(lane_stops[-1]), None
        ends = steps.ends.ravel()
        if self.size < lanes * self.horizon and lanes > 1:  # lanes that met their quota leave gaps
            gaps = np.arange(0, len(ends), self.horizon) - (lane_stops - count)
            self._rows = gaps.repeat(count) + np.arange(self.size)

        self.observations, self.masks = self._flat(steps.observations), self._flat(steps.masks)
        self.actions, self.rewards = self._flat(steps.actions), self._flat(steps.rewards)
        self.recorded = Recorded(self._flat(steps.outputs), self._flat(steps.hidden), actor)

        is_last = (ends[: self.size] if self._rows is None else ends.take(self._rows)) != RUNNING
        is_last[lane_stops - 1] = True
        lasts = is_last.nonzero()[0]
        self.stops: Array = lasts + 1  # one past its last step
        self.slots = lasts if self._rows is None else self._rows[lasts]  # that step's lane * horizon + time
        self.terminated, self.finished = ends[self.slots] == TERMINATED, ends[self.slots] != RUNNING
        # The episode's reward and age at that step. A GPU's are fetched with the update's other numbers.
        self.endings = self.take(steps.totals, self.slots), self.take(steps.ages, self.slots)

    def __len__(self) -> int:
        return self.size

    def tensor(self, array: Buffer) -> Tensor:
        tensor = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
        return tensor if self.device == "cpu" else tensor.to(self.device, non_blocking=True)

    def _flat(self, buffer: Buffer) -> Tensor:
        return self.tensor(
            _merged(buffer)[: self.size] if self._rows is None else self.take(buffer, self._rows)
        )

    def take(self, buffer: Buffer, slots: Array) -> Buffer:
        """What a buffer of `source` holds at these lane * horizon + time."""
        return (
            _merged(buffer).take(slots, 0)
            if isinstance(buffer, np.ndarray)
            else _merged(buffer)[self.tensor(slots)]
        )

    @property
    def ages(self) -> Tensor:
        """t: steps since the episode began."""
        return self._flat(self.source.ages)

    @cached_property
    def lengths(self) -> Array:
        return self.stops - self.starts

    @cached_property
    def starts(self) -> Array:
        return np.concatenate([[0], self.stops[:-1]])

    def spread(self, per_piece: Tensor) -> Tensor:
        """Repeat each piece's number for each of its steps."""
        return per_piece.repeat_interleave(self.tensor(self.lengths), output_size=self.size)


def _merged(buffer: Buffer) -> Buffer:
    """[lane, time, ...] -> [slot, ...]"""
    lanes, horizon, *rest = buffer.shape
    return buffer.reshape(lanes * horizon, *rest)
