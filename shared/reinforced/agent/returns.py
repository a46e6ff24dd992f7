"""The weight Psi_t that multiplies grad log pi(a_t | s_t): a return, less a baseline."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.batch import Batch
from reinforced.agent.critic import Critic
from reinforced.agent.devices import Device
from reinforced.spec import Hyperparameters

_MEMORY = 0.05  # the latest batch's share in the mean over earlier batches


class Estimator(nn.Module):
    earlier_mean: Tensor
    earlier_weight: Tensor
    opening: Tensor

    def __init__(self, settings: Hyperparameters, device: Device) -> None:
        super().__init__()
        self.settings, self.device = settings, device
        self.earlier_mean = nn.Buffer(torch.zeros((), dtype=torch.float64))
        self.earlier_weight = nn.Buffer(torch.zeros((), dtype=torch.float64))
        self.opening = nn.Buffer(torch.zeros(settings.num_envs, dtype=torch.float64))

    def forward(self, batch: Batch, critic: Critic | None) -> tuple[Tensor, Tensor, Tensor]:
        """Psi_t, and for the critic G_t and V(s_t): each [steps]."""
        settings, gamma = self.settings, self.settings.gamma
        returns, tails = torch.empty_like(batch.rewards), batch.rewards.new_zeros(len(batch.stops))
        values, lam = returns[:0], 1.0
        if critic is not None and settings.gae_lambda is not None:
            values, lam = critic.values(batch.observations), settings.gae_lambda
            # Only a terminal state is worth nothing. After a time-out or a cut, the episode would go on.
            going_on = ~batch.terminated
            tails[going_on] = critic.values(batch.at_ends(batch.source.successors)[going_on])
        self.device.discount(batch.stops, tails, batch.rewards, values, gamma, lam, returns)

        if settings.returns == "episode":
            weights = batch.spread(self._episode_returns(batch, returns, values, tails))
        else:
            weights = returns if critic is None else returns - values

        alone = len(batch.stops) == 1
        if alone and settings.baseline == "mean":
            weights = weights - self._mean_of_earlier_batches(weights)
        elif alone and (settings.returns == "episode" or len(batch) == 1):
            pass  # the batch holds a single return, of which centring would leave nothing
        elif settings.normalize_advantages:
            weights = weights - weights.mean()
        elif settings.baseline == "mean":
            weights = weights - batch.spread(self._mean_of_other_episodes(batch, weights))

        if settings.normalize_advantages:
            # The floor follows the returns' size, so that their rounding errors are not blown up to 1.
            weights = weights / (_rms(weights) + 1e-10 * _rms(returns) + 1e-30)
        if settings.returns == "weighted_to_go":
            weights = weights * gamma ** batch.ages.double()
        return weights.float(), returns, values

    def _episode_returns(self, batch: Batch, returns: Tensor, values: Tensor, tails: Tensor) -> Tensor:
        """G_0 for each piece, less V(s_0) if there is a critic. A cut episode's opening is carried over."""
        gamma, starts, lanes = self.settings.gamma, batch.starts, batch.lanes
        age = batch.ages[starts].double()
        opening = self.opening[lanes].where(age > 0, -values[starts] if len(values) else 0.0)
        whole = opening + gamma**age * returns[starts]
        cut = ~batch.finished
        self.opening[lanes[cut]] = (whole - gamma ** (age + batch.lengths) * tails)[cut]
        return whole

    def _mean_of_other_episodes(self, batch: Batch, returns: Tensor) -> Tensor:
        """For each piece. Leaving it out keeps the baseline independent of its actions, and so unbiased."""
        if self.settings.returns == "episode":
            sums, counts = returns[batch.starts], torch.ones_like(batch.lengths)
        else:
            # Undiscounted returns of the returns. On a GPU, torch's cumsum does not repeat itself.
            totals, tails = torch.empty_like(returns), returns.new_zeros(len(batch.stops))
            self.device.discount(batch.stops, tails, returns, returns, 1.0, 1.0, totals)
            sums, counts = totals[batch.starts], batch.lengths
        return (sums.sum() - sums) / (counts.sum() - counts)

    def _mean_of_earlier_batches(self, returns: Tensor) -> float:
        """An exponential moving average, and 0 for the first batch."""
        mean = self.earlier_mean.item()
        self.earlier_weight.mul_(1 - _MEMORY).add_(1)
        self.earlier_mean.lerp_(returns.mean(), 1 / self.earlier_weight)
        return mean


def _rms(values: Tensor) -> float:
    return math.sqrt(values.dot(values).item() / len(values))
