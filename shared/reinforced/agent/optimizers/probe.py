"""Measures how far an update moves the policy."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels.jit import Array
from reinforced.agent.numbers import Number, is_near, number, where
from reinforced.agent.policy import Policy
from reinforced.agent.rollouts.batch import Batch


class Probe:
    """At most `steps` steps, spread over a batch, and what the policy made of them before the update."""

    def __init__(self, policy: Policy, batch: Batch, steps: int) -> None:
        self.policy, self.batch = policy, batch
        # From the first step to the last. A whole stride might meet the same moment of every episode.
        self.rows = _spread(steps, len(batch)) if len(batch) > steps else None
        self.observations, self.masks = self.of(batch.observations), self.of(batch.masks)
        self.settled: float | None = None  # the KL divergence, if the optimiser has measured its last step
        with torch.inference_mode():
            self.before = policy.head.forward(self.of(batch.recorded.outputs), self.masks)

    def of(self, whole: Tensor) -> Tensor:
        """Its steps' rows."""
        if self.rows is None:
            return whole
        return (
            torch.from_numpy(whole.numpy().take(self.rows, 0))
            if is_near(whole)
            else whole[self.batch.tensor(self.rows)]
        )

    def kl(self) -> Number:
        """The mean of KL(before || now), in nats."""
        with torch.inference_mode():
            kl = number(self.before.kl(self.policy.forward(self.observations, self.masks)).mean())
        return where(kl < 0, 0.0, kl)  # rounding can take it below


@lru_cache(maxsize=1)
def _spread(count: int, rows: int) -> Array:
    return np.arange(count) * (rows - 1) // (count - 1)
