"""Observations and masks as the flat arrays that a policy takes. Needs numpy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def flat_mask(mask: Any) -> NDArray[np.bool_]:
    """`info["action_mask"]` as one row. Gymnasium nests a MultiDiscrete space's masks in tuples."""
    if isinstance(mask, tuple | list) and mask:
        return np.concatenate([flat_mask(part) for part in mask])
    return np.asarray(mask, np.bool_).ravel()


def flat_observation(observation: Any, space: dict[str, Any]) -> NDArray[np.float32]:
    """What `gymnasium.spaces.flatten` gives, from a space's description in `policy.json`."""
    match space["type"]:
        case "Tuple":
            pairs = zip(observation, space["spaces"], strict=True)
            return np.concatenate([flat_observation(*pair) for pair in pairs])
        case "Dict":
            by_name = {str(key): part for key, part in observation.items()}
            return np.concatenate(
                [flat_observation(by_name[key], part) for key, part in space["spaces"].items()]
            )
    values = np.asarray(observation, np.float64 if "start" in space else space["dtype"]).ravel()
    if values.size != np.prod(space["shape"]):
        raise ValueError(
            f"expected an observation of shape {tuple(space['shape'])}, got {np.shape(observation)}"
        )
    if "start" not in space:
        return values.astype(np.float32)
    counts, options = np.ravel(space.get("n") or space["nvec"]), values - np.ravel(space["start"])
    if ((options < 0) | (options >= counts) | (options % 1 != 0)).any():
        raise ValueError(f"{observation} is outside the observation space {space}")
    flat = np.zeros(counts.sum(), np.float32)
    flat[counts.cumsum() - counts + options.astype(np.int64)] = 1
    return flat
