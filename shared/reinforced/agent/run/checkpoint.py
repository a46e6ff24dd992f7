"""A run's whole state as one safetensors file of named tensors."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from reinforced.agent.run import format_1
from reinforced.agent.run.frozen import Arrays

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Checkpoint:
    parts: dict[str, Arrays]
    notes: dict[str, Any]

    def to_bytes(self) -> bytes:
        notes = json.dumps(self.notes | {"format_version": FORMAT_VERSION}).encode()
        arrays = {f"{part}/{name}": array for part in self.parts for name, array in self.parts[part].items()}
        return safetensors.numpy.save(arrays | {"notes": np.frombuffer(notes, np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        arrays = safetensors.numpy.load(data)
        notes = json.loads(arrays.pop("notes").tobytes())
        if (version := notes["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"this checkpoint has format {version}; upgrade reinforced to open it")
        parts: dict[str, Arrays] = {}
        for key, array in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = array.copy()
        if version == 1:
            parts, notes = format_1.upgraded(parts, notes)
        return cls(parts | {"runner": _runner_of_format_2(parts["runner"])} if version <= 2 else parts, notes)


def _runner_of_format_2(old: Arrays) -> Arrays:
    """A lane had one random stream, and a state of four numbers even if its environment was not compiled."""
    state = old["state"][:, :0] if "commands" in old else old["state"]
    return old | {"stream": np.hstack([old["stream"], ~old["stream"]]), "state": state}


def save(module: nn.Module) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in module.state_dict().items()}


def load(module: nn.Module, arrays: Arrays, but: str = "") -> None:
    """`but` names a submodule to leave as it is."""
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if but:
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(f"{but}.")}
        tensors |= module.get_submodule(but).state_dict(prefix=f"{but}.")
    module.load_state_dict(tensors)
