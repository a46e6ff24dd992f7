"""From observations to outputs: a normaliser and a multilayer perceptron, in plain torch."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.utils.checkpoint import checkpoint

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.team import Team
from reinforced.agent.policy.normalizer import Normalizer
from reinforced.agent.run.heartbeat import WORK_PER_HEARTBEAT, Heartbeat

if TYPE_CHECKING:
    from reinforced.agent.optimizers.first_order import FirstOrder


class Recorded(NamedTuple):
    """What a rollout computed, and who computed it. An accelerator may reuse it."""

    outputs: Tensor
    hidden: Tensor
    actor: Actor


class _Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """torch's would draw from the caller's global generator."""


class Network(nn.Module):
    def __init__(
        self,
        sizes: Sequence[int],
        relu: bool,
        normalizer: Normalizer,
        heartbeat: Heartbeat = lambda: None,
        team: Team | None = None,
    ) -> None:
        super().__init__()
        self.sizes, self.relu, self.normalizer, self.heartbeat = list(sizes), relu, normalizer, heartbeat
        self.team = team or Team()
        linears = [_Linear(*pair, device=normalizer.shift.device) for pair in pairwise(sizes)]
        self.linears = nn.ModuleList(linears)
        self.weights_and_biases: list[tuple[Tensor, Tensor]] = [(each.weight, each.bias) for each in linears]
        self.size = sum(parameter.numel() for parameter in self.parameters())

    @property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's matrix [inputs, outputs] and bias [outputs], which may be written to."""
        return [(weight.detach().T, bias.detach()) for weight, bias in self.weights_and_biases]

    def initialize(self, generator: np.random.Generator, last_gain: float) -> None:
        """Random matrices that keep the activations' scale from layer to layer, and no biases."""
        for index, (matrix, bias) in enumerate(self.layers, start=2):
            gain = last_gain if index == len(self.sizes) else math.sqrt(2) if self.relu else 1.0
            matrix.copy_(torch.from_numpy(generator.normal(0, gain / math.sqrt(len(matrix)), matrix.shape)))
            bias.zero_()

    def plain(self, observations: Tensor) -> Tensor:
        """[steps, ...] -> [steps, outputs]: the definition, which an accelerator must agree with."""
        self.heartbeat()
        x: Tensor = self.normalizer(observations)
        for index, linear in enumerate(self.linears):
            x = linear(x if index == 0 else x.relu() if self.relu else x.tanh())
        return x

    def forward(self, observations: Tensor) -> Tensor:
        """`plain`, with a vast batch's activations recomputed a slice at a time, and not kept."""
        slices = [observations[rows] for rows in self.slices(len(observations))]
        if len(slices) <= 1:
            return self.plain(observations)
        return torch.cat([checkpoint(self.plain, each, use_reentrant=False) for each in slices])

    def worth_keeping(self, steps: int) -> int:
        """How many hidden units of each step a rollout should record."""
        return 0

    def fit(
        self, minibatches: list[tuple[Tensor, Tensor]], steps: int, optimizer: "FirstOrder", decay: float
    ) -> None:
        """For a single output: that many steps down its mean squared error, on each minibatch in turn."""
        for step in range(steps):
            observations, targets = minibatches[step % len(minibatches)]
            optimizer.step(optimizer.gradient(mse_loss(self.forward(observations)[:, 0], targets)), decay)

    def slices(self, rows: int, cost: int = 1) -> Iterator[slice]:
        """A batch in parts with a heartbeat before each, so that even a vast one can be cancelled."""
        size = WORK_PER_HEARTBEAT // (cost * self.size) or 1
        for start in range(0, rows, size):
            self.heartbeat()
            yield slice(start, start + size)
