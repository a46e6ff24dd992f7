"""Where the heavy work runs. `cpu` and `cuda` are modules with the same few functions."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, TypeVar

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.team import Team
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import Steps
from reinforced.compiled.engine import Engine

T = TypeVar("T")


class Playing(Protocol):
    """Plays the lanes of one runner."""

    def stride(self, actor: Actor, lanes: int) -> int:
        """How many steps take only a moment, since nothing can interrupt them."""

    def play(self, actor: Actor, greedy: bool, lanes: Lanes, steps: Steps, stride: int) -> None:
        """Advance each playing lane by at most `stride` steps."""


class Device(Protocol):
    TORCH: str
    Network: type[network.Network]

    @property
    def Player(self) -> Callable[[Engine, bool, int, Team], Playing]:
        """It is told whether actions are masked, and the time limit."""

    def place(self, value: T) -> T:
        """An array, or a named tuple of them, moved here."""

    def discount(self, *arguments: Any) -> None:
        """Run `kernels.discounting.discount` on every piece of a batch."""


def named(name: str) -> Device:
    device: Device = import_module(f"{__name__}.{name}")
    return device
