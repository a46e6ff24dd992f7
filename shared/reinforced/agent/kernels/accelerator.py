"""The network's passes through the CPU's kernels. Tests hold each to the plain torch that it replaces."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels import descent, packing, passes
from reinforced.agent.kernels.descent import Descent
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.mlp import (
    PADDING,
    Mlp,
    aligned_zeros,
    pitch,
    scratch_for,
    square_size,
    transpose,
    transposed_size,
)
from reinforced.agent.kernels.surrogate import Samples, Surrogate
from reinforced.agent.optimizers.first_order import FirstOrder
from reinforced.agent.policy.heads import GaussianHead, Head
from reinforced.agent.policy.network import Network, Recorded

_PART_ROWS = 512  # at least
_MOST_PARTS = 64
_MOST_PARTIAL_NUMBERS = 2**26
_KEPT_FROM_WORK = (
    100  # multiply-adds for each hidden unit, from which reading it costs less than computing it
)
_MOST_KEPT_NUMBERS = 2**26
_NONE = np.zeros(0, np.float32)


class AcceleratedNetwork(Network):
    _mirror: "_Mirror | None" = None

    def forward(self, observations: Tensor) -> Tensor:
        """Under autograd this is plain torch. Training takes its gradients from the methods below."""
        if torch.is_grad_enabled():
            return super().forward(observations)
        mlp, rows = self._packed().mlp, packing.as_rows(observations.numpy())
        outputs = np.empty((len(rows), self.sizes[-1]), np.float32)
        for part in self.slices(len(rows)):
            self._forward(mlp, rows[part], outputs[part])
        return torch.from_numpy(outputs)

    def _forward(self, mlp: Mlp, rows: Array, outputs: Array) -> None:
        self.team.run(
            self._parts(len(rows)),
            lambda ticket: passes.forward(ticket, mlp, rows, passes.NOTHING_KEPT, scratch_for(mlp), outputs),
        )

    def worth_keeping(self, steps: int) -> int:
        units = sum(self.sizes[1:-1])
        pays = self.size >= _KEPT_FROM_WORK * units and steps * units <= _MOST_KEPT_NUMBERS
        return units if pays and all(width % PADDING == 0 for width in self.sizes[1:-1]) else 0

    def surrogate(
        self, head: Head, steps: tuple[Tensor, ...], recorded: Recorded, scale: float, bonus: float
    ) -> tuple[Tensor, Tensor]:
        """The loss of observations, masks, actions and psi, and its gradient as the optimiser lays it out."""
        mirror, samples = self._packed(head), _samples(*steps)
        if recorded.hidden.shape[1] and _same(mirror.mlp, recorded.actor.mlp):
            samples = samples._replace(hidden=recorded.hidden.numpy())
        gradient, loss = self._gradient(mirror, mirror.surrogate(head, scale, bonus), samples)
        return torch.from_numpy(np.array(loss)), torch.from_numpy(gradient.take(mirror.order))

    def step_by_step(
        self,
        head: Head,
        steps: tuple[Tensor, ...],
        optimizer: FirstOrder,
        decay: float,
        bonus: float,
        limit: float | None,
    ) -> None:
        mirror, samples, rate = self._packed(head), _samples(*steps), optimizer.learning_rate * decay
        shared = mirror.mlp, mirror.transposed, mirror.surrogate(head, 1, bonus)
        with mirror.descending(optimizer) as state:
            # A lone row fills an eighth of a tile, and the optimiser passes over the weights too.
            for part in self.slices(len(samples.psi), cost=32):
                some, scratch = Samples(*(each[part] for each in samples)), scratch_for(mirror.mlp)
                descent.step_by_step(
                    *shared,
                    some,
                    scratch,
                    state,
                    mirror.vector,
                    mirror.totals(1, len(mirror.mlp.weights))[0],
                    rate,
                    limit or math.inf,
                )

    def fit(
        self, minibatches: list[tuple[Tensor, Tensor]], steps: int, optimizer: FirstOrder, decay: float
    ) -> None:
        # A squared error is twice the surprise at a Gaussian of deviation 1.
        mirror, choices, log_std = self._packed(), np.zeros(0, np.int64), np.zeros(1, np.float32)
        ones, no_masks = np.ones(len(minibatches[0][1]), np.float32), np.zeros((0, 0), np.bool_)
        objectives = []
        for observations, targets in minibatches:
            rows, wanted = packing.as_rows(observations.numpy()), targets.numpy().reshape(-1, 1)
            surrogate = Surrogate(choices, log_std, np.float32(2 / len(rows)), np.float32(0))
            objectives.append((surrogate, Samples(rows, passes.NOTHING_KEPT, no_masks, wanted, ones)))
        with mirror.descending(optimizer) as state:
            for step in range(steps):
                gradient, _ = self._gradient(mirror, *objectives[step % len(objectives)])
                descent.descend(state, mirror.vector, gradient, optimizer.learning_rate * decay)

    def moments(self, head: Head, steps: tuple[Tensor, Tensor, Tensor], widths: list[int]) -> list[Tensor]:
        """For each layer: the mean x x^T of its inputs with the 1, and of grad log pi at its outputs."""
        mirror, count = self._packed(head), len(steps[0])
        samples, sizes = _samples(*steps, torch.ones(count)), [square_size(width) for width in widths]
        total, _ = self._gradient(mirror, mirror.surrogate(head, 1, 0), samples, squares=sum(sizes))
        parts = zip(np.split(total, np.cumsum(sizes)), widths, strict=False)
        return [
            torch.from_numpy(part.reshape(-1, pitch(width))[:width, :width] / count) for part, width in parts
        ]

    def _gradient(
        self, mirror: "_Mirror", surrogate: Surrogate, samples: Samples, squares: int = 0
    ) -> tuple[Array, float]:
        """Packed, and good until the next call."""
        transpose(mirror.mlp, mirror.transposed)
        slices = self.slices(len(samples.inputs))
        if (first := next(slices)).stop >= len(samples.inputs):
            return self._of_slice(mirror, surrogate, samples, squares)
        total, loss = np.zeros(1, np.float32), 0.0
        for rows in chain([first], slices):
            gradient, part = self._of_slice(
                mirror, surrogate, Samples(*(each[rows] for each in samples)), squares
            )
            total, loss = total + gradient, loss + part
        return total, loss

    def _of_slice(
        self, mirror: "_Mirror", surrogate: Surrogate, samples: Samples, squares: int
    ) -> tuple[Array, float]:
        mlp, parts = mirror.mlp, self._parts(len(samples.inputs))
        totals, losses = mirror.totals(parts, squares or len(mlp.weights)), np.zeros(parts)
        shared = mlp, mirror.transposed, surrogate, samples
        self.team.run(
            parts,
            lambda ticket: passes.gradient(ticket, *shared, scratch_for(mlp), totals, losses, bool(squares)),
        )
        if parts > 1:
            passes.add_up(totals)
        return totals[0], sum(losses.tolist())

    def _parts(self, rows: int) -> int:
        """An even number, which two threads share without a remainder."""
        return min(rows // _PART_ROWS, _MOST_PARTS, _MOST_PARTIAL_NUMBERS // self.size) // 2 * 2 or 1

    def _packed(self, head: Head | None = None) -> "_Mirror":
        """Packed anew for each pass, so that whoever changes the weights need tell nobody."""
        places = [each.data_ptr() for each in chain(*self.weights_and_biases)]
        if self._mirror is None or self._mirror.places != places:
            self._mirror = _Mirror(self, places)
        packing.copy(self._mirror.original, self._mirror.packed)
        self._mirror.adopt(head.log_std.detach().numpy() if isinstance(head, GaussianHead) else _NONE)
        return self._mirror


class _Mirror:
    """Packed room for the weights and their gradient. In `vector`, room for log_std follows the weights."""

    def __init__(self, network: Network, places: list[int]) -> None:
        self.places, normalizer, sizes = places, network.normalizer, network.sizes
        self.original = [(matrix.numpy(), bias.numpy()) for matrix, bias in network.layers]
        mlp = packing.pack(
            self.original, network.relu, normalizer.shift.numpy(), normalizer.scale.numpy(), normalizer.bound
        )
        size = len(mlp.weights)
        self.vector = aligned_zeros(size + pitch(sizes[-1]))
        self.mlp, self.transposed = (
            mlp._replace(weights=self.vector[:size]),
            aligned_zeros(transposed_size(sizes)),
        )
        self.packed, self._totals = packing.views(self.mlp.weights, sizes), dict[int, Array]()
        places_of = chain(
            *packing.views(np.arange(size, dtype=np.int32), sizes),
            [size + np.arange(sizes[-1], dtype=np.int32)],
        )
        self._order = np.concatenate([each.T for each in places_of], axis=None)
        self._count, self.log_std = network.size, _NONE

    def adopt(self, log_std: Array) -> None:
        self.log_std = self.vector[len(self.mlp.weights) :][: len(log_std)]
        self.log_std[:] = log_std

    @property
    def order(self) -> Array:
        """Where in `vector` each of the optimiser's weights is."""
        return self._order[: self._count + len(self.log_std)]

    def surrogate(self, head: Head, scale: float, bonus: float) -> Surrogate:
        return Surrogate(head.layout.choices, self.log_std, np.float32(scale), np.float32(bonus))

    def totals(self, parts: int, size: int) -> Array:
        """Each row has room for log_std too."""
        if len(self._totals.get(size, ())) < parts:
            self._totals[size] = aligned_zeros(parts, size + len(self.vector) - len(self.mlp.weights))
        return self._totals[size][:parts]

    @contextmanager
    def descending(self, optimizer: FirstOrder) -> Iterator[Descent]:
        """Its state, packed. That and the weights go back afterwards."""
        order, buffers = (
            self.order,
            {name: buffer.numpy() for name, buffer in optimizer._buffers.items() if buffer is not None},
        )
        square, mean = (
            np.zeros(len(self.vector) * (name in buffers), np.float32) for name in ("square", "mean")
        )
        moments = [
            (buffers[name], packed) for name, packed in (("square", square), ("mean", mean)) if len(packed)
        ]
        for theirs, packed in moments:
            packed[order] = theirs
        yield Descent(square, mean, buffers.get("steps", np.zeros((), np.int64)).reshape(1))
        for theirs, packed in (optimizer.weights.numpy(), self.vector), *moments:
            packed.take(order, out=theirs, mode="clip")


def _samples(observations: Tensor, *others: Tensor) -> Samples:
    masks, actions, psi = (np.ascontiguousarray(each.numpy()) for each in others)
    return Samples(packing.as_rows(observations.numpy()), passes.NOTHING_KEPT, masks, actions, psi)


def _same(ours: Mlp, theirs: Mlp) -> bool:
    pairs = (ours.weights, theirs.weights), (ours.shift, theirs.shift), (ours.scale, theirs.scale)
    return all(a.tobytes() == b.tobytes() for a, b in pairs)
