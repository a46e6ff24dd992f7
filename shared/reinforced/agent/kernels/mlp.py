"""A multilayer perceptron of any shape, forward and backward, compiled once.

All weights share one flat array. A hidden layer is a matrix [inputs + 1, outputs] whose last row, the bias,
meets a constant input of 1. The output layer is narrow, and so lies the other way round. Each is padded to
whole tiles with zeros, which stay so because their gradient is zero.
Each row's result is the same whichever rows are computed beside it.
"""

import math
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from reinforced.agent.kernels.jit import Array, inlined, kernel, portable
from reinforced.agent.kernels.tiles import (
    COLUMNS,
    PAIRS,
    ROWS,
    Tile,
    copy_past_cache,
    full,
    load,
    matrix_at,
    outer,
    repeated,
    store,
    store_first_row,
    store_sums,
    where_less,
)

PADDING = 16  # a multiple of COLUMNS on every processor
CHUNK = 64  # rows at a time, a multiple of ROWS: their activations stay in the cache

# What becomes of a product, given what is in `other` at the same place.
_TANH, _RELU, _THROUGH_TANH, _THROUGH_RELU, _PLUS_OTHER = range(5)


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


def scratch_for(mlp: Mlp) -> Scratch:
    """Working memory, kept from call to call: one for each thread and shape."""
    return _scratch(get_ident(), mlp.sizes.tobytes())


@lru_cache(maxsize=256)
def _scratch(thread: int, sizes: bytes) -> Scratch:
    widths = np.frombuffer(sizes, np.int64)
    shape = len(widths), CHUNK * max(pitch(int(width) + 1) for width in widths)
    return Scratch(aligned_zeros(*shape), aligned_zeros(*shape))


def aligned_zeros(*shape: int) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    size = math.prod(shape)
    memory = np.zeros(size + PADDING, np.float32)
    return memory[-memory.__array_interface__["data"][0] // 4 % PADDING :][:size].reshape(shape)


@portable
def pitch(width: int) -> int:
    """From one row to the next. At a multiple of 512 bytes, rows would compete for a few cache lines."""
    padded = (width + PADDING - 1) // PADDING * PADDING
    return padded + PADDING * (padded % 128 == 0)


@portable
def layer_size(sizes: Any, layer: int) -> int:
    rows, columns = sizes[layer] + 1, sizes[layer + 1]
    if layer == len(sizes) - 2:
        rows, columns = columns, rows
    return int((rows + ROWS - 1) // ROWS * ROWS * pitch(columns))


@portable
def transposed_size(sizes: Any) -> int:
    """Of the layers between the first and the last."""
    size = 0
    for layer in range(1, len(sizes) - 2):
        size += sizes[layer + 1] * pitch(sizes[layer])
    return size


@portable
def standardized(mlp: Mlp, feature: Any, value: np.float32) -> Any:
    return min(max((value - mlp.shift[feature]) * mlp.scale[feature], -mlp.bound), mlp.bound)


@inlined
def block(memory: Array, sizes: Array, layer: int, rows: int) -> Any:
    """A layer's activations or deltas, [rows, width + 1]."""
    return matrix_at(memory[layer], 0, rows, sizes[layer] + 1, pitch(sizes[layer] + 1))


@inlined
def _output_layer(packed: Array, mlp: Mlp) -> Any:
    """[outputs, inputs + 1], of the weights or of their gradient."""
    sizes, last = mlp.sizes, len(mlp.sizes) - 2
    start = len(mlp.weights) - layer_size(sizes, last)
    return matrix_at(packed, start, sizes[last + 1], sizes[last] + 1, pitch(sizes[last] + 1))


@portable
def _tanh(x: Tile) -> Tile:
    """A rational fit on [-8, 8], within 4e-7 of tanh everywhere. Unlike libm's, it vectorises."""
    x = where_less(8.0, x, 8.0, where_less(x, -8.0, -8.0, x))
    s = x * x
    above = 1.0 + s * (0.1344679466 + s * (3.574312535e-3 + s * (2.193911104e-5 + s * 1.529244198e-8)))
    below = 1.0 + s * (0.4678012397 + s * (2.617480082e-2 + s * (3.415717309e-4 + s * 8.547686778e-7)))
    return x * above / below


@portable
def _finish(z: Tile, how: int, other: Array, result: Array, top: int, left: int) -> None:
    if how == _TANH:
        z = _tanh(z)
    elif how == _RELU:
        z = where_less(z, 0.0, 0.0, z)
    else:
        y = load(other, top, left)
        z = (
            z + y
            if how == _PLUS_OTHER
            else z * (1.0 - y * y)
            if how == _THROUGH_TANH
            else where_less(0.0, y, z, 0.0)
        )
    store(result, top, left, z)


@portable
def _multiply(a: Array, b: Array, how: int, other: Array, result: Array) -> None:
    """a @ b, a tile at a time or, where there are registers for it, two that share their loads of `a`."""
    left, width = 0, b.shape[1]
    while PAIRS and width - left > COLUMNS:
        for top in range(0, len(a), ROWS):
            first = second = full(0.0)
            for k in range(len(b)):
                first, second = (
                    first + outer(a, b, top, k, left),
                    second + outer(a, b, top, k, left + COLUMNS),
                )
            _finish(first, how, other, result, top, left)
            _finish(second, how, other, result, top, left + COLUMNS)
        left += 2 * COLUMNS
    for last in range(left, width, COLUMNS):
        for top in range(0, len(a), ROWS):
            only = full(0.0)
            for k in range(len(b)):
                only = only + outer(a, b, top, k, last)
            _finish(only, how, other, result, top, last)


@portable
def _accumulate(a: Array, b: Array, total: Array) -> None:
    """total += a.T @ b. A last row on its own, such as a bias's, does not get a whole tile."""
    turned, last = a.T, a.shape[1] - 1
    alone = last % ROWS == 0
    _multiply(turned[: last + 1 - alone], b, _PLUS_OTHER, total, total)
    for left in range(0, b.shape[1] * alone, COLUMNS):
        # Four sums, since each addition must wait for the one before.
        first = second = third = fourth = full(0.0)
        whole = len(b) // 4 * 4
        for k in range(0, whole, 4):
            first, second = (
                first + outer(turned, b, last, k, left),
                second + outer(turned, b, last, k + 1, left),
            )
            third, fourth = (
                third + outer(turned, b, last, k + 2, left),
                fourth + outer(turned, b, last, k + 3, left),
            )
        for k in range(whole, len(b)):
            first = first + outer(turned, b, last, k, left)
        store_first_row(total, last, left, load(total, last, left) + (first + second) + (third + fourth))


@kernel
def forward_chunk(mlp: Mlp, inputs: Array, hidden: Array, activations: Array) -> None:
    """Fill `activations` for at most CHUNK inputs. `hidden` has no columns, or else what `keep` wrote."""
    sizes, rows, start, column = mlp.sizes, len(inputs), 0, 0
    x = block(activations, sizes, 0, rows)
    for feature in range(sizes[0]):
        for row in range(rows):
            x[np.uintp(row), np.uintp(feature)] = standardized(
                mlp, np.uintp(feature), inputs[np.uintp(row), np.uintp(feature)]
            )
    for layer in range(len(sizes) - 1):
        for row in range(rows):
            x[row, sizes[layer]] = 1
        width, y = sizes[layer + 1], block(activations, sizes, layer + 1, rows)
        if layer == len(sizes) - 2:
            _outputs(x, _output_layer(mlp.weights, mlp), y)
        elif hidden.shape[1]:
            for row in range(rows):
                for left in range(0, width, COLUMNS):
                    store_first_row(y, row, left, repeated(hidden, row, column + left))
        else:
            weights = matrix_at(mlp.weights, start, sizes[layer] + 1, width, pitch(width))
            _multiply(x, weights, _RELU if mlp.relu else _TANH, y, y)
        x, start, column = y, start + layer_size(sizes, layer), column + width


@portable
def _outputs(x: Array, weights: Array, y: Array) -> None:
    for top in range(0, len(x), ROWS):
        for output in range(len(weights)):
            products = full(0.0)
            for left in range(0, x.shape[1], COLUMNS):
                products = products + load(x, top, left) * repeated(weights, output, left)
            store_sums(y, top, output, products)


@portable
def keep(mlp: Mlp, activations: Array, row: int, hidden: Array) -> None:
    """Save a row's hidden layers side by side, for the backward pass. Each must be whole vectors wide."""
    column = 0
    for layer in range(1, len(mlp.sizes) - 1):
        width = mlp.sizes[layer]
        source, target = block(activations, mlp.sizes, layer, CHUNK)[row], hidden[column:]
        for left in range(0, width, COLUMNS):
            copy_past_cache(source, target, left)
        column += width


@kernel
def transpose(mlp: Mlp, transposed: Array) -> None:
    """Prepare `backward_chunk` for the current weights."""
    sizes, source, target = mlp.sizes, layer_size(mlp.sizes, 0), 0
    for layer in range(1, len(sizes) - 2):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        weights = matrix_at(mlp.weights, source, inputs, outputs, pitch(outputs))
        turned = matrix_at(transposed, target, outputs, inputs, pitch(inputs))
        for j in range(outputs):
            for i in range(inputs):
                turned[np.uintp(j), np.uintp(i)] = weights[np.uintp(i), np.uintp(j)]
        source, target = source + layer_size(sizes, layer), target + outputs * pitch(inputs)


@kernel
def backward_chunk(mlp: Mlp, transposed: Array, rows: int, scratch: Scratch, gradient: Array) -> None:
    """After `forward_chunk`: carry the last block of deltas back, adding to `gradient` on the way.

    `gradient` may be the weights themselves, since each layer is passed before it is added to.
    It may also be empty.
    """
    sizes, start, target = mlp.sizes, len(mlp.weights), len(transposed)
    for layer in range(len(sizes) - 2, -1, -1):
        inputs, outputs, is_last = sizes[layer], sizes[layer + 1], layer == len(sizes) - 2
        x = block(scratch.activations, sizes, layer, rows)
        delta = matrix_at(scratch.deltas[layer + 1], 0, rows, outputs, pitch(outputs + 1))
        start -= layer_size(sizes, layer)
        if layer:
            if is_last:
                turned = matrix_at(mlp.weights, start, outputs, inputs, pitch(inputs + 1))
            else:
                target -= outputs * pitch(inputs)
                turned = matrix_at(transposed, target, outputs, inputs, pitch(inputs))
            _multiply(
                delta,
                turned,
                _THROUGH_RELU if mlp.relu else _THROUGH_TANH,
                x,
                block(scratch.deltas, sizes, layer, rows),
            )
        if is_last and layer:
            _clear_beyond(block(scratch.deltas, sizes, layer, rows), inputs)
        if len(gradient) == 0:
            continue
        if is_last:
            _accumulate(delta, x, _output_layer(gradient, mlp))
        else:
            _accumulate(x, delta, matrix_at(gradient, start, inputs + 1, outputs, pitch(outputs)))


@portable
def square_size(width: int) -> int:
    return (width + ROWS - 1) // ROWS * ROWS * pitch(width)


@kernel
def add_squares(sizes: Array, rows: int, scratch: Scratch, totals: Array) -> None:
    """After `backward_chunk`, for each layer: x^T x of its inputs with the 1, and then of its deltas."""
    start = 0
    for index in range(2 * (len(sizes) - 1)):
        layer, of_inputs = (index + 1) // 2, index % 2 == 0
        width, memory = sizes[layer] + of_inputs, scratch.activations if of_inputs else scratch.deltas
        x = matrix_at(memory[layer], 0, rows, width, pitch(sizes[layer] + 1))
        _accumulate(x, x, matrix_at(totals, start, width, width, pitch(width)))
        start += square_size(width)


@portable
def _clear_beyond(deltas: Array, column: int) -> None:
    """A tile of the output layer takes in its bias, which belongs to no unit before it."""
    for row in range(len(deltas)):
        deltas[row, column] = 0
