"""Compiled environments of several kinds, and with several mistakes."""

from itertools import count

import gymnasium
import numba
import numpy as np
from gymnasium import spaces

from reinforced.compiled import CompiledEnv

_numbers = count()
OFFSETS = np.array([0.5, -1.5])


def register(kind, **options):
    gymnasium.register(env_id := f"compiled/Env{next(_numbers)}-v0", kind, **options)
    return env_id


def clipped(value, bound=2.0):
    return min(max(value, -bound), bound)


class Sampler(CompiledEnv):
    """Uses each draw, kind of constant and kind of call, with the spaces that it is given."""

    State = np.dtype([("flag", "?"), ("grid", "f8", (5, 9)), ("day", "i4"), ("paid", "f8")])
    metrics = "paid", "never"
    LONGEST = 12

    def __init__(self, observation_space, action_space, rate=0.3, mode="hard"):
        self.observation_space, self.action_space = observation_space, action_space
        self.rate, self.mode, self.moves, self.unused = rate, mode, [(0, 1), (1, 2)], {"a": open}
        self.first = np.ravel(getattr(observation_space, "start", 0))

    def start(self, state, rng):
        state.grid = rng.uniform(-1, 1)

    def advance(self, state, action, rng):
        row, column = self.moves[rng.integers(2)]
        state.grid[row, column] += rng.normal(scale=2) + rng.exponential() + OFFSETS[row]
        state.grid += rng.poisson(self.rate) + rng.poisson(lam=40) - rng.binomial(90, 0.4)
        state.day += rng.integers(1, 2, endpoint=True)
        state.flag = rng.random() < 0.5
        pay = self.cost(np.sum(np.asarray(action) * 1.0), factor=3 if self.mode == "hard" else 1)
        state.paid += pay
        return pay + clipped(state.grid[-1, -1]) + self.half(state.day), state.day > self.LONGEST

    def cost(self, amount, factor=2):
        return amount * factor

    @staticmethod
    def half(number):
        return number / 2

    def observe(self, state, observation):
        observation.reshape(-1)[:] = self.first
        observation.reshape(-1)[-1] += state.flag

    def allow(self, state, mask):
        mask[-1] = state.flag

    def measure(self, state, metrics):
        metrics.paid = state.paid


@numba.njit
def unchecked(numbers, index):
    numbers[index] = 7


class Clumsy(CompiledEnv):
    """Goes wrong on its day, in the way that `fault` numbers."""

    State = np.dtype([("day", "i8"), ("shelves", "f8", 3)])
    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, fault=0, day=7):
        self.fault, self.day, self.table = fault, day, np.zeros(4)

    def start(self, state, rng):
        state.shelves[3 * (self.fault == 1)] = 1

    def advance(self, state, action, rng):
        state.day += 1
        fault = self.fault if state.day == self.day else 0
        state.shelves[3 * (fault == 2)] = self.table[-5 * (fault == 3)]
        unchecked(state.shelves, 3 * (fault == 4))
        state.shelves = self.table[: 3 - (fault == 5)]
        if fault == 6:
            raise ValueError("out of stock")
        return (np.nan if fault == 7 else 1.0) + rng.poisson(-1 if fault == 8 else 1), False

    def observe(self, state, observation):
        observation[0] = np.inf if self.fault == 9 and state.day == self.day else 0

    def allow(self, state, mask):
        mask[:] = not (self.fault == 10 and state.day == self.day)


def mean_of(numbers):
    return numbers.mean(axis=0)


class Unfit(CompiledEnv):
    State = np.dtype([("stock", "f8", 3)])
    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self):
        self.count, self.table, self.prices = 0, np.zeros(2), {"tea": 1.0}

    def start(self, state, rng):
        pass

    def observe(self, state, observation):
        pass


class Counts(Unfit):
    def advance(self, state, action, rng):
        self.count += 1
        return 0.0, False


class Writes(Unfit):
    def advance(self, state, action, rng):
        self.table[0] = 1
        return 0.0, False


class LooksUp(Unfit):
    def advance(self, state, action, rng):
        return self.prices["tea"], False


class Misspells(Unfit):
    def advance(self, state, action, rng):
        state.stok = 1
        return 0.0, False


class Averages(Unfit):
    def advance(self, state, action, rng):
        return mean_of(state.stock), False


class DrawsGlobally(Unfit):
    def advance(self, state, action, rng):
        return np.random.rand(), False
