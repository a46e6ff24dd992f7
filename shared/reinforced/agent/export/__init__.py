"""A policy as files: `policy.onnx`, `policy.json` and `policy.safetensors`."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from reinforced.agent.export.onnx_graph import build_model
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.encoding import flat_observation
from reinforced.environments.task import Task
from reinforced.policy import FORMAT_VERSION, METADATA_KEY, open_session
from reinforced.spec import Spec


def describe(spec: Spec, task: Task) -> dict[str, Any]:
    """`policy.json`, but for its example."""
    return {
        "format_version": FORMAT_VERSION,
        "env": spec.env,
        "code": spec.code,
        "env_kwargs": spec.env_kwargs,
        "max_episode_steps": task.cap,
        **task.spaces.described(),
        "observation_parts": task.spaces.observation_parts(),
        "ignored_observations": spec.hyperparameters.ignored_observations,
        "action_mask": task.masked,
        "mask_source": task.mask_source,
        "hidden_sizes": spec.hyperparameters.hidden_sizes,
        "activation": spec.hyperparameters.activation,
    }


def files(policy: FrozenPolicy, description: dict[str, Any]) -> dict[str, bytes]:
    model = build_model(policy, description)
    space = description["observation_space"]
    inputs: dict[str, Any] = {"observation": flat_observation(_inside(space), space)[None]}
    if description["action_mask"]:
        inputs["action_mask"] = np.ones((1, policy.layout.choices.sum()), np.bool_)
    (action,) = open_session(model.SerializeToString()).run(["action"], inputs)
    example = {
        "input": {name: x.tolist() for name, x in inputs.items()},
        "output": {"action": action.tolist()},
    }
    text = json.dumps(description | {"example": example}, allow_nan=False)
    model.metadata_props.add(key=METADATA_KEY, value=text)
    return {
        "policy.onnx": model.SerializeToString(),
        "policy.json": f"{text}\n".encode(),
        "policy.safetensors": _weights(policy, text),
    }


def _inside(space: dict[str, Any]) -> Any:
    """The element of a described space that is nearest to zero."""
    match space["type"]:
        case "Tuple":
            return [_inside(part) for part in space["spaces"]]
        case "Dict":
            return {key: _inside(part) for key, part in space["spaces"].items()}
        case "Box":
            return np.fmin(np.fmax(0.0, np.array(space["low"], float)), np.array(space["high"], float))
    return space.get("start", np.zeros(space["shape"]))


def _weights(policy: FrozenPolicy, description: str) -> bytes:
    arrays, layout = policy.arrays, policy.layout
    if len(policy.std):
        arrays = arrays | {"action_centre": layout.centre, "action_radius": layout.radius}
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    return safetensors.numpy.save(arrays, {METADATA_KEY: description})
