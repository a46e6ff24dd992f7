"""Sine and cosine as inline arithmetic. Calls to libm cost more than the rest of an environment's step."""

import math

import numpy as np

from reinforced.agent.kernels.jit import portable

_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8))
_COSINE = tuple((-1) ** n / math.factorial(2 * n + 2) for n in range(8))


@portable
def _series(c: tuple[float, ...], x: float) -> float:
    """c[0] + c[1] x + ... + c[7] x^7, in pairs that the processor can work on side by side."""
    square = x * x
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square
    high = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square
    return low + high * (square * square)


@portable
def sincos(angle: float) -> tuple[float, float]:
    """Within 1e-11, by Taylor's series around the nearest multiple of pi."""
    half_turns = np.int64(angle * (1 / math.pi) + math.copysign(0.5, angle))
    x, sign = angle - half_turns * math.pi, 1.0 - 2.0 * (half_turns & 1)
    return float(sign * x * _series(_SINE, x * x)), float(sign - sign * (x * x) * _series(_COSINE, x * x))
