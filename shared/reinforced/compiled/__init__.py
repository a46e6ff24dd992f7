"""`CompiledEnv`: an environment in three plain methods, which training compiles into its rollouts.

This module and `rng` need only Gymnasium and NumPy. The package's other modules do the compiling.
"""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from reinforced.compiled.rng import Array, Rng, branch

__all__ = ["CompiledEnv", "Rng"]

_SPACES = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary


class CompiledEnv(gymnasium.Env[Any, Any]):
    """Numbers and arrays that `__init__` sets are constants. All that changes is in `state`."""

    State: Any
    """A structured `np.dtype`. It is all zeros when `start` is called."""
    metrics: tuple[str, ...] = ()
    """The names of what `measure` sets."""

    def start(self, state: Any, rng: Rng) -> None:
        """Set the state at an episode's beginning."""
        raise NotImplementedError

    def advance(self, state: Any, action: Any, rng: Rng) -> tuple[float, bool]:
        """Take one step, and give the reward and whether the episode has terminated."""
        raise NotImplementedError

    def observe(self, state: Any, observation: Array) -> None:
        """Fill in the observation, which is all zeros. A Discrete one goes in `observation[0]`."""
        raise NotImplementedError

    def allow(self, state: Any, mask: Array) -> None:
        """Optional: clear the mask's entries for the options that may not be taken now."""

    def measure(self, state: Any, metrics: Any) -> None:
        """Optional: set each of `metrics`, as an attribute. An episode's last values are recorded."""

    # What follows makes it an ordinary environment.

    @cached_property
    def state(self) -> Any:
        """Of the plain form: for `render`, or for a debugger."""
        return _record(state_dtype(self))

    @cached_property
    def _rng(self) -> Rng:
        return Rng(np.zeros(1, np.int64))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._rng.stream[0] = self.np_random.integers(2**63) if seed is None else seed % 2**63
        self.state = _record(state_dtype(self))
        with np.errstate(over="ignore"):  # the generator's integers wrap on purpose
            self.start(self.state, self._rng)
            branch(self._rng.stream)
        return self._look()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        given: Array = np.array(action, action_dtype(self.action_space)).reshape(
            self.action_space.shape or ()
        )
        with np.errstate(over="ignore"):
            outcome = self.advance(self.state, given if given.ndim else given.item(), self._rng)
        if not (isinstance(outcome, tuple) and len(outcome) == 2):
            raise TypeError(f"advance should return (reward, terminated), not {outcome!r}")
        observation, info = self._look()
        return observation, outcome[0], bool(outcome[1]), False, info

    def _look(self) -> tuple[Any, dict[str, Any]]:
        space, info = self.observation_space, dict[str, Any]()
        self._fill(self.observe, observation := blank_observation(space))
        if self.metrics:
            measured = _record(metrics_dtype(self), np.nan)
            self._fill(self.measure, measured)
            info |= {name: measured[name] for name in self.metrics if not np.isnan(measured[name])}
        if has_mask(self):
            self._fill(self.allow, mask := np.ones(_option_count(self.action_space), np.bool_))
            info["action_mask"] = mask.view(np.int8)
        return observation.astype(space.dtype).reshape(space.shape or ())[()], info

    def _fill(self, method: Any, blank: Any) -> None:
        if (given := method(self.state, blank)) is not None and given is not blank:
            raise TypeError(f"{method.__name__} should fill in its last argument, and return nothing")


def resume(env: Any, words: Array, stream: int) -> None:
    """Put the plain form in the state that a compiled lane was in."""
    env.state = _Record(words.copy().view(state_dtype(env))[0])
    env._rng.stream[0] = stream


def has_mask(env: CompiledEnv) -> bool:
    return type(env).allow is not CompiledEnv.allow and not isinstance(env.action_space, spaces.Box)


def state_dtype(env: CompiledEnv) -> np.dtype[np.void]:
    """Aligned, and in whole words of 8 bytes."""
    declared: Any = np.dtype(getattr(env, "State", None))
    if not declared.names or any(declared[name].base.kind not in "biuf" for name in declared.names):
        raise TypeError(
            'State should list fields of numbers, as in np.dtype([("stock", "f8", 3), ("day", "i8")])'
        )
    formats = [declared[name] for name in declared.names]
    size = np.dtype({"names": declared.names, "formats": formats}, align=True).itemsize
    return np.dtype({"names": declared.names, "formats": formats, "itemsize": -(-size // 8) * 8}, align=True)


def metrics_dtype(env: CompiledEnv) -> np.dtype[np.void]:
    if isinstance(env.metrics, str):
        raise TypeError(f'metrics should be a tuple of names, as in ("{env.metrics}",)')
    return np.dtype([(name, "f8") for name in env.metrics or ["unused"]], align=True)


def action_dtype(space: gymnasium.Space[Any]) -> type:
    """The widest, since NumPy and numba widen narrower numbers by different rules."""
    return np.float64 if np.issubdtype(space.dtype, np.floating) else np.int64


def blank_observation(space: gymnasium.Space[Any]) -> Array:
    if not isinstance(space, _SPACES):
        raise TypeError(
            f"a CompiledEnv's observation is one array, so its space cannot be a {type(space).__name__}"
        )
    return np.zeros(space.shape or 1, np.float32 if space.dtype == np.float16 else space.dtype)


def _option_count(space: Any) -> int:
    return int(2 * np.prod(space.shape) if isinstance(space, spaces.MultiBinary) else spaces.flatdim(space))


def _record(dtype: np.dtype[np.void], fill: float = 0) -> Any:
    return _Record((np.full(1, fill, dtype) if fill else np.zeros(1, dtype))[0])


class _Record:
    """Fields as attributes. In NumPy's own record, one called `size` or `mean` would be hidden."""

    def __init__(self, fields: np.void) -> None:
        vars(self)["_fields"] = fields

    def __getattr__(self, name: str) -> Any:
        known = self._known(name)
        return self._fields[known]

    def __setattr__(self, name: str, value: Any) -> None:
        self._fields[self._known(name)] = value

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._fields[name] = value

    def __repr__(self) -> str:
        return repr({name: self[name] for name in self._fields.dtype.names})

    def _known(self, name: str) -> str:
        if "_fields" not in vars(self) or name not in self._fields.dtype.names:  # none while it is unpickled
            raise AttributeError(f"no field is called {name!r}")
        return name
