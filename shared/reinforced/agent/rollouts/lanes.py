"""The state of each environment that a runner plays.

A lane is one environment and the episodes that it plays one after another. Lanes share nothing, so the
result does not depend on how they are spread over threads or processes.
"""

from typing import NamedTuple

import numpy as np

from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.rng import episode_seed
from reinforced.environments.spaces import Spaces


class Lanes(NamedTuple):
    """Each array has a row per lane."""

    key: Array
    episode: Array  # episodes begun
    stream: Array  # two: the policy's, and a compiled environment's
    age: Array  # steps of this episode
    total: Array  # its reward so far
    state: Array  # a compiled environment's, in words of 8 bytes
    observation: Array
    mask: Array  # no columns unless actions are masked
    command: Array  # the latest action, as the environment gets it

    @classmethod
    def create(cls, keys: Array, spaces: Spaces, masked: bool) -> "Lanes":
        count, layout = len(keys), spaces.layout()
        return cls(
            key=keys.copy(),
            episode=np.zeros(count, np.int64),
            stream=np.zeros((count, 2), np.int64),
            age=np.zeros(count, np.int64),
            total=np.zeros(count),
            state=np.zeros((count, 0)),
            observation=spaces.blank_observations(count),
            mask=np.ones((count, layout.choices.sum() * masked), np.bool_),
            command=np.zeros((count, layout.action_size)),
        )


@portable
def begin_episode(lanes: Lanes, lane: int) -> None:
    lanes.episode[lane] += 1
    lanes.stream[lane, 0] = episode_seed(lanes.key[lane], lanes.episode[lane])
    lanes.age[lane] = 0
    lanes.total[lane] = 0.0
