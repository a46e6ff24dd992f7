"""How a gradient becomes a step. An optimiser's state is its buffers, so it fits in a checkpoint."""

import torch
from torch import Tensor, nn
from torch.autograd import grad
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from reinforced.agent.optimizers.probe import Probe


class Optimizer(nn.Module):
    PROBED_STEPS = 256  # how many of a batch's steps entropy and KL divergence are measured on

    def __init__(self, trained: nn.Module) -> None:
        """Makes the module's parameters views of one vector, so that a step is a few operations."""
        super().__init__()
        self.trained = list(trained.parameters())
        self.weights = parameters_to_vector(self.trained).detach()
        vector_to_parameters(self.weights, self.trained)

    def gradient(self, loss: Tensor) -> Tensor:
        """Laid out as `weights` is."""
        return torch.cat([each.reshape(-1) for each in grad(loss, self.trained)])

    def step(self, gradient: Tensor, decay: float, probe: Probe | None = None) -> None:
        """Move down the gradient. `decay` scales the step."""
        raise NotImplementedError
