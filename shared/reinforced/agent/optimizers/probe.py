"""Measures how far an update moves the policy."""

import math

import torch

from reinforced.agent.policy import Policy
from reinforced.agent.policy.distributions import Distribution
from reinforced.agent.rollouts.batch import Batch


class Probe:
    """At most `steps` steps, spread over a batch, and what the policy made of them before the update."""

    def __init__(self, policy: Policy, batch: Batch, played: Distribution, steps: int) -> None:
        stride = -(-len(batch) // steps)
        while math.gcd(stride, len(batch)) > 1:  # or it might meet the same few moments of every episode
            stride += 1
        self.policy, self.batch, self.rows = policy, batch, slice(None, None, stride)
        self.observations, self.masks = batch.observations[self.rows], batch.masks[self.rows]
        self.before = played.at(self.rows)

    def kl(self) -> float:
        """The mean of KL(before || now), in nats."""
        with torch.inference_mode():
            kl = self.before.kl(self.policy.forward(self.observations, self.masks)).mean().item()
        return max(kl, 0.0)  # rounding can take it below
