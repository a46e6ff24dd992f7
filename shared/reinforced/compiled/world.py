"""Some lanes as a compiled environment sees them, and what it does for one of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.compiled import CompiledEnv, action_dtype, blank_observation, metrics_dtype, state_dtype
from reinforced.compiled.binding import rng_of
from reinforced.compiled.rng import branch
from reinforced.environments.spaces import Spaces

portable(branch)

# What a lane is to do next. One that cannot is marked as failed.
REST, START, STEP, FAILED = range(4)


class Exchange(NamedTuple):
    """Each array has a row per lane. Its types are the same for every environment."""

    orders: Array
    rewards: Array
    terminated: Array
    metrics: Array


class World(NamedTuple):
    env: Any
    lanes: Lanes
    exchange: Exchange
    # In the environment's own shapes and types. Each `flat` array is the same memory as its twin.
    states: Array
    metrics: Array
    actions: Array
    flat_actions: Array
    seen: Array
    flat_seen: Array
    first_action: Array  # the number of each part's first option; empty for a Box
    whole: bool  # actions are integers
    single: bool  # or they are float32
    first_seen: Array
    seen_counts: Array  # empty, unless observations are one-hot
    choices: Array

    @classmethod
    def create(cls, env: CompiledEnv, constants: Any, lanes: Lanes) -> "World":
        count, ours, space = len(lanes.key), Spaces.of(env), env.observation_space
        metrics = np.zeros((count, len(env.metrics) or 1))
        actions: Array = np.zeros((count, *(env.action_space.shape or ())), action_dtype(env.action_space))
        seen = np.stack([blank_observation(space)] * count)
        one_hot = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        return cls(
            env=constants,
            lanes=lanes,
            exchange=Exchange(np.zeros(count, np.int64), np.zeros(count), np.zeros(count, np.bool_), metrics),
            states=lanes.state.view(state_dtype(env))[:, 0],
            metrics=metrics.view(metrics_dtype(env))[:, 0],
            actions=actions,
            flat_actions=actions.reshape(count, -1),
            seen=seen,
            flat_seen=seen.reshape(count, -1),
            first_action=ours.action_start.ravel(),
            whole=ours.is_integer,
            single=bool(env.action_space.dtype == np.float32),
            first_seen=np.array(getattr(space, "start", []), np.int64).ravel(),
            seen_counts=np.array(
                getattr(space, "nvec", getattr(space, "n", 0)) if one_hot else [], np.int64
            ).ravel(),
            choices=ours.layout().choices,
        )


@portable
def start(world: World, lane: int) -> None:
    """The lane's first stream holds the episode's seed. The policy gets what the start leaves of it."""
    lanes = world.lanes
    for i in range(lanes.state.shape[1]):
        lanes.state[lane, i] = 0
    stream = lanes.stream[lane, 1:]
    stream[0] = lanes.stream[lane, 0]
    world.env.start(world.states[lane], rng_of(stream))
    lanes.stream[lane, 0] = stream[0]
    branch(stream)


@portable
def step(world: World, lane: int) -> None:
    for i in range(world.flat_actions.shape[1]):
        command = world.lanes.command[lane, i]
        if world.whole:
            world.flat_actions[lane, i] = round(command) + world.first_action[i]
        else:
            world.flat_actions[lane, i] = np.float32(command) if world.single else command
    rng = rng_of(world.lanes.stream[lane, 1:])
    reward, terminated = world.env.advance(world.states[lane], world.actions[lane], rng)
    world.exchange.rewards[lane], world.exchange.terminated[lane] = reward, terminated


@portable
def look(world: World, lane: int, ended: bool) -> bool:
    """Renew the lane's observation, and its mask or its metrics. False if any of those does not fit."""
    state, mask = world.states[lane], world.lanes.mask[lane]
    for i in range(world.flat_seen.shape[1]):
        world.flat_seen[lane, i] = 0
    world.env.observe(state, world.seen[lane])
    if ended:
        for i in range(world.exchange.metrics.shape[1]):
            world.exchange.metrics[lane, i] = math.nan
        world.env.measure(state, world.metrics[lane])
    elif len(mask):
        for i in range(len(mask)):
            mask[i] = True
        world.env.allow(state, mask)
        if not _leaves_a_choice(mask, world.choices):
            return False
    return _encode(world.flat_seen[lane], world.first_seen, world.seen_counts, world.lanes.observation[lane])


@portable
def serve(world: World, lane: int, cap: int) -> bool:
    """Carry out the lane's order. False if that went wrong."""
    exchange, ended = world.exchange, False
    if exchange.orders[lane] == START:
        start(world, lane)
    else:
        step(world, lane)
        if not math.isfinite(exchange.rewards[lane]):
            return False
        ended = exchange.terminated[lane] or world.lanes.age[lane] + 1 >= cap
    return look(world, lane, ended)


@portable
def _leaves_a_choice(mask: Array, choices: Array) -> bool:
    first = 0
    for part in range(len(choices)):
        allowed = False
        for i in range(first, first + choices[part]):
            allowed |= mask[i]
        if not allowed:
            return False
        first += choices[part]
    return True


@portable
def _encode(seen: Array, firsts: Array, counts: Array, observation: Array) -> bool:
    fits, offset = True, 0
    if len(counts) == 0:
        for i in range(len(seen)):
            observation[i] = seen[i]
            fits &= math.isfinite(observation[i])
        return fits
    for i in range(len(observation)):
        observation[i] = 0
    for i in range(len(counts)):
        option = int(seen[i]) - firsts[i]
        if not 0 <= option < counts[i]:
            return False
        observation[offset + option] = 1
        offset += counts[i]
    return True
