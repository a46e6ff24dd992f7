"""Per-step SGD as one kernel, since autograd spends far longer on a single step than the step needs.

Tests hold it to the learner's own loop, which serves every other per-step setting.
"""

import math

from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.kernels.mlp import Mlp, Scratch, backward_chunk, block, forward_chunk, transpose


@kernel
def ascend(
    mlp: Mlp,
    log_std: Array,
    choices: Array,
    observations: Array,
    actions: Array,
    rates: Array,
    scratch: Scratch,
) -> None:
    """For each t in order: theta += rates[t] * grad log pi(actions[t] | observations[t])."""
    last = len(mlp.sizes) - 1
    outputs, delta = (
        block(scratch.activations, mlp.sizes, last, 1)[0],
        block(scratch.deltas, mlp.sizes, last, 1)[0],
    )
    for t, rate in enumerate(rates):
        forward_chunk(mlp, observations[t : t + 1], scratch.activations, True)
        for i in range(len(log_std)):
            precision = math.exp(-log_std[i])
            z = (actions[t, i] - outputs[i]) * precision
            delta[i] = rate * z * precision
            log_std[i] += rate * (z * z - 1)
        start = 0
        for part, count in enumerate(choices):
            if count == 2:
                delta[start] = rate * (actions[t, part] - 1 / (1 + math.exp(-outputs[start])))
                start += 1
                continue
            top, total = -math.inf, 0.0
            for i in range(start, start + count):
                top = max(top, outputs[i])
            for i in range(start, start + count):
                total += math.exp(outputs[i] - top)
            for i in range(start, start + count):
                delta[i] = rate * ((i - start == actions[t, part]) - math.exp(outputs[i] - top) / total)
            start += count
        transpose(mlp, scratch)
        backward_chunk(mlp, 1, scratch, mlp.weights)
