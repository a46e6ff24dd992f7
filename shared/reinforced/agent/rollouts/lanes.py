"""What every way of playing episodes shares: the state of each environment, and the record of its steps.

A lane is one environment and the episodes that it plays one after another. Lanes share nothing, so the
result does not depend on how they are spread over threads or processes.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from reinforced.agent.errors import Diverged, EnvError
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.mlp import Mlp
from reinforced.agent.kernels.rng import episode_seed, normal, uniform
from reinforced.agent.spaces import Head, Spaces

# How a step ended. One that both terminates and times out has terminated.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2


class Policy(NamedTuple):
    """A frozen copy of everything that acting needs."""

    mlp: Mlp
    head: Head
    std: Array


class Lanes(NamedTuple):
    """Each array has a row per lane."""

    key: Array
    episode: Array  # episodes begun
    stream: Array
    age: Array  # steps of this episode
    total: Array  # its reward so far
    state: Array  # a compiled environment's own
    observation: Array
    mask: Array  # no columns unless actions are masked
    command: Array  # the latest action, as the environment gets it

    @classmethod
    def create(cls, keys: Array, spaces: Spaces, masked: bool) -> "Lanes":
        count, head = len(keys), spaces.head()
        return cls(
            key=keys.copy(),
            episode=np.zeros(count, np.int64),
            stream=np.zeros((count, 1), np.int64),
            age=np.zeros(count, np.int64),
            total=np.zeros(count),
            state=np.zeros((count, 4)),
            observation=np.zeros((count, spaces.observation_size), np.float32),
            mask=np.ones((count, head.choices.sum() * masked), np.bool_),
            command=np.zeros((count, head.action_size)),
        )


class Steps(NamedTuple):
    """One rollout. After the first three, each array is [lane, time, ...], valid up to `count`."""

    count: Any
    quota: Any  # episodes that the lane may still finish
    faulty: Any  # whether the lane stopped at a number that is not finite
    observations: Any
    masks: Any
    outputs: Any
    actions: Any  # as sampled: before scaling and clipping
    rewards: Any
    ages: Any
    totals: Any
    ends: Any
    successors: Any  # the next observation; written only where the episode or the rollout was cut short

    @classmethod
    def create(cls, lanes: Lanes, head: Head, horizon: int) -> "Steps":
        count, inputs = lanes.observation.shape

        def per_step(dtype: type, *shape: int) -> Array:
            return np.zeros((count, horizon, *shape), dtype)  # pages that no step reaches cost no memory

        return cls(
            count=np.zeros(count, np.int64),
            quota=np.zeros(count, np.int64),
            faulty=np.zeros(count, np.bool_),
            observations=per_step(np.float32, inputs),
            masks=per_step(np.bool_, lanes.mask.shape[1]),
            outputs=per_step(np.float32, head.output_size),
            actions=per_step(np.float32, head.action_size),
            rewards=per_step(np.float64),
            ages=per_step(np.int32),
            totals=per_step(np.float64),
            ends=per_step(np.int8),
            successors=per_step(np.float32, inputs),
        )


class Runner(Protocol):
    """Plays a set of lanes."""

    def run(self, policy: Policy, quota: Array, greedy: bool) -> Steps:
        """Play until each lane has finished its quota of episodes or reached the horizon.

        The result is overwritten by the next call.
        """

    def state(self) -> dict[str, Array]:
        """The episodes in progress, as arrays that list the lanes in order."""

    def restore(self, state: dict[str, Array]) -> int:
        """Go on from `state`. Returns how many episodes had to begin again."""

    def close(self) -> None: ...


def ensure_finite(env_id: str, lanes: Lanes, steps: Steps) -> None:
    if not steps.faulty.any():
        return
    if (abs(lanes.observation) < math.inf).all():
        raise Diverged.in_the("policy's output")
    raise EnvError(f"{env_id} gave an observation that is NaN, infinite or too large for float32")


@portable
def is_playing(steps: Steps, lane: int) -> bool:
    return bool(steps.quota[lane] > 0 and steps.count[lane] < steps.ends.shape[1] and not steps.faulty[lane])


@portable
def begin_episode(lanes: Lanes, lane: int) -> None:
    lanes.episode[lane] += 1
    lanes.stream[lane, 0] = episode_seed(lanes.key[lane], lanes.episode[lane])
    lanes.age[lane] = 0
    lanes.total[lane] = 0.0


@portable
def act(policy: Policy, outputs: Array, greedy: bool, lanes: Lanes, steps: Steps, lane: int) -> bool:
    """Draw the lane's command from the network's outputs, and record it. False if the lane is now faulty."""
    head, t, stream, mask = policy.head, steps.count[lane], lanes.stream[lane], lanes.mask[lane]
    finite = True
    for i in range(steps.observations.shape[2]):
        steps.observations[lane, t, i] = lanes.observation[lane, i]
        finite &= math.isfinite(lanes.observation[lane, i])
    for i in range(steps.outputs.shape[2]):
        steps.outputs[lane, t, i] = outputs[i]
        finite &= math.isfinite(outputs[i])
    for i in range(len(mask)):
        steps.masks[lane, t, i] = mask[i]

    for i in range(len(head.centre)):
        sample = np.float32(outputs[i] if greedy else outputs[i] + policy.std[i] * normal(stream))
        finite &= math.isfinite(sample)
        steps.actions[lane, t, i] = sample
        lanes.command[lane, i] = min(max(head.centre[i] + head.radius[i] * sample, head.low[i]), head.high[i])

    logit = option = 0
    for i in range(len(head.choices)):
        count = head.choices[i]
        if count == 2:
            choice = _flip(outputs[logit], mask[option:], greedy, stream)
        else:
            choice = _choose(outputs[logit : logit + count], mask[option:], greedy, stream)
        steps.actions[lane, t, i] = lanes.command[lane, i] = choice
        logit, option = logit + (1 if count == 2 else count), option + count

    steps.faulty[lane] = not finite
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


@portable
def record(reward: float, end: int, lanes: Lanes, steps: Steps, lane: int) -> None:
    """Complete the step that `act` began, once the lane holds the next observation."""
    t = steps.count[lane]
    steps.count[lane] = t + 1
    steps.ages[lane, t] = age = lanes.age[lane]
    lanes.age[lane] = age + 1
    steps.totals[lane, t] = lanes.total[lane] = lanes.total[lane] + reward
    steps.rewards[lane, t] = reward
    steps.ends[lane, t] = end
    if end != RUNNING:
        steps.quota[lane] -= 1
    if end == TRUNCATED or (end == RUNNING and t + 1 == steps.ends.shape[1]):
        for i in range(steps.successors.shape[2]):
            steps.successors[lane, t, i] = lanes.observation[lane, i]
            steps.faulty[lane] |= not math.isfinite(lanes.observation[lane, i])
