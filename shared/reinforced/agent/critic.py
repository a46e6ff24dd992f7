"""The learned baseline V(s), fitted to the returns by least squares."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.devices import Device
from reinforced.agent.errors import Diverged
from reinforced.agent.network import Network
from reinforced.agent.optimizers import Optimizer

_MEMORY = 0.05  # the latest batch's share in the returns' running mean and variance


class Critic(nn.Module):
    """The network predicts standardised returns, so one learning rate suits rewards of any size."""

    moments: Tensor

    def __init__(self, network: Network, optimizer: Optimizer, steps: int, device: Device) -> None:
        super().__init__()
        self.network, self.optimizer, self.steps, self.device = network, optimizer, steps, device
        self.moments = nn.Buffer(torch.zeros(3, dtype=torch.float64))  # weight of history, mean, variance

    def values(self, observations: Tensor) -> Tensor:
        """[steps, n] -> [steps]"""
        _, mean, variance = self.moments.tolist()
        standardized = self.device.forward(self.network, observations)[:, 0].double()
        if not math.isfinite(standardized.sum()):
            raise Diverged.in_the("critic's estimate", "value_learning_rate")
        return standardized.mul_(math.sqrt(variance)).add_(mean)

    def fit(self, observations: Tensor, returns: Tensor, values: Tensor, decay: float) -> float:
        """Step towards the returns. Gives the mean squared error of `values`, in standardised units."""
        mean, std = self._track(returns)
        loss = _mean_square(values - returns) / std / std
        if not math.isfinite(loss):
            raise Diverged.in_the("critic's loss", "value_learning_rate")
        targets = ((returns - mean) / std).float()[:, None]
        steps = min(self.steps, len(targets))
        for share in range(steps):
            inputs = observations[share::steps].contiguous()
            errors = self.device.forward(self.network, inputs).sub_(targets[share::steps])
            self.device.backward(self.network, inputs, errors.mul_(2 / len(errors)))
            self.optimizer.step(decay)
        return loss

    def _track(self, returns: Tensor) -> tuple[float, float]:
        weight, mean, variance = self.moments.tolist()
        weight = weight * (1 - _MEMORY) + 1
        batch_mean = float(returns.mean())
        share, gap = 1 / weight, batch_mean - mean
        variance = (1 - share) * (variance + share * gap * gap) + share * _mean_square(returns - batch_mean)
        mean += share * gap
        self.moments.copy_(torch.tensor([weight, mean, variance], dtype=torch.float64))
        return mean, math.sqrt(variance) + 1e-10 * abs(mean) + 1e-30


def _mean_square(differences: Tensor) -> float:
    return float(differences.square().mean())
