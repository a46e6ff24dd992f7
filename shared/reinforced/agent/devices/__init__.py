"""Where the heavy work runs. `cpu` and `cuda` are modules with the same few functions."""

from importlib import import_module
from typing import Any, Protocol, TypeVar

from torch import Tensor

from reinforced.agent.rollouts.dynamics import Dynamics
from reinforced.agent.rollouts.lanes import Lanes, Policy, Steps

T = TypeVar("T")


class Device(Protocol):
    TORCH: str
    SPEED: int  # roughly, in CPU cores

    def place(self, value: T) -> T:
        """An array, or a named tuple of them, moved here."""

    def play(
        self,
        dynamics: Dynamics,
        cap: int,
        policy: Policy,
        greedy: bool,
        lanes: Lanes,
        steps: Steps,
        stride: int,
    ) -> None:
        """Advance each playing lane by at most `stride` steps."""

    def discount(self, *arguments: Any) -> None:
        """Run `kernels.discounting.discount` on every piece of a batch."""

    def forward(self, network: Any, inputs: Tensor) -> Tensor:
        """The network's outputs, outside autograd."""

    def backward(self, network: Any, inputs: Tensor, output_gradient: Tensor) -> None:
        """Set `network.weights.grad` from the gradient with respect to the outputs."""


def named(name: str) -> Device:
    device: Device = import_module(f"{__name__}.{name}")
    return device
