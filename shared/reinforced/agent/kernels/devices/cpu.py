"""The CPU: compiled kernels, which tests hold to torch's results."""

from typing import Any, TypeVar

from torch import Tensor

from reinforced.agent.kernels import discounting
from reinforced.agent.kernels import mlp as kernels
from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.kernels.mlp import block, forward_chunk
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.stepping import advance, restart
from reinforced.agent.rollouts.steps import Steps, is_playing
from reinforced.environments.dynamics import Dynamics

T = TypeVar("T")

TORCH = "cpu"
SPEED = 1
Network: type[network.Network] = AcceleratedNetwork

_GROUP = 16  # lanes played side by side: few enough for all that they write to stay in the cache


def place(value: T) -> T:
    return value


@kernel
def start(dynamics: Dynamics, lanes: Lanes) -> None:
    for lane in range(len(lanes.key)):
        restart(dynamics, lanes, lane)


def play(
    dynamics: Dynamics, cap: int, actor: Actor, greedy: bool, lanes: Lanes, steps: Steps, stride: int
) -> None:
    _play(dynamics, cap, actor, greedy, lanes, steps, stride, kernels.scratch_for(actor.mlp).activations)


@kernel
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
    sizes = actor.mlp.sizes
    for top in range(0, len(lanes.key), _GROUP):
        group = lanes.observation[top : top + _GROUP]
        outputs = block(scratch, sizes, len(sizes) - 1, len(group))
        for _ in range(stride):
            forward_chunk(actor.mlp, group, scratch, True)
            idle = True
            for lane in range(top, top + len(group)):
                if is_playing(steps, lane):
                    advance(dynamics, cap, actor, outputs[lane - top], greedy, lanes, steps, lane)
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
