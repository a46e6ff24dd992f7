"""Between ordinary matrices and the kernels' one padded array."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.mlp import Mlp, aligned_zeros, layer_size, pitch

Layers = Sequence[tuple[Array, Array]]  # each a matrix [inputs, outputs] and a bias [outputs]


def pack(layers: Layers, relu: bool, shift: Array, scale: Array, bound: float | np.float32) -> Mlp:
    sizes = len(shift), *(len(bias) for _, bias in layers)
    weights = aligned_zeros(_starts(sizes)[-1])
    copy(layers, views(weights, sizes))
    return Mlp(weights, np.array(sizes), relu, shift, scale, np.float32(bound))


def views(packed: Array, sizes: Sequence[int]) -> Layers:
    """The layers within a packed array of weights, or of their gradient."""
    starts, layers = _starts(tuple(sizes)), []
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        memory, is_last = packed[starts[layer] : starts[layer + 1]], layer == len(sizes) - 2
        matrix = memory.reshape(-1, pitch(inputs + 1)).T if is_last else memory.reshape(-1, pitch(outputs))
        layers.append((matrix[:inputs, :outputs], matrix[inputs, :outputs]))
    return layers


def copy(source: Layers, target: Layers) -> None:
    for (matrix, bias), (to_matrix, to_bias) in zip(source, target, strict=True):
        to_matrix[...], to_bias[...] = matrix, bias


def as_rows(observations: Array) -> Array:
    """[steps, ...] of any type -> [steps, n] of float32"""
    rows = observations.reshape(len(observations), math.prod(observations.shape[1:]))
    return np.ascontiguousarray(rows, np.float32)


@lru_cache(maxsize=16)
def _starts(sizes: tuple[int, ...]) -> list[int]:
    return [0, *accumulate(layer_size(sizes, layer) for layer in range(len(sizes) - 1))]
