"""SplitMix64 streams. A stream is an array of one int64, so it fits in a checkpoint and on a GPU."""

import math
from enum import IntEnum

import numpy as np

from reinforced.agent.kernels.jit import Array, portable

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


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
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@portable
def episode_seed(key: int, episode: int) -> np.int64:
    """A non-negative seed that depends on nothing but the key and the episode's number."""
    return np.int64(_mix(np.uint64(key) + np.uint64(episode) * _GOLDEN) >> np.uint64(1))


@portable
def uniform(stream: Array, low: float = 0.0, high: float = 1.0) -> float:
    bits = np.uint64(stream[0]) + _GOLDEN
    stream[0] = np.int64(bits)
    return low + (high - low) * (np.int64(_mix(bits) >> np.uint64(11)) * 2.0**-53)


@portable
def normal(stream: Array) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(uniform(stream, -math.pi, math.pi))
