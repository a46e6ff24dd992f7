"""The weight Psi_t that multiplies grad log pi(a_t | s_t): a return, less a baseline."""

import numpy as np
import torch
from torch import Tensor, nn

from reinforced.agent.critic import Critic
from reinforced.agent.kernels.devices import Device
from reinforced.agent.numbers import Number, number
from reinforced.agent.rollouts.batch import Batch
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

    def forward(
        self, batch: Batch, critic: Critic | None, left: float = 1.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Psi_t, and for the critic G_t and V(s_t): each [steps]. `left` is the budget's unspent share."""
        settings = self.settings
        values, tails = self._values(batch, critic)
        returns, lam = (
            torch.empty_like(batch.rewards),
            1.0 if settings.gae_lambda is None else settings.gae_lambda,
        )
        if settings.final_gae_lambda is not None:
            lam += (settings.final_gae_lambda - lam) * (1 - left)
        self.device.discount(
            batch.tensor(batch.stops), tails, batch.rewards, values, settings.gamma, lam, returns
        )
        if settings.returns == "episode":
            psi = batch.spread(self._episode_returns(batch, returns, values, tails))
        else:
            psi = returns - values if critic else returns
        if settings.baseline == "mean":
            psi = psi - self._mean_baseline(batch, psi)
        if settings.normalize_advantages:
            psi = self._normalized(batch, psi, returns)
        if settings.returns == "weighted_to_go":
            psi = psi * settings.gamma ** batch.ages.double()
        return psi.float(), returns, values

    def _values(self, batch: Batch, critic: Critic | None) -> tuple[Tensor, Tensor]:
        """V(s_t), which is empty without a critic, and the worth of what follows each piece."""
        tails = batch.rewards.new_zeros(len(batch.stops))
        if critic is None:
            return tails[:0], tails
        # Only a terminal state is worth nothing. After a time-out or a cut, the episode would go on.
        going_on = np.flatnonzero(~batch.terminated)
        successors = batch.take(batch.source.successors, batch.slots[going_on])
        tails[batch.tensor(going_on)] = critic.forward(batch.tensor(successors))
        return critic.forward(batch.observations), tails

    def _mean_baseline(self, batch: Batch, returns: Tensor) -> Tensor | float:
        if len(batch.stops) == 1:
            return self._mean_of_earlier_batches(returns)
        return batch.spread(self._mean_of_other_episodes(batch, returns))

    def _normalized(self, batch: Batch, psi: Tensor, returns: Tensor) -> Tensor:
        # Centring a lone episode would undo its mean baseline, and leave nothing of a single return.
        single = self.settings.returns == "episode" or len(batch) == 1
        if len(batch.stops) > 1 or not (single or self.settings.baseline == "mean"):
            psi = psi - psi.mean()
        # The floor follows the returns' size, so that their rounding errors are not blown up to 1.
        return psi.mul(1 / (_rms(psi) + 1e-10 * _rms(returns) + 1e-30))

    def _episode_returns(self, batch: Batch, returns: Tensor, values: Tensor, tails: Tensor) -> Tensor:
        """G_0 for each piece, less V(s_0) if there is a critic. A cut episode's opening is carried over."""
        gamma, pieces = self.settings.gamma, (batch.starts, batch.lengths, batch.slots // batch.horizon)
        (starts, lengths, lanes), cut = map(batch.tensor, pieces), batch.tensor(~batch.finished)
        age = batch.ages[starts].double()
        opening = self.opening[lanes].where(age > 0, -values[starts] if len(values) else 0.0)
        whole = opening + gamma**age * returns[starts]
        self.opening[lanes[cut]] = (whole - gamma ** (age + lengths) * tails)[cut]
        return whole

    def _mean_of_other_episodes(self, batch: Batch, returns: Tensor) -> Tensor:
        """For each piece. Leaving it out keeps the baseline independent of its actions, and so unbiased."""
        starts, stops, counts = map(batch.tensor, (batch.starts, batch.stops, batch.lengths))
        if self.settings.returns == "episode":
            sums, counts = returns[starts], torch.ones_like(counts)
        else:
            # Undiscounted returns of the returns. On a GPU, torch's cumsum does not repeat itself.
            totals, tails = torch.empty_like(returns), returns.new_zeros(len(batch.stops))
            self.device.discount(stops, tails, returns, returns, 1.0, 1.0, totals)
            sums = totals[starts]
        return (sums.sum() - sums) / (counts.sum() - counts)

    def _mean_of_earlier_batches(self, returns: Tensor) -> float:
        """An exponential moving average, and 0 for the first batch."""
        mean = self.earlier_mean.item()
        self.earlier_weight.mul_(1 - _MEMORY).add_(1)
        self.earlier_mean.lerp_(returns.mean(), 1 / self.earlier_weight)
        return mean


def _rms(values: Tensor) -> Number:
    return (number(values.dot(values)) / values.shape[0]) ** 0.5
