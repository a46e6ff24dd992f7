"""Measures how far an update moves the policy."""

import numpy as np
import torch

from reinforced.agent.policy import Policy
from reinforced.agent.policy.distributions import Distribution, Rows
from reinforced.agent.rollouts.batch import Batch


class Probe:
    """At most `steps` steps, spread over a batch, and what the policy made of them before the update."""

    def __init__(self, policy: Policy, batch: Batch, played: Distribution, steps: int) -> None:
        self.policy, self.batch = policy, batch
        self.rows: Rows = slice(None)
        if len(batch) > steps:
            # From the first step to the last. A whole stride might meet the same moment of every episode.
            self.rows = batch.tensor(np.arange(steps) * (len(batch) - 1) // (steps - 1))
        self.observations, self.masks = batch.observations[self.rows], batch.masks[self.rows]
        self.before = played.at(self.rows)

    def kl(self) -> float:
        """The mean of KL(before || now), in nats."""
        with torch.inference_mode():
            kl = self.before.kl(self.policy.forward(self.observations, self.masks)).mean().item()
        return max(kl, 0.0)  # rounding can take it below
