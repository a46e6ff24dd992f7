"""Draws actions from a network's outputs, with each lane's own random stream."""

import math

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.rng import normal, uniform
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import BAD_OUTPUT, Steps


@portable
def act(actor: Actor, outputs: Array, greedy: bool, lanes: Lanes, steps: Steps, lane: int) -> bool:
    """Draw the lane's command, and record it. False if the lane is now faulty."""
    layout, t, stream, mask = actor.layout, np.uintp(steps.count[lane]), lanes.stream[lane], lanes.mask[lane]
    finite = True
    if len(layout.choices) == 1 and steps.outputs.shape[2] == 1 and len(mask) == 0 and layout.choices[0] == 2:
        # Setting up the loops below takes longer than so simple a choice.
        steps.outputs[lane, t, 0] = outputs[0]
        steps.actions[lane, t, 0] = lanes.command[lane, 0] = _flip(outputs[0], mask, greedy, stream)
        if math.isfinite(outputs[0]):
            return True
    for i in range(steps.outputs.shape[2]):
        steps.outputs[lane, t, i] = outputs[i]
        finite &= math.isfinite(outputs[i])
    for i in range(len(mask)):
        steps.masks[lane, t, i] = mask[i]

    for i in range(len(layout.centre)):
        noise = 0.0 if greedy else uniform(stream, -1.0, 1.0) if actor.uniform else normal(stream)
        sample = np.float32(outputs[i] + actor.std[i] * noise)
        finite &= math.isfinite(sample)
        steps.actions[lane, t, i] = sample
        scaled = layout.centre[i] + layout.radius[i] * sample
        lanes.command[lane, i] = min(max(scaled, layout.low[i]), layout.high[i])

    logit = option = 0
    for i in range(len(layout.choices)):
        count = layout.choices[i]
        if count == 2:
            choice = _flip(outputs[logit], mask[option:], greedy, stream)
        else:
            choice = _choose(outputs[logit : logit + count], mask[option:], greedy, stream)
        steps.actions[lane, t, i] = lanes.command[lane, i] = choice
        logit, option = logit + (1 if count == 2 else count), option + count

    if not finite:
        steps.faulty[lane] = BAD_OUTPUT
    return finite


@portable
def _flip(logit: float, mask: Array, greedy: bool, stream: Array) -> int:
    if len(mask) and not (mask[0] and mask[1]):
        return 1 if mask[1] else 0
    if greedy:
        return 1 if logit > 0 else 0
    return 1 if uniform(stream) * (1.0 + math.exp(-logit)) < 1.0 else 0


@portable
def _choose(logits: Array, mask: Array, greedy: bool, stream: Array) -> int:
    best, top = 0, np.float32(-math.inf)
    for i in range(len(logits)):
        if (len(mask) == 0 or mask[i]) and logits[i] > top:
            best, top = i, logits[i]
    if greedy:
        return best
    # Each option displaces the choice so far with its share of the weight so far.
    choice, total = best, 0.0
    for i in range(len(logits)):
        weight = math.exp(logits[i] - top) if len(mask) == 0 or mask[i] else 0.0
        total += weight
        choice = i if uniform(stream) * total < weight else choice
    return choice
