"""The network's forward and backward passes through the CPU's kernels. Tests hold them to `Network.plain`."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels import mlp as kernels
from reinforced.agent.kernels import packing, per_step
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.mlp import Mlp, scratch_for
from reinforced.agent.policy.heads import GaussianHead, Head
from reinforced.agent.policy.network import Network, Recorded


class AcceleratedNetwork(Network):
    _mirror: "_Mirror | None" = None

    def forward(self, observations: Tensor, recorded: Recorded | None = None) -> Tensor:
        mirror, rows = self._packed(), packing.as_rows(observations.numpy())
        if recorded is not None and _same(mirror.mlp, recorded.actor.mlp):
            outputs = recorded.outputs.numpy()
        else:
            outputs = np.empty((len(rows), self.sizes[-1]), np.float32)
            for part in self.slices(len(rows)):
                kernels.forward(mirror.mlp, rows[part], scratch_for(mirror.mlp), outputs[part])
        if not torch.is_grad_enabled():
            return torch.from_numpy(outputs)
        attach: Callable[..., Tensor] = _Attach.apply
        return attach((self, mirror, rows, outputs), *chain(*self.weights_and_biases))

    def regress(self, observations: Tensor, targets: Tensor) -> Tensor:
        mirror, rows, wanted = self._packed(), packing.as_rows(observations.numpy()), targets.numpy()
        mlp, gradient = mirror.mlp, mirror.gradient
        gradient.fill(0)
        for part in self.slices(len(rows)):
            kernels.regress(mlp, rows[part], wanted[part], 1 / len(rows), scratch_for(mlp), gradient)
        return torch.from_numpy(np.concatenate(mirror.gradients, axis=None))

    def ascend(self, head: Head, observations: Tensor, actions: Tensor, rates: Tensor) -> None:
        """For each t in order: theta += rates[t] * grad log pi(actions[t] | observations[t])."""
        mirror, rows = self._packed(), packing.as_rows(observations.numpy())
        mlp, choices, taken, sizes = mirror.mlp, head.layout.choices, actions.numpy(), rates.numpy()
        log_std = head.log_std.detach().numpy() if isinstance(head, GaussianHead) else sizes[:0]
        for part in self.slices(len(rows)):
            per_step.ascend(mlp, log_std, choices, rows[part], taken[part], sizes[part], scratch_for(mlp))
        packing.copy(mirror.packed, mirror.original)

    def load_kernels(self, head: Head, observations: Tensor, actions: Tensor, numbers: Tensor) -> None:
        """Run each once, outside autograd. `numbers` has one for each step. The weights are spoilt."""
        mirror, rows = self._packed(), packing.as_rows(observations.numpy())
        _backward(self, mirror, rows, np.zeros((len(rows), self.sizes[-1]), np.float32))
        self.regress(observations, numbers)
        self.ascend(head, observations, actions, numbers)

    def _packed(self) -> "_Mirror":
        """Packed anew for each pass, so that whoever changes the weights need tell nobody."""
        places = [each.data_ptr() for each in chain(*self.weights_and_biases)]
        if self._mirror is None or self._mirror.places != places:
            self._mirror = _Mirror(self, places)
        packing.copy(self._mirror.original, self._mirror.packed)
        return self._mirror


class _Mirror:
    """Packed room for the weights and their gradient, with views of each layer there and in the module."""

    def __init__(self, network: Network, places: list[int]) -> None:
        self.places, normalizer = places, network.normalizer
        self.original = [(matrix.numpy(), bias.numpy()) for matrix, bias in network.layers]
        shift, scale = normalizer.shift.numpy(), normalizer.scale.numpy()
        self.mlp = packing.pack(self.original, network.relu, shift, scale, normalizer.bound)
        self.gradient = kernels.aligned_zeros(len(self.mlp.weights))
        self.packed = packing.views(self.mlp.weights, network.sizes)
        self.gradients = [each.T for each in chain(*packing.views(self.gradient, network.sizes))]


class _Attach(torch.autograd.Function):
    """Ties outputs to the parameters that they came from."""

    @staticmethod
    def forward(context: Any, work: tuple[Network, _Mirror, Array, Array], *parameters: Tensor) -> Tensor:
        *context.work, outputs = work
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        network, mirror, rows = context.work
        _backward(network, mirror, rows, output_gradient.contiguous().numpy())
        return None, *(torch.from_numpy(each.copy()) for each in mirror.gradients)


def _backward(network: Network, mirror: _Mirror, rows: Array, deltas: Array) -> None:
    mirror.gradient.fill(0)
    for part in network.slices(len(rows)):
        kernels.backward(mirror.mlp, rows[part], deltas[part], scratch_for(mirror.mlp), mirror.gradient)


def _same(ours: Mlp, theirs: Mlp) -> bool:
    pairs = (ours.weights, theirs.weights), (ours.shift, theirs.shift), (ours.scale, theirs.scale)
    return all(a.tobytes() == b.tobytes() for a, b in pairs)
