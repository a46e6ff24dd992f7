"""The learned baseline V(s), fitted to the returns by least squares."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.numbers import Number, ensure_finite, number, numbers, where
from reinforced.agent.optimizers.first_order import FirstOrder
from reinforced.agent.policy.network import Network

_MEMORY = 0.05  # the latest batch's share in the returns' running mean and variance
_MOST_MINIBATCHES = 8  # further steps go through the batch again


class Critic(nn.Module):
    """The network predicts standardised returns, so one learning rate suits rewards of any size."""

    moments: Tensor

    def __init__(self, network: Network, optimizer: FirstOrder, steps: int) -> None:
        super().__init__()
        self.network, self.optimizer, self.steps = network, optimizer, steps
        # The weight of history, the mean and the variance.
        self.moments = nn.Buffer(optimizer.weights.new_zeros(3, dtype=torch.float64))

    def forward(self, observations: Tensor) -> Tensor:
        """[steps, ...] -> [steps], outside autograd."""
        _, mean, variance = numbers(self.moments)
        with torch.no_grad():
            standardized = self.network.forward(observations)[:, 0].double()
        ensure_finite(number(standardized.sum()), "critic's estimate", "value_learning_rate")
        return standardized.mul_(variance**0.5).add_(mean)

    def fit(
        self, observations: Tensor, returns: Tensor, values: Tensor, decay: float
    ) -> tuple[Number, Number]:
        """Step towards the returns. Gives `value_loss` and `explained_variance`, both from `values`."""
        (spread, level), (error_spread, bias) = (
            _variance_and_mean(returns),
            _variance_and_mean(values - returns),
        )
        mean, std = self._track(level, spread)
        loss = (error_spread + bias * bias) / std / std
        ensure_finite(loss, "critic's loss", "value_learning_rate")

        targets = ((returns - mean) / std).float()
        count = min(self.steps, _MOST_MINIBATCHES, targets.numel())
        minibatches = [
            (observations[first::count].contiguous(), targets[first::count].contiguous())
            for first in range(count)
        ]
        self.network.fit(minibatches, self.steps, self.optimizer, decay)
        return loss, 1 - error_spread / where(spread > 1e-12 * level * level + 1e-60, spread, math.nan)

    def _track(self, batch_mean: Number, batch_variance: Number) -> tuple[Number, Number]:
        weight, mean, variance = numbers(self.moments)
        weight = weight * (1 - _MEMORY) + 1
        share, gap = 1 / weight, batch_mean - mean
        variance = (1 - share) * (variance + share * gap * gap) + share * batch_variance
        mean += share * gap
        self.moments[0], self.moments[1], self.moments[2] = weight, mean, variance
        return mean, variance**0.5 + 1e-10 * abs(mean) + 1e-30


def _variance_and_mean(values: Tensor) -> tuple[Number, Number]:
    mean = number(values.mean())
    gaps = values - mean
    return number(gaps.dot(gaps)) / gaps.numel(), mean
