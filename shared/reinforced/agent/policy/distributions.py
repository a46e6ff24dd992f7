"""Distributions over actions, one for each step of a batch. Unlike torch's own, they check no arguments."""

import math
from dataclasses import dataclass
from typing import Protocol, Self

from torch import Tensor
from torch.nn.functional import logsigmoid


class Distribution(Protocol):
    def log_prob(self, actions: Tensor) -> Tensor:
        """[steps, parts] -> [steps]"""

    def entropy(self) -> Tensor:
        """[steps]"""

    def kl(self, other: Self) -> Tensor:
        """KL(self || other): [steps]"""


@dataclass(slots=True)
class Gaussian:
    means: Tensor  # [steps, parts]
    log_std: Tensor  # [parts]

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.means) * (-self.log_std).exp()
        return -0.5 * _sum_parts(z * z) - (self.log_std + math.log(2 * math.pi) / 2).sum()

    def entropy(self) -> Tensor:
        return (self.log_std + math.log(2 * math.pi * math.e) / 2).sum().expand(len(self.means))

    def kl(self, other: "Gaussian") -> Tensor:
        z, narrowing = (self.means - other.means) * (-other.log_std).exp(), 2 * (self.log_std - other.log_std)
        return 0.5 * (_sum_parts(z * z) + (narrowing.expm1() - narrowing).sum())


@dataclass(slots=True)
class Bernoulli:
    logits: Tensor  # [steps, parts]

    def log_prob(self, actions: Tensor) -> Tensor:
        return _sum_parts(logsigmoid(self.logits * (2 * actions - 1)))

    def entropy(self) -> Tensor:
        odds = self.logits.abs().neg()  # of the rarer option, whose terms do not cancel
        chance = odds.sigmoid()
        return _sum_parts(chance.neg().log1p().addcmul(chance, odds).neg())

    def kl(self, other: "Bernoulli") -> Tensor:
        ours, theirs = self.logits, other.logits
        return _sum_parts((logsigmoid(ours) - logsigmoid(theirs)).addcmul((-ours).sigmoid(), theirs - ours))


@dataclass(slots=True)
class Categorical:
    log_probs: Tensor  # [parts, options, steps]

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(1, actions.T[:, None].long()).sum((0, 1))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((0, 1))

    def kl(self, other: "Categorical") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum((0, 1))


def _sum_parts(values: Tensor) -> Tensor:
    return values.squeeze(1) if values.shape[1] == 1 else values.sum(1)
