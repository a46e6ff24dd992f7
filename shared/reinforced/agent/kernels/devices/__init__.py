"""Where the heavy work runs. `cpu` and `cuda` are modules with the same few functions."""

from importlib import import_module
from typing import Any, Protocol, TypeVar

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import Steps
from reinforced.environments.dynamics import Dynamics

T = TypeVar("T")


class Device(Protocol):
    TORCH: str
    SPEED: int  # roughly, in CPU cores
    Network: type[network.Network]

    def place(self, value: T) -> T:
        """An array, or a named tuple of them, moved here."""

    def play(
        self,
        dynamics: Dynamics,
        cap: int,
        actor: Actor,
        greedy: bool,
        lanes: Lanes,
        steps: Steps,
        stride: int,
    ) -> None:
        """Advance each playing lane by at most `stride` steps."""

    def discount(self, *arguments: Any) -> None:
        """Run `kernels.discounting.discount` on every piece of a batch."""


def named(name: str) -> Device:
    device: Device = import_module(f"{__name__}.{name}")
    return device
