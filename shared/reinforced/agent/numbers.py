"""Single numbers on either device.

Reading one from a GPU waits for all of the GPU's work. So there it stays a tensor, until `on_host` fetches
all at once. On the CPU it is a float, whose arithmetic is a hundred times quicker.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numba import config
from torch import Tensor

from reinforced.agent.errors import Diverged

Number = Any

_SIMULATED = config.ENABLE_CUDASIM  # numba's simulator keeps a card's tensors on the CPU


def is_near(tensor: Tensor) -> bool:
    return tensor.is_cpu and not _SIMULATED


def number(scalar: Tensor) -> Number:
    return scalar.item() if is_near(scalar) else scalar.detach()


def numbers(vector: Tensor) -> list[Number]:
    return vector.tolist() if is_near(vector) else list(vector.clone())


def where(condition: Any, then: Number, otherwise: Number) -> Number:
    return (
        torch.where(condition, then, otherwise)
        if isinstance(condition, Tensor)
        else then
        if condition
        else otherwise
    )


def ensure_finite(value: Number, *what: str) -> None:
    """On a GPU, this is left until the update's numbers have been fetched."""
    if not (isinstance(value, Tensor) or math.isfinite(value)):
        raise Diverged.in_the(*what)


def on_host(*values: Any) -> list[Any]:
    """With arrays and floats in place of tensors. Those from a GPU all come in one transfer."""
    far = [each.detach() for each in values if isinstance(each, Tensor) and not is_near(each)]
    parts = iter(_fetched(far) if far else ())
    return [
        (each.numpy(force=True).copy() if is_near(each) else next(parts))
        if isinstance(each, Tensor)
        else each
        for each in values
    ]


def _fetched(tensors: list[Tensor]) -> Iterator[Any]:
    joined = torch.cat([each.contiguous().view(-1).view(torch.uint8) for each in tensors]).numpy(force=True)
    for tensor, part in zip(
        tensors, np.split(joined, np.cumsum([each.nbytes for each in tensors[:-1]], dtype=int)), strict=True
    ):
        array = part.copy().view(str(tensor.dtype).removeprefix("torch.")).reshape(tensor.shape)
        yield array if array.ndim else array.item()
