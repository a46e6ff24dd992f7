"""`Learner.loss` and its derivative by hand, since autograd would take longer than the network does."""

import math
from typing import Any, NamedTuple

import numpy as np

from reinforced.agent.kernels.jit import Array, portable

_HALF_LOG_TAU = math.log(2 * math.pi) / 2
_ONE = np.float32(1)


class Surrogate(NamedTuple):
    """The loss is -sum_t (scale * psi_t * log pi(a_t | s_t) + bonus * entropy_t)."""

    choices: Array
    log_std: Array
    scale: Any  # float32
    bonus: Any


class Samples(NamedTuple):
    """Each array has a row per step."""

    inputs: Array
    hidden: Array  # what the rollout kept, or no columns
    masks: Array
    actions: Array
    psi: Array


@portable
def differentiate(
    surrogate: Surrogate, samples: Samples, top: int, outputs: Array, deltas: Array, of_log_std: Array
) -> float:
    """The loss of the steps from `top`. Its gradient fills `deltas`, and is added to `of_log_std`."""
    scale, bonus, loss = surrogate.scale, surrogate.bonus, 0.0
    for i, log_std in enumerate(surrogate.log_std):
        precision, slope = np.float32(math.exp(-log_std)), 0.0
        for row in range(len(outputs)):
            weight, z = (
                scale * samples.psi[top + row],
                (samples.actions[top + row, i] - outputs[row, i]) * precision,
            )
            deltas[row, i] = -weight * z * precision
            slope += weight * (1 - z * z) - bonus
            loss += weight * (z * z / 2 + log_std + _HALF_LOG_TAU) - bonus * (log_std + _HALF_LOG_TAU + 0.5)
        of_log_std[i] += slope

    logit = option = 0
    for part, count in enumerate(surrogate.choices):
        for row in range(len(outputs)):
            t = top + row
            weight, taken, mask = (
                scale * samples.psi[t],
                int(samples.actions[t, part]),
                samples.masks[t, option:],
            )
            if count == 2:
                deltas[row, logit], term = _of_two(outputs[row, logit], mask, taken, weight, bonus)
            else:
                span = slice(logit, logit + count)
                term = _of_several(outputs[row, span], mask, taken, weight, bonus, deltas[row, span])
            loss += term
        logit, option = logit + (1 if count == 2 else count), option + count
    return loss


@portable
def _of_two(logit: float, mask: Array, taken: int, weight: float, bonus: float) -> tuple[float, float]:
    if len(mask) and not (mask[0] and mask[1]):
        return 0.0, 0.0
    sign = np.float32(2 * taken - 1)
    towards, odds = sign * logit, math.exp(-abs(logit))  # the odds of the rarer option
    rarer, surprise = odds / (_ONE + odds), math.log(_ONE + odds)
    other = rarer if towards > 0 else _ONE - rarer  # the chance of the option that was not taken
    delta = bonus * logit * rarer * (_ONE - rarer) - weight * sign * other
    return float(delta), float(
        weight * (surprise - min(towards, np.float32(0))) - bonus * (surprise + rarer * abs(logit))
    )


@portable
def _of_several(logits: Array, mask: Array, taken: int, weight: float, bonus: float, deltas: Array) -> float:
    top = np.float32(-math.inf)
    for i in range(len(logits)):
        top = max(top, logits[i]) if len(mask) == 0 or mask[i] else top
    total = moment = np.float32(0)
    for i in range(len(logits)):
        deltas[i] = math.exp(logits[i] - top) if len(mask) == 0 or mask[i] else 0
        total, moment = total + deltas[i], moment + deltas[i] * (logits[i] - top)
    log_total, mean = math.log(total), moment / total
    for i in range(len(logits)):
        deltas[i] *= (weight + bonus * (logits[i] - top - mean)) / total
    deltas[taken] -= weight
    return float(weight * (log_total + top - logits[taken]) - bonus * (log_total - mean))
