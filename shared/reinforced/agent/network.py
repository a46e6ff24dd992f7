"""A multilayer perceptron whose weights are one torch tensor, laid out for the compiled kernels."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels.mlp import Mlp, layer_size, padded
from reinforced.agent.normalizer import Normalizer
from reinforced.agent.pulse import WORK_PER_PULSE, Pulse

A = TypeVar("A", Tensor, np.ndarray[Any, Any])


def split_layers(weights: A, sizes: Sequence[int]) -> list[tuple[A, A]]:
    """Views of each layer's matrix [inputs, outputs] and bias [outputs]."""
    layers, start = [], 0
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        stop = start + layer_size(sizes, layer)
        matrix = weights[start:stop].reshape(-1, padded(outputs))[:, :outputs]
        layers.append((matrix[:inputs], matrix[inputs]))
        start = stop
    return layers


class Network:
    def __init__(
        self,
        sizes: Sequence[int],
        relu: bool,
        normalizer: Normalizer,
        device: str,
        pulse: Pulse = lambda: None,
    ) -> None:
        self.sizes, self.relu, self.normalizer, self.pulse = list(sizes), relu, normalizer, pulse
        self.weights = torch.zeros(
            sum(layer_size(sizes, layer) for layer in range(len(sizes) - 1)), device=device
        )
        self.gradient = self.weights.grad = torch.zeros_like(self.weights)

    @property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        return split_layers(self.weights, self.sizes)

    def initialize(self, generator: np.random.Generator, last_gain: float) -> None:
        """Random matrices that keep the activations' scale from layer to layer, and no biases."""
        for index, (matrix, _) in enumerate(self.layers, start=2):
            gain = last_gain if index == len(self.sizes) else math.sqrt(2) if self.relu else 1.0
            matrix.copy_(torch.from_numpy(generator.normal(0, gain / math.sqrt(len(matrix)), matrix.shape)))

    def __call__(self, inputs: Tensor, weights: Tensor | None = None) -> Tensor:
        """[batch, inputs] -> [batch, outputs] in plain torch, which is what the kernels must agree with."""
        *hidden, last = split_layers(self.weights if weights is None else weights, self.sizes)
        x = self.normalizer(inputs)
        for matrix, bias in hidden:
            x = torch.addmm(bias, x, matrix)
            x = x.relu() if self.relu else x.tanh()
        return torch.addmm(last[1], x, last[0])

    def stints(self, rows: int) -> Iterator[slice]:
        """A batch in slices with a pulse before each, so that even a vast one can be cancelled."""
        size = WORK_PER_PULSE // len(self.weights)
        for start in range(0, rows, size):
            self.pulse()
            yield slice(start, start + size)

    def state_dict(self) -> dict[str, Tensor]:
        return {"weights": self.weights}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.weights.copy_(state["weights"])

    @cached_property
    def view(self) -> Mlp:
        """The live weights, for the CPU's kernels."""
        return self._mlp(copy=False)

    def snapshot(self) -> Mlp:
        return self._mlp(copy=True)

    def _mlp(self, copy: bool) -> Mlp:
        tensors = self.weights, self.normalizer.shift, self.normalizer.scale
        weights, shift, scale = (tensor.to("cpu", copy=copy).numpy() for tensor in tensors)
        return Mlp(weights, np.array(self.sizes), self.relu, shift, scale, np.float32(self.normalizer.bound))
