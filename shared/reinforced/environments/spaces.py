"""Gymnasium's spaces as the arrays that a network reads and writes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.jit import Array

# Environments write "unbounded" as a huge number too, or as plus and minus a large round one.
# Scaling actions to such a range would be useless.
_WIDEST_RANGE = 1e15
_STAND_INS = np.array([*(10.0**power for power in range(9, 15)), 2.0**31])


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

    def commands(self, samples: Array) -> Array:
        """From actions as they were sampled, [count, action_size]."""
        if len(self.choices):
            return samples.astype(np.float64)
        scaled: Array = np.clip(self.centre + self.radius * samples, self.low, self.high)
        return scaled

    def allows(self, mask: Array, command: Array) -> bool:
        return bool(mask[self.choices.cumsum() - self.choices + command.astype(np.int64)].all())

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

    @classmethod
    def of(cls, env: Any, ignored: Collection[str] = ()) -> "Spaces":
        """Without the ignored keys of a Dict observation, and those that cannot be read."""
        for name in "observation_space", "action_space":
            if not isinstance(space := getattr(env, name, None), Space):
                raise EnvError(f"{name} should be one of gymnasium.spaces, not {space!r}")
        unreadable = [
            key for key, readable in observation_keys(env.observation_space).items() if not readable
        ]
        if (observation := _without(env.observation_space, {*ignored, *unreadable})) is None:
            raise EnvError("no key of the observation is left for the policy to read")
        return cls(observation, env.action_space)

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

    def why_unlike(self, described: dict[str, Any]) -> str | None:
        """Which space, if any, a policy for others would not fit. An observation's bounds do not matter."""
        ours = self.described()
        if _unbounded(ours["observation_space"]) != _unbounded(described["observation_space"]):
            return "observation_space"
        return None if ours["action_space"] == described["action_space"] else "action_space"

    def layout(self) -> ActionLayout:
        return self._layout

    @cached_property
    def _layout(self) -> ActionLayout:
        space, empty = self.action, np.zeros(0)
        if not isinstance(space, spaces.Box):
            return ActionLayout(self._options()[0].ravel().astype(np.int64), empty, empty, empty, empty)
        low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
        stands_in = np.isclose(high[:, None], _STAND_INS).any(1) & np.isclose(low, -high)
        bounded = (low > -_WIDEST_RANGE) & (high < _WIDEST_RANGE) & ~stands_in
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
        """From commands [count, action_size] to that many actions, of the types that the space's own are."""
        shape, dtype, start = (-1, *(self.action.shape or ())), self.action.dtype, self.action_start
        if isinstance(self.action, spaces.Discrete):
            return lambda commands: list((commands[:, 0].astype(np.int64) + start).astype(dtype))
        is_integer = self.is_integer

        def decode(commands: Array) -> Any:
            actions = commands.reshape(shape)
            actions = (np.rint(actions) + start if is_integer else actions).astype(dtype)
            return actions if actions.ndim > 1 else list(map(np.asarray, actions))

        return decode

    def random_action(self, generator: np.random.Generator, mask: Array | None) -> Any:
        """Uniform over what is allowed. An unbounded action stays within 1 of its centre."""
        layout = self.layout()
        noise = generator.uniform(-1, 1, len(layout.centre))
        command = np.clip(layout.centre + layout.radius * noise, layout.low, layout.high)
        if len(layout.choices):
            lots = generator.random(layout.choices.sum()) + (0 if mask is None else mask)
            command = np.array([part.argmax() for part in np.split(lots, layout.choices.cumsum()[:-1])])
        return self.decoder()(command[None])[0]


def observation_keys(space: Space[Any], prefix: str = "") -> dict[str, bool]:
    """The keys of a Dict, nested ones joined by dots, and whether a policy can read something of each."""
    keys: dict[str, bool] = {}
    for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else ():
        inner = observation_keys(part, f"{prefix}{key}.")
        keys |= {f"{prefix}{key}": any(inner.values()) or _is_readable(part)} | inner
    return keys


def _is_readable(space: Space[Any]) -> bool:
    try:
        return bool(list(_leaves(space, [])))
    except EnvError:
        return False


def _without(space: Space[Any], keys: Collection[str], prefix: str = "") -> Space[Any] | None:
    if not isinstance(space, spaces.Dict):
        return space
    kept = [
        (key, rest)
        for key, part in space.spaces.items()
        if f"{prefix}{key}" not in keys and (rest := _without(part, keys, f"{prefix}{key}.")) is not None
    ]
    return spaces.Dict(kept) if kept else None


def _unbounded(described: Any) -> Any:
    """Dicts become lists, since the order of their keys matters."""
    if isinstance(described, dict):
        bounds = ("low", "high", "dtype") if described.get("type") == "Box" else ()
        return [(key, _unbounded(part)) for key, part in described.items() if key not in bounds]
    return list(map(_unbounded, described)) if isinstance(described, list) else described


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
