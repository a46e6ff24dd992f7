"""A frozen policy in the form that the rollout kernels read."""

from typing import NamedTuple

import numpy as np

from reinforced.agent.kernels import mlp as kernels
from reinforced.agent.kernels import passes
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.packing import as_rows, pack
from reinforced.agent.kernels.team import alone
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.environments.spaces import ActionLayout, Spaces


class Actor(NamedTuple):
    mlp: kernels.Mlp
    layout: ActionLayout
    std: Array
    uniform: bool = False  # the noise on continuous actions lies within std, and is not Gaussian

    @classmethod
    def of(cls, policy: FrozenPolicy) -> "Actor":
        return cls(pack(policy.layers, policy.relu, *policy.normalizer), policy.layout, policy.std)

    @classmethod
    def random(cls, spaces: Spaces) -> "Actor":
        """Takes every allowed action equally often."""
        layout, zeros = spaces.layout(), np.zeros(spaces.observation_size, np.float32)
        matrix = np.zeros((len(zeros), layout.output_size), np.float32)
        mlp = pack([(matrix, matrix[0])], False, zeros, zeros, 0)
        return cls(mlp, layout, np.ones(len(layout.centre), np.float32), uniform=True)

    @property
    def work(self) -> int:
        """Multiply-adds for one observation."""
        return len(self.mlp.weights)

    def outputs(self, observations: Array) -> Array:
        """[lanes, ...] -> [lanes, outputs]"""
        outputs = np.empty((len(observations), self.mlp.sizes[-1]), np.float32)
        rows, scratch = as_rows(observations), kernels.scratch_for(self.mlp)
        passes.forward(alone(), self.mlp, rows, passes.NOTHING_KEPT, scratch, outputs)
        return outputs
