"""What comes before and after a compiled environment's step, the same on the CPU and the GPU."""

import numpy as np

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.rollouts.lanes import Lanes, begin_episode
from reinforced.agent.rollouts.sampling import act
from reinforced.agent.rollouts.steps import BAD_STEP, RUNNING, TERMINATED, TRUNCATED, Steps, record
from reinforced.compiled.world import FAILED, REST, START, STEP, Exchange


@portable
def order_step(
    actor: Actor, outputs: Array, greedy: bool, lanes: Lanes, steps: Steps, exchange: Exchange, lane: int
) -> None:
    _keep(steps.observations, steps.count[lane], lanes, lane)
    exchange.orders[lane] = STEP if act(actor, outputs, greedy, lanes, steps, lane) else REST


@portable
def conclude(cap: int, lanes: Lanes, steps: Steps, exchange: Exchange, lane: int) -> bool:
    """Record how the lane's order went. True if it now has another, to start the next episode."""
    order, t = exchange.orders[lane], steps.count[lane]
    exchange.orders[lane] = REST
    if order == FAILED:
        steps.faulty[lane] = BAD_STEP
    if order != STEP:
        return False
    end = TERMINATED if exchange.terminated[lane] else TRUNCATED if lanes.age[lane] + 1 >= cap else RUNNING
    if record(exchange.rewards[lane], end, lanes, steps, lane):
        _keep(steps.successors, t, lanes, lane)
    if end == RUNNING:
        return False
    for i in range(steps.metrics.shape[2]):
        steps.metrics[lane, t, i] = exchange.metrics[lane, i]
    order_start(lanes, exchange, lane)
    return True


@portable
def order_start(lanes: Lanes, exchange: Exchange, lane: int) -> None:
    begin_episode(lanes, lane)
    exchange.orders[lane] = START


@portable
def _keep(observations: Array, t: int, lanes: Lanes, lane: int) -> None:
    for i in range(observations.shape[2]):
        observations[lane, np.uintp(t), i] = lanes.observation[lane, i]
