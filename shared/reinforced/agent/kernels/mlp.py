"""A multilayer perceptron of any shape, forward and backward, compiled once.

All weights share one flat array. A layer is a matrix [inputs + 1, outputs] whose last row, the bias, meets a
constant input of 1. It is padded to whole tiles with zeros, which stay so because their gradient is zero.
Each row's result is the same whichever rows are computed beside it.
"""

import math
from functools import lru_cache
from itertools import pairwise
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from reinforced.agent.kernels.jit import Array, inlined, kernel, portable
from reinforced.agent.kernels.tiles import (
    COLUMNS,
    ROWS,
    Tile,
    full,
    load,
    matrix_at,
    outer,
    store,
    where_less,
)

PADDING = 16  # a multiple of COLUMNS on every processor
CHUNK = 64  # rows at a time, a multiple of ROWS: their activations stay in the cache


class Mlp(NamedTuple):
    weights: Array
    sizes: Array  # inputs, hidden widths, outputs
    relu: bool  # or else tanh
    shift: Array  # the first layer sees clip((x - shift) * scale, -bound, bound)
    scale: Array
    bound: np.float32


class Scratch(NamedTuple):
    activations: Array  # [layers + 1, CHUNK * widest]
    deltas: Array  # the same shape: the gradient with respect to each layer's pre-activation
    transposed: Array  # the weights, for the backward pass


def scratch_for(mlp: Mlp) -> Scratch:
    """Working memory, kept from call to call: one for each thread and shape."""
    return _scratch(get_ident(), *mlp.sizes.tolist())


@lru_cache(maxsize=4)
def _scratch(thread: int, *sizes: int) -> Scratch:
    shape = len(sizes), CHUNK * padded(max(sizes) + 1)
    transposed = sum(padded(inputs) * outputs for inputs, outputs in pairwise(sizes[1:]))
    return Scratch(aligned_zeros(*shape), aligned_zeros(*shape), aligned_zeros(transposed))


def aligned_zeros(*shape: int) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    size = math.prod(shape)
    memory = np.zeros(size + PADDING, np.float32)
    return memory[-memory.__array_interface__["data"][0] // 4 % PADDING :][:size].reshape(shape)


@portable
def padded(width: int) -> int:
    return (width + PADDING - 1) // PADDING * PADDING


@portable
def layer_size(sizes: Any, layer: int) -> int:
    return int((sizes[layer] // ROWS + 1) * ROWS * padded(sizes[layer + 1]))


@portable
def standardized(mlp: Mlp, feature: int, value: np.float32) -> Any:
    return min(max((value - mlp.shift[feature]) * mlp.scale[feature], -mlp.bound), mlp.bound)


@inlined
def block(memory: Array, sizes: Array, layer: int, rows: int) -> Any:
    """A layer's activations or deltas, [rows, width + 1]."""
    return matrix_at(memory[layer], 0, rows, sizes[layer] + 1, padded(sizes[layer] + 1))


@portable
def _product(a: Array, b: Array, top: int, left: int) -> Tile:
    """One tile of a @ b."""
    total = full(0.0)
    for k in range(b.shape[0]):
        total = total + outer(a, b, top, k, left)
    return total


@portable
def _tanh(x: Tile) -> Tile:
    """A rational fit on [-8, 8], within 4e-7 of tanh everywhere. Unlike libm's, it vectorises."""
    x = where_less(8.0, x, 8.0, where_less(x, -8.0, -8.0, x))
    s = x * x
    above = 1.0 + s * (0.1344679466 + s * (3.574312535e-3 + s * (2.193911104e-5 + s * 1.529244198e-8)))
    below = 1.0 + s * (0.4678012397 + s * (2.617480082e-2 + s * (3.415717309e-4 + s * 8.547686778e-7)))
    return x * above / below


@kernel
def forward_chunk(mlp: Mlp, inputs: Array, activations: Array, with_outputs: bool) -> None:
    """Fill `activations` for at most CHUNK inputs. The last block holds the outputs, if they are wanted."""
    sizes, rows, start = mlp.sizes, len(inputs), 0
    x = block(activations, sizes, 0, rows)
    for row in range(rows):
        for feature in range(sizes[0]):
            x[row, feature] = standardized(mlp, feature, inputs[row, feature])
    for layer in range(len(sizes) - 1):
        for row in range(rows):
            x[row, sizes[layer]] = 1
        width, hidden = sizes[layer + 1], layer < len(sizes) - 2
        if not (hidden or with_outputs):
            return
        weights = matrix_at(mlp.weights, start, sizes[layer] + 1, width, padded(width))
        y = block(activations, sizes, layer + 1, rows)
        for left in range(0, width, COLUMNS):
            for top in range(0, rows, ROWS):
                z = _product(x, weights, top, left)
                if hidden:
                    z = where_less(z, 0.0, 0.0, z) if mlp.relu else _tanh(z)
                store(y, top, left, z)
        x, start = y, start + layer_size(sizes, layer)


@kernel
def transpose(mlp: Mlp, scratch: Scratch) -> None:
    """Prepare `backward_chunk` for the current weights. The first layer passes nothing back."""
    sizes, source, target = mlp.sizes, layer_size(mlp.sizes, 0), 0
    for layer in range(1, len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        weights = matrix_at(mlp.weights, source, inputs, outputs, padded(outputs))
        transposed = matrix_at(scratch.transposed, target, outputs, inputs, padded(inputs))
        for j in range(outputs):
            for i in range(inputs):
                transposed[j, i] = weights[i, j]
        source, target = source + layer_size(sizes, layer), target + outputs * padded(inputs)


@kernel
def backward_chunk(mlp: Mlp, rows: int, scratch: Scratch, gradient: Array) -> None:
    """After `forward_chunk`: carry the last block of deltas back, adding to `gradient` on the way."""
    sizes, start, target = mlp.sizes, len(mlp.weights), 0
    for layer in range(1, len(sizes) - 1):
        target += sizes[layer + 1] * padded(sizes[layer])
    for layer in range(len(sizes) - 2, -1, -1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        x = block(scratch.activations, sizes, layer, rows)
        delta = block(scratch.deltas, sizes, layer + 1, rows)
        start -= layer_size(sizes, layer)
        total = matrix_at(gradient, start, inputs + 1, outputs, padded(outputs))
        for left in range(0, outputs, COLUMNS):
            for top in range(0, inputs + 1, ROWS):
                store(total, top, left, load(total, top, left) + _product(x.T, delta, top, left))
        if layer == 0:
            break
        target -= outputs * padded(inputs)
        transposed = matrix_at(scratch.transposed, target, outputs, inputs, padded(inputs))
        earlier = block(scratch.deltas, sizes, layer, rows)
        for left in range(0, inputs, COLUMNS):
            for top in range(0, rows, ROWS):
                back, y = _product(delta, transposed, top, left), load(x, top, left)
                store(earlier, top, left, where_less(0.0, y, back, 0.0) if mlp.relu else back * (1.0 - y * y))


@kernel
def forward(mlp: Mlp, inputs: Array, scratch: Scratch, outputs: Array) -> None:
    """outputs = mlp(inputs)"""
    for top in range(0, len(inputs), CHUNK):
        chunk = inputs[top : top + CHUNK]
        forward_chunk(mlp, chunk, scratch.activations, True)
        last = block(scratch.activations, mlp.sizes, len(mlp.sizes) - 1, len(chunk))
        for row in range(len(chunk)):
            for column in range(outputs.shape[1]):
                outputs[top + row, column] = last[row, column]


@kernel
def backward(mlp: Mlp, inputs: Array, output_gradient: Array, scratch: Scratch, gradient: Array) -> None:
    """Add the weights' gradient to `gradient`. Activations are recomputed, so memory does not grow."""
    transpose(mlp, scratch)
    for top in range(0, len(inputs), CHUNK):
        chunk = inputs[top : top + CHUNK]
        forward_chunk(mlp, chunk, scratch.activations, False)
        last = block(scratch.deltas, mlp.sizes, len(mlp.sizes) - 1, len(chunk))
        for row in range(len(chunk)):
            for column in range(output_gradient.shape[1]):
                last[row, column] = output_gradient[top + row, column]
        backward_chunk(mlp, len(chunk), scratch, gradient)


@kernel
def regress(
    mlp: Mlp, inputs: Array, targets: Array, weight: float, scratch: Scratch, gradient: Array
) -> None:
    """Add the gradient of weight * sum((mlp(inputs)[:, 0] - targets)^2), with a single forward pass."""
    transpose(mlp, scratch)
    for top in range(0, len(inputs), CHUNK):
        chunk = inputs[top : top + CHUNK]
        forward_chunk(mlp, chunk, scratch.activations, True)
        outputs = block(scratch.activations, mlp.sizes, len(mlp.sizes) - 1, len(chunk))
        last = block(scratch.deltas, mlp.sizes, len(mlp.sizes) - 1, len(chunk))
        for row in range(len(chunk)):
            last[row, 0] = 2 * weight * (outputs[row, 0] - targets[top + row])
        backward_chunk(mlp, len(chunk), scratch, gradient)
