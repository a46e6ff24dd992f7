"""Observations and masks as the arrays that a policy takes, in training and after it. Needs numpy alone."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Reader = Callable[[Any], Array]

MASK_KEYS = "action_mask", "action_masks"


class Misfit(ValueError):
    """A value that could be made to fit its space only by changing it."""


def shown(value: Any) -> str:
    """Short enough for a message."""
    with np.printoptions(threshold=12, legacy="1.25"):
        text = " ".join(
            (np.array2string(value, separator=", ") if type(value) is np.ndarray else repr(value)).split()
        )
    return text if len(text) <= 200 else f"{text[:200]}..."


def mask_in(holder: Any) -> Any:
    """The mask in an `info` or a Dict observation, or None."""
    if isinstance(holder, Mapping):
        for key in MASK_KEYS:
            if key in holder:
                return holder[key]
    return None


def flat_mask(mask: Any) -> NDArray[np.bool_]:
    """A mask as one row. Gymnasium nests a MultiDiscrete space's masks in tuples."""
    if isinstance(mask, tuple | list) and mask and np.iterable(mask[0]):
        return np.concatenate([flat_mask(part) for part in mask])
    values = np.asarray(mask).ravel()
    flags = values.astype(np.bool_, copy=False)
    if flags is not values and (flags != values).any():
        raise Misfit(f"the mask {shown(values)} should hold only 0 and 1, with 1 for what is allowed")
    return flags


def flat_observation(observation: Any, space: dict[str, Any]) -> NDArray[np.float32]:
    """What `gymnasium.spaces.flatten` gives, from a space's description in `policy.json`."""
    return reader(space)(observation).astype(np.float32).ravel()


def reader(space: dict[str, Any], name: str = "observation") -> Reader:
    """Gives a Box in its own shape, and any other space as one row. Raises Misfit."""
    if space["type"] == "Tuple":
        return _joined(dict(enumerate(space["spaces"])), name)
    if space["type"] == "Dict":
        return _joined(space["spaces"], name)
    return _one_hot(space, name) if "start" in space else _numbers(space, name)


def _joined(spaces: dict[Any, Any], name: str) -> Reader:
    parts = {key: reader(space, f"{name}[{key!r}]") for key, space in spaces.items()}
    by_position = 0 in parts

    def read(observation: Any) -> Array:
        found: dict[Any, Any] = {}
        if (
            by_position
            and isinstance(observation, tuple | list | np.ndarray)
            and len(observation) == len(parts)
        ):
            found = dict(enumerate(observation))
        elif not by_position and isinstance(observation, Mapping):
            found = {str(key): part for key, part in observation.items()}
        if not parts.keys() <= found.keys():
            wanted = f"{len(parts)} parts" if by_position else f"the keys {', '.join(parts)}"
            raise Misfit(f"the {name} {shown(observation)} should have {wanted}")
        return np.concatenate([part(found[key]) for key, part in parts.items()], axis=None, dtype=np.float32)

    return read


def _shaped(space: dict[str, Any], name: str) -> Reader:
    shape = tuple(space["shape"])

    def read(observation: Any) -> Array:
        try:
            values = np.asarray(observation)
            if values.dtype.kind not in "biuf":
                values = np.array([float(each) for each in values.flat]).reshape(values.shape)
        except (TypeError, ValueError):
            raise Misfit(f"the {name} {shown(observation)} is not an array of numbers") from None
        if values.shape == shape:
            return values
        if values.size != math.prod(shape):
            raise Misfit(f"the {name} {shown(values)} has shape {values.shape}, not its space's {shape}")
        return values.reshape(shape)

    return read


def _numbers(space: dict[str, Any], name: str) -> Reader:
    """Values outside a Box's bounds are common, and do no harm as they are."""
    shaped, dtype = _shaped(space, name), np.dtype(space["dtype"])
    if dtype.kind == "f":
        return shaped

    def read(observation: Any) -> Array:
        if (values := shaped(observation)).dtype != dtype:
            with np.errstate(invalid="ignore"):
                changed = values.astype(dtype) != values
            if changed.any():
                raise Misfit(
                    f"the {name} holds {values[changed][0]!s}, which its space's dtype, {dtype}, cannot; "
                    "give the space the dtype float32"
                )
        return values if space["type"] == "Box" else values.ravel()

    return read


def _one_hot(space: dict[str, Any], name: str) -> Reader:
    shaped = _shaped(space, name)
    counts, starts = np.ravel(space.get("n") or space["nvec"]).tolist(), np.ravel(space["start"]).tolist()
    size = sum(counts)

    def read(observation: Any) -> Array:
        flat, offset = np.zeros(size, np.float32), 0
        for value, start, count in zip(shaped(observation).ravel().tolist(), starts, counts, strict=True):
            if not (start <= value < start + count and value % 1 == 0):
                raise Misfit(
                    f"the {name} {shown(observation)} is outside its {space['type']} space: "
                    f"{value} should be a whole number from {start} to {start + count - 1}"
                )
            flat[offset + int(value) - start] = 1
            offset += count
        return flat

    return read
