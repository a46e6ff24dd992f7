"""The interquartile mean of a few scores, and its percentile bootstrap interval."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

_MAX_EXACT = 10
_RESAMPLES = 2000
_TAILS = np.array([0.025, 0.975])

# A row for each resample, with the places among the sorted scores of its middle half; and each row's weight.
Resamples = tuple[NDArray[np.uint16], NDArray[np.int64]]


def iqm(ascending: Sequence[float]) -> float:
    kept = ascending[_middle(len(ascending))]
    return math.fsum(kept) / len(kept)


def interval(ascending: Sequence[float]) -> tuple[float, float]:
    """95%. The same scores always give the same interval."""
    if ascending[0] == ascending[-1]:
        return ascending[0], ascending[0]
    size = len(ascending)
    places, weights = _every_resample(size) if size <= _MAX_EXACT else _random_resamples(size)
    sums = np.array(ascending)[places].sum(axis=1)
    order = sums.argsort()
    reached = weights[order].cumsum()
    low, high = sums[order[reached.searchsorted(_TAILS * reached[-1])]].tolist()
    return low / places.shape[1], high / places.shape[1]


def _middle(size: int) -> slice:
    return slice(size // 4, size - size // 4)


@cache
def _every_resample(size: int) -> Resamples:
    """Each stands for all the orders in which it can be drawn."""
    ways: Counter[tuple[int, ...]] = Counter()
    for drawn in itertools.combinations_with_replacement(range(size), size):
        repeats = math.prod(math.factorial(drawn.count(place)) for place in set(drawn))
        ways[drawn[_middle(size)]] += math.factorial(size) // repeats
    return np.array(list(ways), np.uint16), np.array(list(ways.values()))


@lru_cache(maxsize=4)
def _random_resamples(size: int) -> Resamples:
    drawn = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size), dtype=np.uint16)
    drawn.sort()
    return drawn[:, _middle(size)].copy(), np.ones(_RESAMPLES, np.int64)
