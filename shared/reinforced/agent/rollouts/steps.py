"""The record of one rollout."""

import math
from typing import Any, NamedTuple

import numpy as np

from reinforced.agent.errors import Diverged, EnvError
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.mlp import aligned_zeros
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.environments.spaces import ActionLayout

# How a step ended. One that both terminates and times out has terminated.
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2

# Why a lane has stopped.
BAD_OUTPUT, BAD_STEP = 1, 2

Buffer = Any  # a NumPy array, or on a GPU a tensor


class Steps(NamedTuple):
    # [lane]
    count: Buffer
    quota: Buffer  # episodes that the lane may still finish
    faulty: Buffer  # 0, or why it has stopped
    # [lane, time, ...], valid up to `count`
    observations: Buffer
    masks: Buffer
    outputs: Buffer
    actions: Buffer  # as sampled: before scaling and clipping
    rewards: Buffer
    ages: Buffer
    totals: Buffer
    ends: Buffer
    successors: Buffer  # the next observation; written only where the episode or the rollout was cut short
    metrics: Buffer  # a compiled environment's; written only where an episode ended
    hidden: Buffer  # the network's hidden units, where keeping them pays

    @classmethod
    def create(
        cls, lanes: Lanes, layout: ActionLayout, horizon: int, metrics: int = 0, hidden: int = 0
    ) -> "Steps":
        (count, *seen), seen_as = lanes.observation.shape, lanes.observation.dtype

        def per_step(dtype: Any, *shape: int) -> Array:
            return np.zeros((count, horizon, *shape), dtype)  # pages that no step reaches cost no memory

        return cls(
            count=np.zeros(count, np.int64),
            quota=np.zeros(count, np.int64),
            faulty=np.zeros(count, np.int64),
            observations=per_step(seen_as, *seen),
            masks=per_step(np.bool_, lanes.mask.shape[1]),
            outputs=per_step(np.float32, layout.output_size),
            actions=per_step(np.float32, layout.action_size),
            rewards=per_step(np.float64),
            ages=per_step(np.int32),
            totals=per_step(np.float64),
            ends=per_step(np.int8),
            successors=per_step(seen_as, *seen),
            metrics=per_step(np.float64, metrics),
            hidden=aligned_zeros(count, horizon, hidden),
        )

    def trimmed(self) -> "Steps":
        """Without the times that no lane reached."""
        longest = self.count.max()
        return Steps(*(array[:, :longest] if array.ndim > 1 else array for array in self))


@portable
def is_playing(steps: Steps, lane: int) -> bool:
    return bool(steps.quota[lane] > 0 and steps.count[lane] < steps.ends.shape[1] and not steps.faulty[lane])


@portable
def record(reward: float, end: int, lanes: Lanes, steps: Steps, lane: int) -> bool:
    """Complete the step that `sampling.act` began. True if the runner must now write its successor."""
    t = np.uintp(steps.count[lane])  # spares each use a test for a negative index
    steps.count[lane] += 1
    steps.ages[lane, t] = age = lanes.age[lane]
    lanes.age[lane] = age + 1
    steps.totals[lane, t] = lanes.total[lane] = lanes.total[lane] + reward
    steps.rewards[lane, t] = reward
    steps.ends[lane, t] = end
    if end != RUNNING:
        steps.quota[lane] -= 1
    return bool(end == TRUNCATED or (end == RUNNING and steps.count[lane] == steps.ends.shape[1]))


def ensure_finite(env_id: str, lanes: Lanes, steps: Steps) -> None:
    if steps.faulty.any():
        if not abs(lanes.observation).max() < math.inf:
            raise EnvError(f"{env_id} gave an observation that is NaN, infinite or too large for float32")
        raise Diverged.in_the("policy's output")
