"""Gives each episode of an instance a random stream of its own, wherever the environment draws from."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import mtrand

_GENERATORS = np.random.Generator, np.random.RandomState, random.Random


def reseed(env: Any, seed: int) -> None:
    """In place, since its parts may hold them too. The first ends up as a seeded `reset` leaves it."""
    held = [getattr(env, "_np_random", None), *vars(env).values()]
    distinct = {id(each): each for each in held if isinstance(each, _GENERATORS)}
    for index, generator in enumerate(distinct.values()):
        its_seed = (seed + index * 0x9E3779B9) % 2**32
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(its_seed).state
        else:
            generator.seed(its_seed)


class Globals:
    """An instance's own state of the generators behind `np.random.*` and `random.*`."""

    def __init__(self, python: bool) -> None:
        self.numpy = np.random.MT19937(0)
        self.python = random.Random(0).getstate() if python else None  # much the dearer to swap

    def seed(self, seed: int) -> None:
        np.random.RandomState(self.numpy).seed(seed)
        self.python = self.python and random.Random(seed).getstate()

    def call(self, function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        outer = mtrand.get_bit_generator()
        mtrand.set_bit_generator(self.numpy)
        if self.python:
            random.setstate(self.python)
        try:
            return function(*arguments, **named)
        finally:
            self.python = self.python and random.getstate()
            mtrand.set_bit_generator(outer)


class WatchedGlobals(Globals):
    def __init__(self) -> None:
        super().__init__(python=True)
        self.used = False, False  # NumPy's, and Python's

    def call(self, function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        numpy, python = self._numpy_state(), self.python
        outcome = super().call(function, *arguments, **named)
        self.used = self.used[0] or numpy != self._numpy_state(), self.used[1] or python != self.python
        return outcome

    def _numpy_state(self) -> tuple[bytes, int]:
        state = self.numpy.state["state"]
        return state["key"].tobytes(), state["pos"]
