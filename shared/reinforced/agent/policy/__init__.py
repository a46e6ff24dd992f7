"""The policy pi(a | s), as a torch module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reinforced.agent.numbers import on_host
from reinforced.agent.policy.distributions import Distribution
from reinforced.agent.policy.heads import GaussianHead, Head
from reinforced.agent.policy.network import Network
from reinforced.agent.run.frozen import FrozenPolicy, layer_names


class Policy(nn.Module):
    def __init__(self, network: Network, head: Head) -> None:
        super().__init__()
        self.network, self.head = network, head

    def forward(self, observations: Tensor, masks: Tensor) -> Distribution:
        """Observations [steps, ...] and masks [steps, options] -> a distribution for each step."""
        return self.head.forward(self.network.forward(observations), masks)

    def freeze(self) -> FrozenPolicy:
        network, head = self.network, self.head
        normalizer = network.normalizer
        tensors = {"observation_shift": normalizer.shift, "observation_scale": normalizer.scale}
        for index, pair in enumerate(network.weights_and_biases):
            tensors.update(zip(layer_names(index), pair, strict=True))
        if isinstance(head, GaussianHead):
            tensors["std"] = head.log_std.detach().exp()
        arrays = dict[str, Any](zip(tensors, on_host(*tensors.values()), strict=True))
        arrays["observation_bound"] = np.array([normalizer.bound], np.float32)
        return FrozenPolicy(arrays, network.relu, head.layout)

    @torch.no_grad()
    def thaw(self, frozen: FrozenPolicy) -> None:
        """Become that policy."""
        shift, scale, _ = frozen.normalizer
        self.network.normalizer.adopt(torch.tensor(shift), torch.tensor(scale))
        for (matrix, bias), theirs in zip(self.network.layers, frozen.layers, strict=True):
            matrix.copy_(torch.tensor(theirs[0]))
            bias.copy_(torch.tensor(theirs[1]))
        if isinstance(self.head, GaussianHead):
            self.head.log_std.copy_(torch.tensor(frozen.std).log())
