"""Standardises observations by the mean and variance of all that were seen."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.numbers import number

BOUND = 10.0  # standard deviations
_LEAST_STD = 1e-30  # its inverse fits in a float32
_NUMBERS_AT_A_TIME = 2**18  # their float64 copies would dwarf a large batch


class Normalizer(nn.Module):
    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, size: int, enabled: bool) -> None:
        super().__init__()
        self.enabled, self.bound = enabled, BOUND if enabled else math.inf
        self.count = nn.Buffer(torch.zeros((), dtype=torch.float64))
        self.mean = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        self.variance = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        self.shift = nn.Buffer(torch.zeros(size))
        self.scale = nn.Buffer(torch.ones(size))

    def forward(self, observations: Tensor) -> Tensor:
        """[steps, ...] of any type -> [steps, size] of float32"""
        rows = observations.reshape(-1, len(self.shift)).float()
        return ((rows - self.shift) * self.scale).clamp(-self.bound, self.bound)

    def adopt(self, shift: Tensor, scale: Tensor) -> None:
        """Go on from another normaliser's statistics, giving them the weight that ours have."""
        self.mean.copy_(self.shift.copy_(shift))
        self.variance.copy_(self.scale.copy_(scale)).pow_(-2).nan_to_num_(posinf=0)

    def observe(self, observations: Tensor) -> None:
        """Take a batch [steps, ...] into the statistics."""
        if self.enabled:
            size = len(self.mean)
            for part in observations.reshape(-1, size).split(max(1, _NUMBERS_AT_A_TIME // size)):
                self._merge(part)

    def _merge(self, observations: Tensor) -> None:
        """Chan's formula."""
        columns = observations.T.to(torch.float64, memory_format=torch.contiguous_format)
        mean = columns.mean(1)
        variance = (columns - mean[:, None]).square_().mean(1)
        self.count += len(observations)
        share, gap = len(observations) / number(self.count), mean - self.mean
        self.mean.add_(gap * share)
        self.variance.lerp_(variance, share).addcmul_(gap, gap * (share * (1 - share)))
        self.shift.copy_(self.mean)
        # No floor in any unit. What has never varied is left out, since nothing was learned about it.
        self.scale.copy_(self.variance.rsqrt().masked_fill_(self.variance < _LEAST_STD**2, 0))
