"""Runs a downloaded `policy.onnx`, with onnxruntime and numpy alone."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from reinforced.encoding import flat_mask, mask_in, reader

FORMAT_VERSION = 1
METADATA_KEY = "reinforced"

_MASKS = {
    "info": 'info["action_mask"]',
    "method": "env.action_masks()",
    "observation": "the observation's mask",
}


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a policy is too small to share out
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_policy(source: str | os.PathLike[str] | bytes, seed: int | None = None) -> "ExportedPolicy":
    """Open `policy.onnx`, given the file, its folder or its bytes. `seed` fixes what `act` samples."""
    if not isinstance(source, bytes):
        path = Path(source)
        source = (path / "policy.onnx" if path.is_dir() else path).read_bytes()
    return ExportedPolicy(source, seed)


class ExportedPolicy:
    def __init__(self, model: bytes, seed: int | None = None) -> None:
        try:
            self.session = open_session(model)
            text = self.session.get_modelmeta().custom_metadata_map[METADATA_KEY]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ValueError(f"this is not a policy.onnx that reinforced made ({error})") from error
        self.description: dict[str, Any] = json.loads(text)
        if (version := self.description["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"this policy has format {version}; upgrade reinforced to run it")
        self.generator = np.random.default_rng(seed)
        self._read = reader(self.description["observation_space"])

    def act(self, observation: Any, sample: bool = False, action_mask: Any = None) -> Any:
        """The action for one observation, both as the environment has them."""
        inputs: dict[str, Any] = {"observation": self._read(observation).astype(np.float32).reshape(1, -1)}
        if np.isnan(inputs["observation"]).any():
            raise ValueError("the observation holds NaN")
        if self.description["action_mask"]:
            source = self.description.get("mask_source", "info")
            if action_mask is None and (
                source != "observation" or (action_mask := mask_in(observation)) is None
            ):
                raise ValueError(f"this policy was trained with masks; pass action_mask={_MASKS[source]}")
            inputs["action_mask"] = flat_mask(action_mask)[None]
        action, *parameters = (output[0] for output in self.session.run(None, inputs))
        space = self.description["action_space"]
        if sample:
            action = (
                self._gaussian(space, *parameters)
                if space["type"] == "Box"
                else self._categorical(space, *parameters)
            )
        return int(action) if space["type"] == "Discrete" else np.asarray(action).astype(space["dtype"])

    def _gaussian(self, space: dict[str, Any], mean: Any, std: Any) -> Any:
        low, high = (
            np.array(space["low"], float),
            np.array(space["high"], float),
        )  # null becomes NaN: no bound
        action = np.fmin(np.fmax(self.generator.normal(mean, std), low), high)
        return action if np.issubdtype(space["dtype"], np.floating) else np.rint(action)

    def _categorical(self, space: dict[str, Any], logits: Any) -> Any:
        counts = np.ravel(space.get("n") or space.get("nvec") or np.full(space["shape"], 2))
        parts = np.split(logits + self.generator.gumbel(size=len(logits)), counts.cumsum()[:-1])
        return np.reshape([part.argmax() for part in parts], space["shape"]) + space.get("start", 0)
