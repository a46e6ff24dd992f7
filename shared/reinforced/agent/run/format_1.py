"""Turns a checkpoint of format 1 into one of format 2.

Format 1 held each network as one array. A layer was a matrix [inputs + 1, outputs] with the bias as its last
row, padded with zeros to a multiple of 8 rows and 16 columns. The optimisers' states were torch's.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from reinforced.agent.kernels.jit import Array
from reinforced.agent.run.frozen import Arrays, layer_names
from reinforced.environments.spaces import stored_dtype

Parts = dict[str, Arrays]

_MOMENTS = {"exp_avg": "mean", "exp_avg_sq": "square", "square_avg": "square"}


def upgraded(old: Parts, notes: dict[str, Any]) -> tuple[Parts, dict[str, Any]]:
    sizes = old["proven"]["mlp.sizes"].tolist()
    normalizer = _under("network.normalizer.", old["normalizer"])
    head = _under("head.", old.get("distribution", {}))
    parts = {
        "policy": _network(old["network"], sizes) | normalizer | head,
        "optimizer": _optimizer(old.get("optimizer", {}), sizes),
        "estimator": old["estimator"],
        "runner": _runner(old["runner"], notes["spaces"]["observation_space"]),
    }
    parts |= {name: _frozen(old[name], sizes) for name in ("proven", "best") if name in old}
    if "critic" in old:
        sizes = [sizes[0], *notes["value_hidden_sizes"], 1]
        optimizer = _under("optimizer.", _optimizer(old.get("critic_optimizer", {}), sizes))
        parts["critic"] = old["critic"] | _network(old["critic_network"], sizes) | normalizer | optimizer

    kind = next(iter(old.get("optimizer", {})), "sgd").split(".")[0].lower()
    board = notes["scoreboard"]
    squares = [total * total / count for total, count in zip(board["sums"], board["counts"], strict=True)]
    return parts, notes | {"optimizer": kind, "scoreboard": {"squares": squares} | board}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _layers(packed: Array, sizes: list[int]) -> list[tuple[Array, Array]]:
    """Each weight [outputs, inputs] and bias [outputs]."""
    layers, start = [], 0
    for inputs, outputs in pairwise(sizes):
        rows, columns = (inputs // 8 + 1) * 8, -(-outputs // 16) * 16
        matrix = packed[start : start + rows * columns].reshape(rows, columns)[:, :outputs]
        layers.append((matrix[:inputs].T.copy(), matrix[inputs].copy()))
        start += rows * columns
    return layers


def _network(old: Arrays, sizes: list[int]) -> Arrays:
    return {
        f"network.linears.{index}.{name}": array
        for index, layer in enumerate(_layers(old["weights"], sizes))
        for name, array in zip(("weight", "bias"), layer, strict=True)
    }


def _optimizer(old: Arrays, sizes: list[int]) -> Arrays:
    """Its keys were `Kind.index.name`, where index 0 is the network and 1 is log_std."""
    arrays = {}
    for key, array in old.items():
        kind, index, name = key.split(".")
        if index == "0" and name in _MOMENTS:
            flat = [each.ravel() for layer in _layers(array, sizes) for each in layer]
            arrays[_MOMENTS[name]] = np.concatenate([*flat, old.get(f"{kind}.1.{name}", array[:0])])
        elif key == "Adam.0.step":
            arrays["steps"] = array.astype(np.int64)
    return arrays


def _frozen(old: Arrays, sizes: list[int]) -> Arrays:
    arrays = {f"observation_{name}": old[f"mlp.{name}"].ravel() for name in ("shift", "scale", "bound")}
    for index, layer in enumerate(_layers(old["mlp.weights"], sizes)):
        arrays.update(zip(layer_names(index), layer, strict=True))
    return arrays | ({"std": old["std"]} if len(old["std"]) else {})


def _runner(old: Arrays, space: dict[str, Any]) -> Arrays:
    """Observations were flat, and float32."""
    if space["type"] != "Box":
        return old
    observations = old["observation"].reshape(-1, *space["shape"])
    return old | {"observation": observations.astype(stored_dtype(np.dtype(space["dtype"])))}
