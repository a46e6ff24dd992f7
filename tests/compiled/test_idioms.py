"""Ordinary Python that means something else to numba, or to NumPy's records."""

import copy
from typing import NamedTuple

import numba
import numpy as np
import pytest
from gymnasium import spaces

from reinforced.agent.errors import EnvError
from reinforced.compiled import CompiledEnv
from reinforced.compiled.engine import Engine
from reinforced.compiled.program import Program
from reinforced.spec.validation import SpecError
from tests.agent.toys import trainer
from tests.compiled.kinds import register

PRICE = 1.0


class Costs(NamedTuple):
    move: float
    turns: int


class Grid(CompiledEnv):
    State = np.dtype([("size", "i8"), ("cells", "f8", (2, 2))])

    def __init__(self):
        self.observation_space, self.action_space = spaces.Box(-99, 99, (4,)), spaces.Discrete(2)
        self.goal, self.moves, self.costs = (1, 0), [(0, 1), (1, 1)], Costs(0.5, 3)
        self.scales = np.array([2.0, 3.0], ">f8")

    def start(self, state, rng):
        state.size = 5

    def advance(self, state, action, rng):
        state.cells[self.goal] += 1
        state.cells[self.moves[action]] += self.scales[action]
        state.size += 1
        return state.cells[1, 0] - self.costs.move, state.size == 5 + self.costs.turns

    def observe(self, state, observation):
        observation += state.cells.ravel()


def returns(kind):
    with trainer(register(kind), num_envs=2, steps_per_update=12) as run:
        return set(next(run.train()).episodes["return"])


def test_tuples_stay_tuples_and_a_field_may_have_any_name():
    assert returns(Grid) == {1 + 2 + 3 - 1.5}
    (env := Grid()).reset()
    twin = copy.deepcopy(env)
    twin.step(0)
    assert (env.state.size, twin.state.size) == (5, 6)


def plain_price():
    return PRICE


@numba.njit
def jitted_price():
    return PRICE


def test_helpers_follow_a_global_that_changed_since_they_were_compiled(monkeypatch):
    class Pays(Grid):
        def advance(self, state, action, rng):
            return plain_price() + 10 * jitted_price(), True

    assert returns(Pays) == {11}
    monkeypatch.setitem(globals(), "PRICE", 2.0)
    assert returns(Pays) == {22}


def test_the_cache_follows_a_vectorized_helper():
    def digest(helper):
        class Pays(Grid):
            def advance(self, state, action, rng):
                return helper(1.0), True

        return Program(Pays()).digest

    assert digest(numba.vectorize(lambda x: x + 1)) != digest(numba.vectorize(lambda x: x + 2))


class Flattens(Grid):
    def start(self, state, rng):
        state.cells.flat[9] = 1


class Replaces(Grid):
    def observe(self, state, observation):
        observation = state.cells.ravel()  # noqa: F841


class Peeks(Grid):
    @property
    def full(self):
        return self.state.size > 7

    def advance(self, state, action, rng):
        return 0.0, self.full


@pytest.mark.parametrize(
    ("kind", "way_out"),
    [(Flattens, r"use \.ravel"), (Replaces, r"write observation\[:\]"), (Peeks, "make it a method")],
)
def test_what_would_go_wrong_in_silence_is_refused(kind, way_out):
    with pytest.raises(EnvError, match=way_out):
        Engine(kind())


def test_an_observation_that_is_returned_is_refused():
    class Returns(Grid):
        def observe(self, state, observation):
            return state.cells.ravel()

    with pytest.raises(SpecError, match="observe should fill in"):
        trainer(register(Returns))
