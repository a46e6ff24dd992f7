"""torch's optimisers, with a state that fits in a checkpoint."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Optimizer:
    def __init__(self, name: str, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.inner: torch.optim.Optimizer
        match name:
            case "adam":
                self.inner = torch.optim.Adam(parameters, fused=True)
            case "rmsprop":
                self.inner = torch.optim.RMSprop(parameters)
            case _:
                self.inner = torch.optim.SGD(parameters)

    def step(self, decay: float) -> None:
        self.inner.param_groups[0]["lr"] = self.learning_rate * decay
        self.inner.step()

    def state_dict(self) -> dict[str, Tensor]:
        state, kind = self.inner.state_dict()["state"], type(self.inner).__name__
        return {f"{kind}.{index}.{name}": value for index in state for name, value in state[index].items()}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        """Another kind of optimiser's state is of no use, so then this one starts afresh."""
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            kind, index, name = key.split(".")
            if kind == type(self.inner).__name__:
                state.setdefault(int(index), {})[name] = value.clone()
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state})
