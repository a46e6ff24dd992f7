"""The learned baseline V(s), fitted to the returns by least squares."""

import math
from itertools import cycle, islice

import torch
from torch import Tensor, nn

from reinforced.agent.errors import Diverged
from reinforced.agent.optimizers import Optimizer
from reinforced.agent.policy.network import Network

_MEMORY = 0.05  # the latest batch's share in the returns' running mean and variance
_MOST_MINIBATCHES = 8  # further steps go through the batch again


class Critic(nn.Module):
    """The network predicts standardised returns, so one learning rate suits rewards of any size."""

    moments: Tensor

    def __init__(self, network: Network, optimizer: Optimizer, steps: int) -> None:
        super().__init__()
        self.network, self.optimizer, self.steps = network, optimizer, steps
        self.moments = nn.Buffer(torch.zeros(3, dtype=torch.float64))  # weight of history, mean, variance

    def forward(self, observations: Tensor) -> Tensor:
        """[steps, ...] -> [steps], outside autograd."""
        _, mean, variance = self.moments.tolist()
        with torch.no_grad():
            standardized = self.network.forward(observations)[:, 0].double()
        if not math.isfinite(standardized.sum()):
            raise Diverged.in_the("critic's estimate", "value_learning_rate")
        return standardized.mul_(math.sqrt(variance)).add_(mean)

    def fit(
        self, observations: Tensor, returns: Tensor, values: Tensor, decay: float
    ) -> tuple[float, float | None]:
        """Step towards the returns. Gives `value_loss` and `explained_variance`, both from `values`."""
        (spread, level), (error_spread, bias) = (
            _variance_and_mean(returns),
            _variance_and_mean(values - returns),
        )
        mean, std = self._track(level, spread)
        loss = (error_spread + bias * bias) / std / std
        if not math.isfinite(loss):
            raise Diverged.in_the("critic's loss", "value_learning_rate")

        targets = ((returns - mean) / std).float()
        count = min(self.steps, _MOST_MINIBATCHES, targets.numel())
        minibatches = [
            [each[first::count].contiguous() for each in (observations, targets)] for first in range(count)
        ]
        for minibatch in islice(cycle(minibatches), self.steps):
            self.optimizer.step(self.network.regress(*minibatch), decay)
        return loss, 1 - error_spread / spread if spread > 1e-12 * level * level + 1e-60 else None

    def _track(self, batch_mean: float, batch_variance: float) -> tuple[float, float]:
        weight, mean, variance = self.moments.tolist()
        weight = weight * (1 - _MEMORY) + 1
        share, gap = 1 / weight, batch_mean - mean
        variance = (1 - share) * (variance + share * gap * gap) + share * batch_variance
        mean += share * gap
        self.moments.copy_(torch.tensor([weight, mean, variance], dtype=torch.float64))
        return mean, math.sqrt(variance) + 1e-10 * abs(mean) + 1e-30


def _variance_and_mean(values: Tensor) -> tuple[float, float]:
    mean = values.mean().item()
    gaps = values - mean
    return gaps.dot(gaps).item() / gaps.numel(), mean
