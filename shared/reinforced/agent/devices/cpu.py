"""The CPU: compiled kernels, which tests hold to torch's results."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from reinforced.agent.kernels import discounting
from reinforced.agent.kernels import mlp as kernels
from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.kernels.mlp import block, forward_chunk
from reinforced.agent.network import Network
from reinforced.agent.rollouts.dynamics import Dynamics
from reinforced.agent.rollouts.lanes import Lanes, Policy, Steps, is_playing
from reinforced.agent.rollouts.stepping import advance, restart

T = TypeVar("T")

TORCH = "cpu"
SPEED = 1

_GROUP = 16  # lanes played side by side: few enough for all that they write to stay in the cache


def place(value: T) -> T:
    return value


@kernel
def start(dynamics: Dynamics, lanes: Lanes) -> None:
    for lane in range(len(lanes.key)):
        restart(dynamics, lanes, lane)


def play(
    dynamics: Dynamics, cap: int, policy: Policy, greedy: bool, lanes: Lanes, steps: Steps, stride: int
) -> None:
    _play(dynamics, cap, policy, greedy, lanes, steps, stride, kernels.scratch_for(policy.mlp).activations)


@kernel
def _play(
    dynamics: Dynamics,
    cap: int,
    policy: Policy,
    greedy: bool,
    lanes: Lanes,
    steps: Steps,
    stride: int,
    scratch: Array,
) -> None:
    sizes = policy.mlp.sizes
    for top in range(0, len(lanes.key), _GROUP):
        group = lanes.observation[top : top + _GROUP]
        outputs = block(scratch, sizes, len(sizes) - 1, len(group))
        for _ in range(stride):
            forward_chunk(policy.mlp, group, scratch, True)
            idle = True
            for lane in range(top, top + len(group)):
                if is_playing(steps, lane):
                    advance(dynamics, cap, policy, outputs[lane - top], greedy, lanes, steps, lane)
                    idle = False
            if idle:
                break


def discount(*arguments: Any) -> None:
    views: list[Any] = [each.numpy() if isinstance(each, Tensor) else each for each in arguments]
    _discount(*views)


@kernel
def _discount(
    stops: Array, tails: Array, rewards: Array, values: Array, gamma: float, lam: float, returns: Array
) -> None:
    for piece in range(len(stops)):
        discounting.discount(piece, stops, tails, rewards, values, gamma, lam, returns)


def forward(network: Network, inputs: Tensor) -> Tensor:
    mlp, x = network.view, inputs.contiguous().numpy()
    outputs = np.empty((len(x), network.sizes[-1]), np.float32)
    for rows in network.stints(len(x)):
        kernels.forward(mlp, x[rows], kernels.scratch_for(mlp), outputs[rows])
    return torch.from_numpy(outputs)


def backward(network: Network, inputs: Tensor, output_gradient: Tensor) -> None:
    mlp, x, delta = network.view, inputs.contiguous().numpy(), output_gradient.contiguous().numpy()
    gradient = network.gradient.numpy()
    gradient.fill(0)
    for rows in network.stints(len(x)):
        kernels.backward(mlp, x[rows], delta[rows], kernels.scratch_for(mlp), gradient)
