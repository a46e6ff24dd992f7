"""The optimisers with a learning rate. Tests hold them to torch's, whose overhead dwarfs a small step."""

import math

import torch
from torch import Tensor, nn

from reinforced.agent.optimizers import Optimizer
from reinforced.agent.optimizers.probe import Probe

_EPSILON = 1e-8


class FirstOrder(Optimizer):
    def __init__(self, trained: nn.Module, learning_rate: float) -> None:
        super().__init__(trained)
        self.learning_rate = learning_rate


class Sgd(FirstOrder):
    def step(self, gradient: Tensor, decay: float, probe: Probe | None = None) -> None:
        self.weights.sub_(gradient, alpha=self.learning_rate * decay)


class RmsProp(FirstOrder):
    square: Tensor

    def __init__(self, trained: nn.Module, learning_rate: float) -> None:
        super().__init__(trained, learning_rate)
        self.square = nn.Buffer(torch.zeros_like(self.weights))

    def step(self, gradient: Tensor, decay: float, probe: Probe | None = None) -> None:
        size = self.square.lerp_(gradient * gradient, 0.01).sqrt().add_(_EPSILON)
        self.weights.addcdiv_(gradient, size, value=-self.learning_rate * decay)


class Adam(FirstOrder):
    mean: Tensor
    square: Tensor
    steps: Tensor

    def __init__(self, trained: nn.Module, learning_rate: float) -> None:
        super().__init__(trained, learning_rate)
        self.mean = nn.Buffer(torch.zeros_like(self.weights))
        self.square = nn.Buffer(torch.zeros_like(self.weights))
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64))

    def step(self, gradient: Tensor, decay: float, probe: Probe | None = None) -> None:
        steps = int(self.steps) + 1
        self.steps.fill_(steps)
        # Both averages start from zero, and these are the shares of them that are filled by now.
        of_mean, of_size = 1 - 0.9**steps, math.sqrt(1 - 0.999**steps)
        size = self.square.lerp_(gradient * gradient, 0.001).sqrt().add_(_EPSILON * of_size)
        rate = self.learning_rate * decay * of_size / of_mean
        self.weights.addcdiv_(self.mean.lerp_(gradient, 0.1), size, value=-rate)


BY_NAME: dict[str, type[FirstOrder]] = {"sgd": Sgd, "rmsprop": RmsProp, "adam": Adam}
