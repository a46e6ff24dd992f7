"""Random numbers from a SplitMix64 stream: the same ones in plain Python, compiled, and on a GPU.

A stream is an array of one int64, so it fits in a checkpoint.
"""

import math
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_SMALL_MEAN = 16  # of a count that is sooner found from 0 than from its mode
_LARGEST_MEAN = 1e10


def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


def uniform(stream: Array, low: float = 0.0, high: float = 1.0) -> float:
    bits = np.uint64(stream[0]) + GOLDEN
    stream[0] = np.int64(bits)
    return low + (high - low) * (np.int64(mix(bits) >> np.uint64(11)) * 2.0**-53)


def normal(stream: Array) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(uniform(stream, -math.pi, math.pi))


def branch(stream: Array) -> None:
    """Move to an unrelated stream, which leaves the rest of this one to the policy."""
    stream[0] = np.int64(mix(~np.uint64(stream[0])))


class Rng(NamedTuple):
    """The draws of NumPy's Generator, one number at a time."""

    stream: Array

    def random(self) -> float:
        return uniform(self.stream)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return uniform(self.stream, float(low), float(high))

    def integers(self, low: int, high: int | None = None, endpoint: bool = False) -> int:
        if high is None:
            return _below(self.stream, int(low) + endpoint)
        return int(low) + _below(self.stream, int(high) - int(low) + endpoint)

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        if scale < 0:
            raise ValueError("normal needs a scale of 0 or more")
        return float(loc) + float(scale) * normal(self.stream)

    def exponential(self, scale: float = 1.0) -> float:
        if scale < 0:
            raise ValueError("exponential needs a scale of 0 or more")
        return -float(scale) * math.log(1.0 - uniform(self.stream))

    def poisson(self, lam: float = 1.0) -> int:
        mean = float(lam)
        if not 0 <= mean <= _LARGEST_MEAN:
            raise ValueError("poisson needs a mean between 0 and 1e10")
        if mean < _SMALL_MEAN:
            return _count(self.stream, 0, -mean, mean, 0.0)
        mode = int(mean)
        return _count(self.stream, mode, mode * math.log(mean) - mean - math.lgamma(mode + 1.0), mean, 0.0)

    def binomial(self, n: int, p: float) -> int:
        if not (0 <= n <= _LARGEST_MEAN and 0 <= p <= 1):
            raise ValueError("binomial needs n between 0 and 1e10, and p between 0 and 1")
        trials, rarer = int(n), min(float(p), 1.0 - float(p))
        mode, odds = 0, rarer / (1.0 - rarer)
        log_chance = trials * math.log1p(-rarer)
        if trials * rarer >= _SMALL_MEAN:
            mode = int(trials * rarer)
            ways = math.lgamma(trials + 1.0) - math.lgamma(mode + 1.0) - math.lgamma(trials - mode + 1.0)
            log_chance += ways + mode * math.log(odds)
        count = _count(self.stream, mode, log_chance, trials * odds, odds)
        return count if p <= 0.5 else trials - count


def _below(stream: Array, bound: int) -> int:
    if bound <= 0:
        raise ValueError("integers needs low to be below high")
    return int(uniform(stream) * bound)


def _count(stream: Array, first: int, log_chance: float, a: float, b: float) -> int:
    """By inversion, outwards from `first`, where P(k + 1) / P(k) = (a - b k) / (k + 1)."""
    up = down = first
    above = below = math.exp(log_chance)
    left = uniform(stream) - above
    while left >= 0 and (above > 1e-20 or (down > 0 and below > 1e-20)):
        above *= max(a - b * up, 0.0) / (up + 1)
        up += 1
        left -= above
        if left < 0:
            return up
        if down > 0:
            below *= down / (a - b * (down - 1))
            down -= 1
            left -= below
            if left < 0:
                return down
    return first
