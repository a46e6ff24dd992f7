"""A run's whole state as one safetensors file."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.mlp import Mlp
from reinforced.agent.rollouts.lanes import Policy
from reinforced.agent.spaces import Head

FORMAT_VERSION = 1

Arrays = dict[str, Array]


@dataclass(frozen=True)
class Checkpoint:
    parts: dict[str, Arrays]
    notes: dict[str, Any]

    def to_bytes(self) -> bytes:
        notes = json.dumps({"format_version": FORMAT_VERSION} | self.notes).encode()
        arrays = {f"{part}/{name}": array for part in self.parts for name, array in self.parts[part].items()}
        return safetensors.numpy.save(arrays | {"notes": np.frombuffer(notes, np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        arrays = safetensors.numpy.load(data)
        notes = json.loads(arrays.pop("notes").tobytes())
        if (version := notes["format_version"]) != FORMAT_VERSION:
            raise ValueError(
                f"this release reads checkpoints of format {FORMAT_VERSION}, not {version}; upgrade"
            )
        parts: dict[str, Arrays] = {}
        for key, array in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = array.copy()
        return cls(parts, notes)

    def policy(self, part: str) -> Policy | None:
        if (arrays := self.parts.get(part)) is None:
            return None
        weights, sizes, relu, shift, scale, bound = (arrays[f"mlp.{name}"] for name in Mlp._fields)
        mlp = Mlp(weights, sizes, bool(relu), shift, scale, np.float32(bound.item()))
        return Policy(mlp, Head(*(arrays[f"head.{name}"] for name in Head._fields)), arrays["std"])


def policy_arrays(policy: Policy) -> Arrays:
    mlp = {f"mlp.{name}": np.asarray(value) for name, value in policy.mlp._asdict().items()}
    return (
        mlp | {f"head.{name}": value for name, value in policy.head._asdict().items()} | {"std": policy.std}
    )


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Tensor]: ...

    def load_state_dict(self, state: dict[str, Tensor], /) -> object: ...


def save(part: Stateful) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in part.state_dict().items()}


def load(part: Stateful, arrays: Arrays) -> None:
    part.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
