"""Many small steps of a first-order optimiser, on packed weights. Tests hold them to torch's optimisers."""

import math
from typing import NamedTuple

import numpy as np

from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.kernels.mlp import Mlp, Scratch, backward_chunk, block, forward_chunk, transpose
from reinforced.agent.kernels.surrogate import Samples, Surrogate, differentiate

_EPSILON = np.float32(1e-8)


class Descent(NamedTuple):
    """An optimiser's state. Those that it does not have are empty: all three for SGD."""

    square: Array
    mean: Array
    steps: Array


@kernel
def descend(state: Descent, weights: Array, gradient: Array, rate: float) -> None:
    square, mean = state.square, state.mean
    if len(mean):
        state.steps[0] += 1
        of_mean, of_size = 1 - 0.9 ** float(state.steps[0]), math.sqrt(1 - 0.999 ** float(state.steps[0]))
        step, floor = np.float32(rate * of_size / of_mean), np.float32(_EPSILON * of_size)
        for i in range(np.uintp(len(weights))):
            mean[i] += np.float32(0.1) * (gradient[i] - mean[i])
            square[i] += np.float32(0.001) * (gradient[i] * gradient[i] - square[i])
            weights[i] -= step * mean[i] / (math.sqrt(square[i]) + floor)
    elif len(square):
        for i in range(np.uintp(len(weights))):
            square[i] += np.float32(0.01) * (gradient[i] * gradient[i] - square[i])
            weights[i] -= np.float32(rate) * gradient[i] / (math.sqrt(square[i]) + _EPSILON)
    else:
        for i in range(np.uintp(len(weights))):
            weights[i] -= np.float32(rate) * gradient[i]


@kernel
def step_by_step(
    mlp: Mlp,
    transposed: Array,
    surrogate: Surrogate,
    samples: Samples,
    scratch: Scratch,
    state: Descent,
    weights: Array,
    gradient: Array,
    rate: float,
    limit: float,
) -> None:
    """A step for each sample, in order. `weights` is the memory of the network's and of log_std."""
    last, size = len(mlp.sizes) - 1, len(mlp.weights)
    outputs, deltas = (
        block(scratch.activations, mlp.sizes, last, 1),
        block(scratch.deltas, mlp.sizes, last, 1),
    )
    # Plain SGD adds each gradient straight to the weights.
    direct = len(state.square) == 0 and limit == math.inf
    factor, target = np.float32(-rate if direct else 1), weights if direct else gradient
    scaled = Surrogate(
        surrogate.choices, surrogate.log_std, factor * surrogate.scale, factor * surrogate.bonus
    )
    for t in range(len(samples.psi)):
        if not direct:
            for i in range(np.uintp(len(gradient))):
                gradient[i] = 0
        forward_chunk(mlp, samples.inputs[t : t + 1], samples.hidden, scratch.activations)
        differentiate(scaled, samples, t, outputs, deltas, target[size:])
        transpose(mlp, transposed)
        backward_chunk(mlp, transposed, 1, scratch, target)
        if limit < math.inf:
            _clip(gradient, limit)
        if not direct:
            descend(state, weights, gradient, rate)


@kernel
def _clip(gradient: Array, limit: float) -> None:
    squares = 0.0
    for each in gradient:
        squares += each * each
    if squares > limit * limit:
        for i in range(np.uintp(len(gradient))):
            gradient[i] *= np.float32(limit / math.sqrt(squares))
