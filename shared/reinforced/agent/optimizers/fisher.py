"""The policy's Fisher matrix, Kronecker-factored (K-FAC: Martens and Grosse, 2015).

Each layer's block is taken to be A ⊗ G: A = E[a a^T] over its inputs a, and G = E[g g^T] over the gradients g
of log pi at its outputs. Its inverse is then that of two small matrices.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.optimizers.probe import Probe
from reinforced.agent.policy import Policy

DAMPING = 1e-3  # absolute: one that is relative to the factors' size lets nothing be learned
MEMORY = 0.9  # the earlier batches' share in a factor
_WIDEST_FULL = 400  # a wider factor keeps only its diagonal, since the rest would cost more than playing
_OF_LOG_STD = 2.0  # a Gaussian's, exactly


class Fisher(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        pairs = policy.network.weights_and_biases
        self.blocks = [_Block(weight) for weight, _ in pairs]
        self.layers = nn.ModuleList(self.blocks)
        self.sizes = [weight.numel() + bias.numel() for weight, bias in pairs]

    def observe(self, probe: Probe) -> None:
        """The batch's actions were drawn from the policy, so they give the true Fisher matrix."""
        policy, steps = probe.policy, (probe.observations, probe.masks, probe.of(probe.batch.actions))
        factors = [factor for block in self.blocks for factor in (block.inputs, block.outputs)]
        if isinstance(policy.network, AcceleratedNetwork) and all(factor.full for factor in factors):
            moments = policy.network.moments(policy.head, steps, [len(factor.moment) for factor in factors])
        else:
            moments = [
                factor.moment_of(x) for factor, x in zip(factors, _signals(policy, *steps), strict=True)
            ]
        for factor, moment in zip(factors, moments, strict=True):
            factor.observe(moment)

    def solve(self, gradient: Tensor) -> Tensor:
        """F^-1 gradient, both laid out as the policy's parameters."""
        *layers, log_std = gradient.split([*self.sizes, len(gradient) - sum(self.sizes)])
        solved = [
            part for block, layer in zip(self.blocks, layers, strict=True) for part in block.solve(layer)
        ]
        return torch.cat([*solved, log_std / _OF_LOG_STD])


def _signals(policy: Policy, observations: Tensor, masks: Tensor, actions: Tensor) -> Iterator[Tensor]:
    """Each layer's a and g, [steps, width]."""
    passes = list[tuple[Tensor, Tensor]]()
    with ExitStack() as hooks:
        for linear in policy.network.linears:
            hooks.enter_context(linear.register_forward_hook(lambda _, a, z: passes.append((a[0], z))))
        pi = policy.head.forward(policy.network.plain(observations), masks)
    gradients = torch.autograd.grad(pi.log_prob(actions).sum(), [outputs for _, outputs in passes])
    for (inputs, _), gradient in zip(passes, gradients, strict=True):
        yield pad(inputs.detach(), (0, 1), value=1.0)  # the bias meets a constant 1
        yield gradient


class _Block(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.shape = outputs, inputs = weight.shape
        self.inputs, self.outputs = _Factor(inputs + 1, weight.device), _Factor(outputs, weight.device)

    def solve(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """G^-1 [weight's gradient, bias's gradient] A^-1"""
        outputs, inputs = self.shape
        matrix = torch.cat([gradient[:-outputs].view(outputs, inputs), gradient[-outputs:, None]], 1)
        # The damping is shared out between the factors by their sizes.
        balance = math.sqrt(self.inputs.size() / (self.outputs.size() + 1e-20))
        matrix = self.outputs.solve(matrix.double(), math.sqrt(DAMPING) / balance)
        matrix = self.inputs.solve(matrix.T, math.sqrt(DAMPING) * balance).T.float()
        return matrix[:, :-1].flatten(), matrix[:, -1]


class _Factor(nn.Module):
    """A running mean of x x^T, or of its diagonal."""

    moment: Tensor
    weight: Tensor

    def __init__(self, width: int, device: torch.device) -> None:
        super().__init__()
        self.full = width <= _WIDEST_FULL
        self.moment = nn.Buffer(torch.zeros((width, width) if self.full else width, device=device))
        self.weight = nn.Buffer(torch.zeros((), dtype=torch.float64))

    def moment_of(self, x: Tensor) -> Tensor:
        """x: [steps, width]"""
        return (x.T @ x if self.full else x.square().sum(0)).div_(len(x))

    def observe(self, moment: Tensor) -> None:
        weight = MEMORY * float(self.weight) + 1
        self.weight.fill_(weight)
        self.moment.lerp_(moment, 1 / weight)

    def size(self) -> float:
        return float((self.moment.diagonal() if self.full else self.moment).mean())

    def solve(self, matrix: Tensor, damping: float) -> Tensor:
        """(moment + damping)^-1 matrix"""
        if not self.full:
            return matrix / (self.moment[:, None] + damping)
        damped = self.moment.double()
        # The share of the diagonal outweighs the rounding errors that could leave it indefinite.
        damped.diagonal().mul_(1 + 1e-5).add_(damping)
        return torch.cholesky_solve(matrix, torch.linalg.cholesky_ex(damped).L)
