"""One lane's step through compiled dynamics, the same on the CPU and the GPU."""

import math
from typing import Any

from numba.extending import overload

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.rollouts.lanes import Lanes, begin_episode
from reinforced.agent.rollouts.sampling import act
from reinforced.agent.rollouts.steps import RUNNING, TERMINATED, TRUNCATED, Steps, record
from reinforced.environments.dynamics import Dynamics, Outcome


def _reset(self: Dynamics, state: Array, stream: Array) -> None:
    self.reset(state, stream)


def _step(self: Dynamics, state: Array, command: float, stream: Array) -> Outcome:
    return self.step(state, command, stream)


def _observe(self: Dynamics, state: Array, observation: Array, mask: Array) -> None:
    self.observe(state, observation, mask)


def _bind(function: Any, method: str) -> None:
    """numba knows no methods of named tuples, so compile the method in place of its caller above."""
    overload(function, strict=False)(lambda self, *_: getattr(self.instance_class, method))


_bind(_reset, "reset")
_bind(_step, "step")
_bind(_observe, "observe")


@portable
def restart(dynamics: Dynamics, lanes: Lanes, lane: int) -> None:
    begin_episode(lanes, lane)
    _reset(dynamics, lanes.state[lane], lanes.stream[lane])
    _observe(dynamics, lanes.state[lane], lanes.observation[lane], lanes.mask[lane])


@portable
def advance(
    dynamics: Dynamics,
    cap: int,
    actor: Actor,
    outputs: Array,
    greedy: bool,
    lanes: Lanes,
    steps: Steps,
    lane: int,
) -> None:
    t = steps.count[lane]
    if not (
        _keep(steps.observations, t, lanes, steps, lane) and act(actor, outputs, greedy, lanes, steps, lane)
    ):
        return
    reward, terminated = _step(dynamics, lanes.state[lane], lanes.command[lane, 0], lanes.stream[lane])
    _observe(dynamics, lanes.state[lane], lanes.observation[lane], lanes.mask[lane])
    end = TERMINATED if terminated else TRUNCATED if lanes.age[lane] + 1 >= cap else RUNNING
    if record(reward, end, lanes, steps, lane):
        _keep(steps.successors, t, lanes, steps, lane)
    if end != RUNNING:
        restart(dynamics, lanes, lane)


@portable
def _keep(observations: Array, t: int, lanes: Lanes, steps: Steps, lane: int) -> bool:
    """Write the lane's observation at time t. False if the lane is now faulty."""
    finite = True
    for i in range(observations.shape[2]):
        observations[lane, t, i] = lanes.observation[lane, i]
        finite &= math.isfinite(lanes.observation[lane, i])
    steps.faulty[lane] = not finite
    return finite
