"""Gymnasium's classic-control and table-driven environments, written once for the CPU and the GPU.

Each is a named tuple of its parameters with three methods:

    reset(state, stream)
    step(state, command, stream) -> (reward, terminated)
    observe(state, observation, mask)

To add one, write it here and list it in `_CLASSIC`.
"""

from math import pi
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec

from reinforced.agent.kernels.jit import Array, portable
from reinforced.agent.kernels.rng import uniform
from reinforced.agent.kernels.trigonometry import sincos
from reinforced.environments.factory import Env

Outcome = tuple[float, bool]


@portable
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@portable
def _wrap(angle: float) -> float:
    return angle if abs(angle) <= pi else (angle + pi) % (2 * pi) - pi


class CartPole(NamedTuple):
    sutton_barto_reward: bool = False

    def reset(self, state: Array, stream: Array) -> None:
        for i in range(4):
            state[i] = uniform(stream, -0.05, 0.05)

    def step(self, state: Array, command: float, stream: Array) -> Outcome:
        x, speed, angle, spin = state[0], state[1], state[2], state[3]
        mass, pole_mass, half_length, dt = 1.1, 0.1, 0.5, 0.02
        sine, cosine = sincos(angle)
        push = (20.0 * command - 10.0 + pole_mass * half_length * spin * spin * sine) * (1 / mass)
        turn = (9.8 * sine - cosine * push) / (half_length * (4 / 3 - pole_mass / mass * cosine * cosine))
        state[0] = x + dt * speed
        state[1] = speed + dt * (push - pole_mass * half_length / mass * turn * cosine)
        state[2] = angle + dt * spin
        state[3] = spin + dt * turn
        fell = abs(state[0]) > 2.4 or abs(state[2]) > pi / 15
        return ((-1.0 if fell else 0.0) if self.sutton_barto_reward else 1.0), fell

    def observe(self, state: Array, observation: Array, mask: Array) -> None:
        for i in range(4):
            observation[i] = state[i]


class Pendulum(NamedTuple):
    g: float = 10.0

    def reset(self, state: Array, stream: Array) -> None:
        state[0] = uniform(stream, -pi, pi)
        state[1] = uniform(stream, -1.0, 1.0)

    def step(self, state: Array, command: float, stream: Array) -> Outcome:
        angle, spin, dt = _wrap(state[0]), state[1], 0.05
        state[1] = _clip(spin + (1.5 * self.g * sincos(angle)[0] + 3.0 * command) * dt, 8.0)
        state[0] = angle + state[1] * dt
        return -(angle * angle + 0.1 * spin * spin + 0.001 * command * command), False

    def observe(self, state: Array, observation: Array, mask: Array) -> None:
        observation[1], observation[0] = sincos(state[0])
        observation[2] = state[1]


class Acrobot(NamedTuple):
    dt: float = 0.2

    def reset(self, state: Array, stream: Array) -> None:
        for i in range(4):
            state[i] = uniform(stream, -0.1, 0.1)

    def step(self, state: Array, command: float, stream: Array) -> Outcome:
        start = state[0], state[1], state[2], state[3]
        k1 = _acrobot_rates(start, command - 1.0)
        k2 = _acrobot_rates(_ahead(start, k1, self.dt / 2), command - 1.0)
        k3 = _acrobot_rates(_ahead(start, k2, self.dt / 2), command - 1.0)
        k4 = _acrobot_rates(_ahead(start, k3, self.dt), command - 1.0)
        end = _ahead(start, _ahead(_ahead(_ahead(k1, k2, 2.0), k3, 2.0), k4, 1.0), self.dt / 6)
        upper, lower = _wrap(end[0]), _wrap(end[1])
        state[0], state[1], state[2], state[3] = upper, lower, _clip(end[2], 4 * pi), _clip(end[3], 9 * pi)
        (sin1, cos1), (sin2, cos2) = sincos(upper), sincos(lower)
        raised = sin1 * sin2 - cos1 * (1.0 + cos2) > 1.0
        return (0.0 if raised else -1.0), raised

    def observe(self, state: Array, observation: Array, mask: Array) -> None:
        observation[1], observation[0] = sincos(state[0])
        observation[3], observation[2] = sincos(state[1])
        observation[4], observation[5] = state[2], state[3]


Four = tuple[float, float, float, float]


@portable
def _ahead(x: Four, rate: Four, dt: float) -> Four:
    return x[0] + dt * rate[0], x[1] + dt * rate[1], x[2] + dt * rate[2], x[3] + dt * rate[3]


@portable
def _acrobot_rates(x: Four, torque: float) -> Four:
    """Sutton and Barto's equations, for two links of unit mass, length and inertia."""
    upper, lower, upper_spin, lower_spin = x
    (sin1, cos1), (sin2, cos2) = sincos(upper), sincos(lower)
    d1, d2 = 3.5 + cos2, 1.25 + 0.5 * cos2
    phi2 = 4.9 * (sin1 * cos2 + cos1 * sin2)
    phi1 = 14.7 * sin1 + phi2 - sin2 * lower_spin * (0.5 * lower_spin + upper_spin)
    lower_turn = (d1 * (torque - 0.5 * upper_spin * upper_spin * sin2 - phi2) + d2 * phi1) / (
        1.25 * d1 - d2 * d2
    )
    return upper_spin, lower_spin, -(d2 * lower_turn + phi1) / d1, lower_turn


class MountainCar(NamedTuple):
    goal_velocity: float = 0.0
    continuous: bool = False

    def reset(self, state: Array, stream: Array) -> None:
        state[0], state[1] = uniform(stream, -0.6, -0.4), 0.0

    def step(self, state: Array, command: float, stream: Array) -> Outcome:
        push = 0.0015 * command if self.continuous else 0.001 * (command - 1.0)
        speed = _clip(state[1] + push - 0.0025 * sincos(3 * state[0])[1], 0.07)
        position = min(state[0] + speed, 0.6)
        if position <= -1.2:
            position, speed = -1.2, max(speed, 0.0)
        state[0], state[1] = position, speed
        arrived = position >= (0.45 if self.continuous else 0.5) and speed >= self.goal_velocity
        return ((100.0 if arrived else 0.0) - 0.1 * command * command if self.continuous else -1.0), arrived

    def observe(self, state: Array, observation: Array, mask: Array) -> None:
        observation[0], observation[1] = state[0], state[1]


class Table(NamedTuple):
    """A toy-text environment, from the transition table `P` that it publishes."""

    starts: Array  # [state], cumulative probabilities
    chances: Array  # [state, action, outcome], cumulative
    successors: Array
    rewards: Array
    terminal: Array
    masks: Array  # [state, action]

    def reset(self, state: Array, stream: Array) -> None:
        state[0] = _draw(self.starts, stream)

    def step(self, state: Array, command: float, stream: Array) -> Outcome:
        here, action = int(state[0]), int(command)
        outcome = _draw(self.chances[here, action], stream)
        state[0] = self.successors[here, action, outcome]
        return self.rewards[here, action, outcome], self.terminal[here, action, outcome]

    def observe(self, state: Array, observation: Array, mask: Array) -> None:
        here = int(state[0])
        for i in range(len(observation)):
            observation[i] = 0.0
        observation[here] = 1.0
        for i in range(len(mask)):
            mask[i] = self.masks[here, i]

    @classmethod
    def read(cls, env: Any) -> "Table":
        states, actions = int(env.observation_space.n), int(env.action_space.n)
        cells = [env.P[state][action] for state in range(states) for action in range(actions)]
        widest = max(map(len, cells))
        rows = [[*cell, *[(0, 0, 0, 0)] * (widest - len(cell))] for cell in cells]
        table = np.array(rows, np.float64).reshape(states, actions, widest, 4)
        chances, successors, rewards, terminal = np.moveaxis(table, -1, 0).copy()
        allowed = getattr(env, "action_mask", lambda state: [True] * actions)
        masks = np.array([allowed(state) for state in range(states)], np.bool_)
        starts = env.initial_state_distrib.cumsum()
        return cls(starts, chances.cumsum(-1), successors, rewards, terminal.astype(np.bool_), masks)


@portable
def _draw(cumulative: Array, stream: Array) -> int:
    point, index = uniform(stream) * cumulative[len(cumulative) - 1], 0
    while index < len(cumulative) - 1 and cumulative[index] <= point:
        index += 1
    return index


Dynamics = CartPole | Pendulum | Acrobot | MountainCar | Table

# By entry point: the dynamics, and the arguments that they cover.
_CLASSIC: dict[str, tuple[Dynamics, set[str]]] = {
    "cartpole:CartPoleEnv": (CartPole(), {"sutton_barto_reward"}),
    "pendulum:PendulumEnv": (Pendulum(), {"g"}),
    "acrobot:AcrobotEnv": (Acrobot(), set()),
    "mountain_car:MountainCarEnv": (MountainCar(), {"goal_velocity"}),
    "continuous_mountain_car:Continuous_MountainCarEnv": (MountainCar(continuous=True), {"goal_velocity"}),
}
_TABLES = {"frozen_lake:FrozenLakeEnv", "cliffwalking:CliffWalkingEnv", "taxi:TaxiEnv"}


def compiled_form(spec: EnvSpec, env: Env) -> Dynamics | None:
    """The compiled twin of a freshly made environment, if it has one."""
    if spec.additional_wrappers or not isinstance(spec.entry_point, str):
        return None
    package, _, name = spec.entry_point.rpartition(".")
    if package == "gymnasium.envs.classic_control" and name in _CLASSIC:
        default, covered = _CLASSIC[name]
        if spec.kwargs.keys() <= covered:
            # The defaults' types are the ones that the kernels were compiled for.
            changes = {key: type(getattr(default, key))(value) for key, value in spec.kwargs.items()}
            return default._replace(**changes)
    # A fickle passenger changes destination outside the table.
    if package == "gymnasium.envs.toy_text" and name in _TABLES and not spec.kwargs.get("fickle_passenger"):
        return Table.read(env.unwrapped)
    return None
