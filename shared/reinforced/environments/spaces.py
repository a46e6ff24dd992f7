"""Gymnasium's spaces as the arrays that a network reads and writes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.jit import Array

# Environments write "unbounded" as a huge number too. Scaling actions to such a range would be useless.
_WIDEST_RANGE = 1e9


class ActionLayout(NamedTuple):
    """How a network's outputs become an action. The arrays of the kind that is not in use are empty."""

    choices: Array  # discrete: how many options each part of the action has. Two options share one logit
    centre: Array  # continuous: the environment gets clip(centre + radius * sample, low, high)
    radius: Array
    low: Array
    high: Array

    @property
    def action_size(self) -> int:
        return len(self.choices) + len(self.centre)

    @property
    def output_size(self) -> int:
        return int(self.choices.sum() - (self.choices == 2).sum()) + len(self.centre)

    def logit_columns(self) -> list[list[int]]:
        """For each part, the output that holds each option's logit. Column `output_size` stands for 0."""
        columns, start = [], 0
        for count in self.choices.tolist():
            columns.append([self.output_size, start] if count == 2 else list(range(start, start + count)))
            start = columns[-1][-1] + 1
        return columns


@dataclass(frozen=True)
class Spaces:
    """An environment's two spaces. Raises EnvError, naming the space, for one that is not supported."""

    observation: Space[Any]
    action: Space[Any]

    def __post_init__(self) -> None:
        self.observation_parts()
        if not isinstance(
            self.action, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
        ):
            raise EnvError(
                f"{type(self.action).__name__} actions are not supported; "
                "use Discrete, MultiDiscrete, MultiBinary or Box"
            )

    @property
    def observation_size(self) -> int:
        return int(spaces.flatdim(self.observation))

    def described(self) -> dict[str, Any]:
        return {"observation_space": _describe(self.observation), "action_space": _describe(self.action)}

    def observation_parts(self) -> list[dict[str, Any]]:
        """Where each part of an observation lies in the flat vector, and how it is encoded."""
        parts, offset = [], 0
        for path, space in _leaves(self.observation, []):
            size = int(spaces.flatdim(space))
            encoding = "one_hot" if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) else "row_major"
            parts.append({"path": path, "offset": offset, "size": size, "encoding": encoding})
            offset += size
        return parts

    def blank_observations(self, count: int) -> Array:
        """Room for that many. A Box keeps its shape and type, and any other space is flattened."""
        space = self.observation
        if isinstance(space, spaces.Box):
            return np.zeros((count, *space.shape), stored_dtype(space.dtype))
        return np.zeros((count, self.observation_size), np.float32)

    def reader(self) -> Callable[[Any], Array]:
        """From what the environment gives to a row of `blank_observations`."""
        space, size = self.observation, self.observation_size
        if isinstance(space, spaces.Box):
            shape = space.shape
            return lambda observation: np.asarray(observation, space.dtype).reshape(shape)
        return lambda observation: np.asarray(spaces.flatten(space, observation)).reshape(size)

    def layout(self) -> ActionLayout:
        space, empty = self.action, np.zeros(0)
        if not isinstance(space, spaces.Box):
            return ActionLayout(self._options()[0].ravel().astype(np.int64), empty, empty, empty, empty)
        low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
        bounded = (low > -_WIDEST_RANGE) & (high < _WIDEST_RANGE)
        lower, upper = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
        centre = np.clip((lower + upper) / 2, low, high)
        radius = np.where(upper > lower, (upper - lower) / 2, 1.0)
        return ActionLayout(
            np.zeros(0, np.int64), centre, radius, *_float32_within(low, high, self.is_integer)
        )

    @property
    def is_integer(self) -> bool:
        return not np.issubdtype(self.action.dtype, np.floating)

    @property
    def action_start(self) -> Array:
        """The number of each discrete part's first option."""
        return self._options()[1]

    def _options(self) -> tuple[Array, Array]:
        match self.action:
            case spaces.Discrete(n=counts, start=start) | spaces.MultiDiscrete(nvec=counts, start=start):
                return np.asarray(counts), np.asarray(start, np.int64)
        shape = self.action.shape or ()
        return np.full(shape, 2), np.zeros(shape, np.int64)

    def decoder(self) -> Callable[[Array], Any]:
        """From commands [count, action_size] to that many actions, ready for `env.step`."""
        shape, dtype, start = (-1, *(self.action.shape or ())), self.action.dtype, self.action_start
        if isinstance(self.action, spaces.Discrete):
            return lambda commands: (commands[:, 0].astype(np.int64) + start).tolist()
        is_integer = self.is_integer

        def decode(commands: Array) -> Any:
            actions = commands.reshape(shape)
            actions = (np.rint(actions) + start if is_integer else actions).astype(dtype)
            return actions if actions.ndim > 1 else list(map(np.asarray, actions))

        return decode


def stored_dtype(dtype: Any) -> np.dtype[Any]:
    """Bytes, as of images, stay bytes. Nothing wider is of more use to a network than float32."""
    return np.dtype(dtype if dtype.itemsize == 1 else np.float32)


def _describe(space: Space[Any]) -> dict[str, Any]:
    """A space as JSON. A missing bound is null."""
    description: dict[str, Any] = {"type": type(space).__name__}
    match space:
        case spaces.Tuple():
            return description | {"spaces": [_describe(part) for part in space.spaces]}
        case spaces.Dict():
            return description | {"spaces": {str(key): _describe(part) for key, part in space.spaces.items()}}
        case spaces.Discrete():
            description |= {"n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            description |= {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.Box():
            for name, bound in ("low", space.low), ("high", space.high):
                description[name] = np.where(
                    np.isfinite(bound), bound.astype(object), np.array(None)
                ).tolist()
    return description | {"shape": list(space.shape or ()), "dtype": str(space.dtype)}


def _leaves(space: Space[Any], path: list[str | int]) -> Iterator[tuple[list[str | int], Space[Any]]]:
    match space:
        case spaces.Tuple():
            for index, part in enumerate(space.spaces):
                yield from _leaves(part, [*path, index])
        case spaces.Dict():
            for key, part in space.spaces.items():
                yield from _leaves(part, [*path, str(key)])
        case spaces.Box() | spaces.Discrete() | spaces.MultiDiscrete() | spaces.MultiBinary():
            yield path, space
        case _:
            raise EnvError(
                f"{type(space).__name__} observations are not supported; "
                "use Box, Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of them"
            )


def _float32_within(low: Array, high: Array, integer: bool) -> tuple[Array, Array]:
    """Bounds that an exported float32 action can meet without rounding its way out of the space."""
    largest = 2.0**62 if integer else float(np.finfo(np.float32).max)
    lower, upper = (np.clip(bound, -largest, largest).astype(np.float32) for bound in (low, high))
    lower = np.where(lower < low, np.nextafter(lower, upper), lower)
    upper = np.where(upper > high, np.nextafter(upper, lower), upper)
    return lower.astype(np.float64), upper.astype(np.float64)
