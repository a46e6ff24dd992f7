"""The keys and seeds of a run's random streams."""

from enum import IntEnum

import numpy as np

from reinforced.agent.kernels.jit import Array, portable
from reinforced.compiled import rng

mix, uniform, normal = portable(rng.mix), portable(rng.uniform), portable(rng.normal)


class Purpose(IntEnum):
    """Keeps apart the streams that come from one seed."""

    WEIGHTS = 0
    TRAINING = 1
    VALIDATION = 2
    EVALUATION = 3


def keys(seed: int, purpose: Purpose, count: int) -> Array:
    """Unrelated 64-bit keys, also for neighbouring seeds."""
    return np.random.SeedSequence(seed, spawn_key=[purpose]).generate_state(count, np.uint64).view(np.int64)


@portable
def episode_seed(key: int, episode: int) -> np.int64:
    """A non-negative seed that depends on nothing but the key and the episode's number."""
    return np.int64(mix(np.uint64(key) + np.uint64(episode) * rng.GOLDEN) >> np.uint64(1))
