"""A rollout as the learner sees it: flat steps, grouped into pieces."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from reinforced.agent.rollouts.lanes import RUNNING, TERMINATED, Steps


@dataclass(frozen=True)
class Batch:
    """Steps lie lane after lane. A piece is an episode, or the part of one that this rollout holds."""

    # A row for each step.
    observations: Tensor
    masks: Tensor
    outputs: Tensor
    actions: Tensor
    rewards: Tensor
    ages: Tensor  # t: steps since the episode began
    # A row for each piece.
    stops: Tensor  # one past its last step
    slots: Tensor  # where that step lies in `source`, as lane * horizon + time
    source: Steps

    @classmethod
    def of(cls, steps: Steps, device: str) -> "Batch":
        count, (lanes, horizon) = torch.as_tensor(steps.count, device=device), steps.ends.shape
        ends, total = count.cumsum(0), int(count.sum())
        rows = None
        if total < lanes * horizon and lanes > 1:
            gaps = torch.arange(0, lanes * horizon, horizon, device=device) - (ends - count)
            rows = gaps.repeat_interleave(count, output_size=total).add_(torch.arange(total, device=device))

        def flat(array: Tensor) -> Tensor:
            tensor = torch.as_tensor(array.reshape(lanes * horizon, *array.shape[2:]), device=device)
            return tensor[:total] if rows is None else tensor.index_select(0, rows)

        is_last = flat(steps.ends).bool()
        is_last[ends - 1] = True
        lasts = is_last.nonzero()[:, 0]
        return cls(
            observations=flat(steps.observations),
            masks=flat(steps.masks),
            outputs=flat(steps.outputs),
            actions=flat(steps.actions),
            rewards=flat(steps.rewards),
            ages=flat(steps.ages),
            stops=lasts + 1,
            slots=lasts if rows is None else rows[lasts],
            source=steps,
        )

    def __len__(self) -> int:
        return len(self.rewards)

    def at_ends(self, array: Tensor) -> Tensor:
        """What an array of `source` holds at each piece's last step."""
        return torch.as_tensor(array, device=self.slots.device).flatten(0, 1).index_select(0, self.slots)

    @cached_property
    def lengths(self) -> Tensor:
        return self.stops.diff(prepend=self.stops.new_zeros(1))

    @property
    def starts(self) -> Tensor:
        return self.stops - self.lengths

    @property
    def lanes(self) -> Tensor:
        return self.slots // int(self.source.ends.shape[1])

    @property
    def terminated(self) -> Tensor:
        return self.at_ends(self.source.ends) == TERMINATED

    @property
    def finished(self) -> Tensor:
        return self.at_ends(self.source.ends) != RUNNING

    def spread(self, per_piece: Tensor) -> Tensor:
        """Repeat each piece's number for each of its steps."""
        return per_piece.repeat_interleave(self.lengths, output_size=len(self))
