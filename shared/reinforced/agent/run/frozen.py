"""A policy at one moment, as plain arrays."""

from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from reinforced.agent.kernels.jit import Array
from reinforced.environments.spaces import ActionLayout

Arrays = dict[str, Array]


@dataclass(frozen=True)
class FrozenPolicy:
    """What runners play, a run keeps as its best, and the export writes."""

    arrays: Arrays  # named as in `policy.safetensors`
    relu: bool  # or else tanh
    layout: ActionLayout

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's matrix [inputs, outputs] and bias [outputs]."""
        arrays, names = self.arrays, map(layer_names, count())
        present = takewhile(lambda pair: pair[0] in arrays, names)
        return [(arrays[weight].T, arrays[bias]) for weight, bias in present]

    @property
    def normalizer(self) -> tuple[Array, Array, np.float32]:
        """The first layer sees clip((observation - shift) * scale, -bound, bound)."""
        arrays = self.arrays
        return arrays["observation_shift"], arrays["observation_scale"], arrays["observation_bound"][0]

    @property
    def std(self) -> Array:
        """Empty for discrete actions."""
        return self.arrays.get("std", np.zeros(0, np.float32))


def layer_names(index: int) -> tuple[str, str]:
    """As in an `nn.Sequential` of `nn.Linear` layers with an activation between each two."""
    return f"network.{2 * index}.weight", f"network.{2 * index}.bias"
