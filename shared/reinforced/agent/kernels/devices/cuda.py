"""An NVIDIA GPU: torch learns, and one kernel plays a whole rollout with a thread for each lane.

numba and torch both use the default stream, so their work stays in order without a wait.
"""

import math
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numba import config, cuda, float32, typeof
from torch import Tensor

from reinforced.agent.kernels import discounting
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.mlp import Mlp, layer_size, pitch, standardized
from reinforced.agent.kernels.team import Team
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.stepping import conclude, order_step
from reinforced.agent.rollouts.steps import Steps, is_playing
from reinforced.compiled.engine import Engine
from reinforced.compiled.words import specialized, words
from reinforced.compiled.world import FAILED, REST, World, serve

T = TypeVar("T")

TORCH = "cpu" if config.ENABLE_CUDASIM else "cuda"
Network = network.Network

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # the number of lanes is the user's choice

_THREADS = 32  # per block: few, so that a few thousand lanes still reach every multiprocessor
_SHARED_BYTES = 48 * 1024  # what a block may have on every card
# Cautious guesses, so that a launch ends within this time even on a small card.
_LAUNCH_SECONDS = 0.5
_SECONDS_PER_MULTIPLY_ADD = 1e-8  # in one thread
_LANES_AT_ONCE = 8192
_WORK_PER_ENV_STEP = 1000


def _nested(function: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_nested(function, part) for part in value)
    return function(value) if isinstance(value, np.ndarray | Tensor) else value


def place(value: T) -> T:
    placed: T = _nested(lambda array: torch.as_tensor(array).to(TORCH, non_blocking=True), value)
    return placed


def _view(tensor: Tensor) -> Any:
    return tensor.numpy() if config.ENABLE_CUDASIM else cuda.as_cuda_array(tensor, sync=False)


class _Rollout(NamedTuple):
    """All that the kernel needs. It gets one address, or numba would wrap each part for each launch."""

    world: World
    steps: Steps
    actor: Actor
    scratch: Array  # [block, number], for activations that do not fit in shared memory
    cap: int


class Player:
    def __init__(self, engine: Engine, masked: bool, cap: int, team: Team) -> None:
        self._engine, self._cap = engine, cap
        self._tensors: dict[int, Tensor] = {}  # by the address of the array that each stands for
        self._rollout: _Rollout | None = None

    def stride(self, actor: Actor, lanes: int) -> int:
        step = (actor.work + _WORK_PER_ENV_STEP) * _SECONDS_PER_MULTIPLY_ADD * -(-lanes // _LANES_AT_ONCE)
        return max(1, int(_LAUNCH_SECONDS / step))

    def play(self, actor: Actor, greedy: bool, lanes: Lanes, steps: Steps, stride: int) -> None:
        """Every actor of one player has the same shape."""
        rollout = self._rollout or self._prepare(actor, lanes, steps)
        for new, old in zip(_changing(actor), _changing(rollout.actor), strict=True):
            if new.size:
                self._tensors[old.ctypes.data].copy_(
                    torch.from_numpy(new).view(torch.uint8), non_blocking=True
                )
        self._launch(self._argument, greedy, stride)

    def _prepare(self, actor: Actor, lanes: Lanes, steps: Steps) -> _Rollout:
        blocks, numbers = -(-len(lanes.key) // _THREADS), 2 * pitch(int(actor.mlp.sizes.max()) + 1) * _THREADS
        fits = 4 * numbers <= _SHARED_BYTES
        scratch = torch.empty(blocks, 0 if fits else numbers, device=TORCH)
        lanes, steps, scratch = _nested(self._stand_in, (lanes, steps, scratch))
        own = actor._replace(mlp=_nested(np.copy, actor.mlp), std=actor.std.copy())
        self._rollout = rollout = _Rollout(self._engine.world(lanes), steps, own, scratch, self._cap)
        packed = place(torch.tensor([*words(rollout, self._address)]))
        if config.ENABLE_CUDASIM:  # which runs Python, on the arrays themselves
            records = {name: getattr(rollout.world, name).view(np.recarray) for name in ("states", "metrics")}
            kernel, self._argument = (
                cuda.jit(_play),
                lambda: rollout._replace(world=rollout.world._replace(**records)),
            )
        else:
            kernel, self._argument = kernel_for(typeof(rollout), self._engine.key), _view(packed)
        self._launch = kernel[blocks, _THREADS, 0, 4 * numbers * fits]
        return rollout

    def _stand_in(self, tensor: Tensor) -> Array:
        """An array of its shape and type. Its pages are never touched, so they cost nothing."""
        array = tensor.numpy() if tensor.is_cpu else torch.empty_like(tensor, device="cpu").numpy()
        self._tensors[array.ctypes.data] = tensor
        return array

    def _address(self, array: Array) -> int:
        """Arrays that share their memory do so on the card too."""
        if array.size and array.ctypes.data not in self._tensors:
            memory = array.reshape(-1).view(np.uint8)
            self._tensors[array.ctypes.data] = place(
                torch.from_numpy(memory if memory.flags.writeable else memory.copy())
            )
        return self._tensors[array.ctypes.data].data_ptr() if array.size else 0


def _changing(actor: Actor) -> tuple[Array, ...]:
    return actor.mlp.weights, actor.mlp.shift, actor.mlp.scale, actor.std


@cache
def kernel_for(kind: Any, key: str) -> Any:
    return cuda.jit(specialized(_play, kind, key), cache=True)


def _unpack(packed: Any) -> Any:
    """For the simulator. Each compiled copy of `_play` has its own."""
    return packed()


def _play(packed: Array, greedy: bool, stride: int) -> None:
    world, steps, actor, scratch, cap = _unpack(packed)
    lanes, exchange, lane = world.lanes, world.exchange, cuda.grid(1)
    shared = cuda.shared.array(0, float32)
    # A thread's numbers lie _THREADS apart, so that a warp reads neighbouring ones.
    memory = (scratch[cuda.blockIdx.x] if scratch.shape[1] else shared)[cuda.threadIdx.x :: _THREADS]
    x, y = memory[: len(memory) // 2], memory[len(memory) // 2 :]
    for _ in range(stride):
        if lane >= len(lanes.key) or not is_playing(steps, lane):
            return
        _forward(actor.mlp, lanes.observation[lane], x, y)
        order_step(actor, x if len(actor.mlp.sizes) % 2 else y, greedy, lanes, steps, exchange, lane)
        while exchange.orders[lane] != REST:
            if not serve(world, lane, cap):
                exchange.orders[lane] = FAILED
            conclude(cap, lanes, steps, exchange, lane)


@portable
def _forward(mlp: Mlp, observation: Array, x: Array, y: Array) -> None:
    """One lane's layers, in x and y by turns. All threads read the same weight.

    Indices are unsigned, which spares a test for a negative one at each load.
    """
    sizes, start = mlp.sizes, 0
    for i in range(sizes[0]):
        x[i] = standardized(mlp, i, observation[i])
    for layer in range(len(sizes) - 1):
        inputs, is_last = sizes[layer], layer == len(sizes) - 2
        down, across = (1, pitch(inputs + 1)) if is_last else (pitch(sizes[layer + 1]), 1)
        x[inputs] = 1
        for j in range(0, sizes[layer + 1], 4):  # four sums share each load, and hide each other's latency
            first = start + j * across
            w0, w1 = mlp.weights[first:], mlp.weights[first + across :]
            w2, w3 = mlp.weights[first + 2 * across :], mlp.weights[first + 3 * across :]
            a = b = c = d = np.float32(0)
            for i in range(np.uint32(inputs + 1)):
                at, value = np.uint32(i * np.uint32(down)), x[i]
                a, b, c, d = a + value * w0[at], b + value * w1[at], c + value * w2[at], d + value * w3[at]
            y[j], y[j + 1], y[j + 2], y[j + 3] = a, b, c, d
        if not is_last:
            for j in range(sizes[layer + 1]):
                y[j] = (np.float32(0) if y[j] < 0 else y[j]) if mlp.relu else math.tanh(y[j])
        x, y, start = y, x, start + layer_size(sizes, layer)


def discount(*arguments: Any) -> None:
    _discount[-(-len(arguments[0]) // _THREADS), _THREADS](*_nested(_view, arguments))


@cuda.jit(cache=True)
def _discount(
    stops: Array, tails: Array, rewards: Array, values: Array, gamma: float, lam: float, returns: Array
) -> None:
    piece = cuda.grid(1)
    if piece < len(stops):
        discounting.discount(piece, stops, tails, rewards, values, gamma, lam, returns)
