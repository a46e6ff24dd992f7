"""An NVIDIA GPU: torch learns, and one kernel plays a whole rollout with a thread for each lane."""

import math
from typing import Any, TypeVar

import numpy as np
import torch
from numba import config, cuda
from torch import Tensor

from reinforced.agent.kernels import discounting
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.mlp import Mlp, layer_size, padded, standardized
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.stepping import advance
from reinforced.agent.rollouts.steps import Steps, is_playing
from reinforced.environments.dynamics import Dynamics

T = TypeVar("T")

TORCH = "cpu" if config.ENABLE_CUDASIM else "cuda"
SPEED = 16
Network = network.Network

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # the number of lanes is the user's choice

_THREADS = 32  # per block: few, so that a few thousand lanes still reach every multiprocessor


def _nested(function: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_nested(function, part) for part in value))
    return function(value) if isinstance(value, np.ndarray | Tensor) else value


def place(value: T) -> T:
    placed: T = _nested(lambda array: torch.as_tensor(array, device=TORCH), value)
    return placed


def _launch(kernel: Any, threads: int, *arguments: Any) -> None:
    # numba and torch both use the default stream, so their work stays in order without a wait.
    view = Tensor.numpy if config.ENABLE_CUDASIM else lambda tensor: cuda.as_cuda_array(tensor, sync=False)
    kernel[-(-threads // _THREADS), _THREADS](*(_nested(view, argument) for argument in arguments))


def play(
    dynamics: Dynamics, cap: int, actor: Actor, greedy: bool, lanes: Lanes, steps: Steps, stride: int
) -> None:
    scratch = torch.empty(2, padded(int(actor.mlp.sizes.max())), len(lanes.key), device=TORCH)
    _launch(_play, len(lanes.key), dynamics, cap, actor, greedy, lanes, steps, stride, scratch)


@cuda.jit
def _play(
    dynamics: Dynamics,
    cap: int,
    actor: Actor,
    greedy: bool,
    lanes: Lanes,
    steps: Steps,
    stride: int,
    scratch: Array,
) -> None:
    lane = cuda.grid(1)
    for _ in range(stride):
        if lane >= len(lanes.key) or not is_playing(steps, lane):
            return
        _forward(actor.mlp, lanes.observation[lane], scratch[0, :, lane], scratch[1, :, lane])
        outputs = scratch[(len(actor.mlp.sizes) - 1) % 2, :, lane]
        advance(dynamics, cap, actor, outputs, greedy, lanes, steps, lane)


@portable
def _forward(mlp: Mlp, observation: Array, x: Array, y: Array) -> None:
    """One lane's layers, in x and y by turns. Neighbouring threads read the same weight."""
    sizes, weights, start = mlp.sizes, mlp.weights, 0
    for i in range(sizes[0]):
        x[i] = standardized(mlp, i, observation[i])
    for layer in range(len(sizes) - 1):
        inputs, pitch = sizes[layer], padded(sizes[layer + 1])
        for j in range(0, sizes[layer + 1], 4):  # four sums share each load, and hide each other's latency
            at = start + inputs * pitch + j
            a, b, c, d = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
            for i in range(inputs):
                at, value = start + i * pitch + j, x[i]
                a, b = a + value * weights[at], b + value * weights[at + 1]
                c, d = c + value * weights[at + 2], d + value * weights[at + 3]
            y[j], y[j + 1], y[j + 2], y[j + 3] = a, b, c, d
        if layer < len(sizes) - 2:
            for j in range(sizes[layer + 1]):
                y[j] = (np.float32(0) if y[j] < 0 else y[j]) if mlp.relu else math.tanh(y[j])
        x, y, start = y, x, start + layer_size(sizes, layer)


def discount(*arguments: Any) -> None:
    _launch(_discount, len(arguments[0]), *arguments)


@cuda.jit
def _discount(
    stops: Array, tails: Array, rewards: Array, values: Array, gamma: float, lam: float, returns: Array
) -> None:
    piece = cuda.grid(1)
    if piece < len(stops):
        discounting.discount(piece, stops, tails, rewards, values, gamma, lam, returns)
