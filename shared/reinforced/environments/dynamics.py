"""Compiled twins of Gymnasium's classic-control and table-driven environments.

Each is made from the original, whose spaces and parameters it takes.
"""

from collections.abc import Callable
from math import pi
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from reinforced.agent.kernels.trigonometry import sincos
from reinforced.compiled import CompiledEnv, Rng
from reinforced.compiled.rng import Array
from reinforced.environments.factory import Env, wrappers

Outcome = tuple[float, bool]


def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


def _wrap(angle: float) -> float:
    return angle if abs(angle) <= pi else (angle + pi) % (2 * pi) - pi


def _numbers(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, "f8") for name in names])


class Twin(CompiledEnv):
    def __init__(self, original: Any) -> None:
        self.observation_space, self.action_space = original.observation_space, original.action_space


class CartPole(Twin):
    State = _numbers("x", "speed", "angle", "spin")

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.sutton_barto_reward = bool(original._sutton_barto_reward)

    def start(self, state: Any, rng: Rng) -> None:
        state.x, state.speed = rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05)
        state.angle, state.spin = rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05)

    def advance(self, state: Any, action: int, rng: Rng) -> Outcome:
        mass, pole_mass, half_length, dt = 1.1, 0.1, 0.5, 0.02
        sine, cosine = sincos(state.angle)
        push = (20.0 * action - 10.0 + pole_mass * half_length * state.spin * state.spin * sine) * (1 / mass)
        turn = (9.8 * sine - cosine * push) / (half_length * (4 / 3 - pole_mass / mass * cosine * cosine))
        state.x += dt * state.speed
        state.speed += dt * (push - pole_mass * half_length / mass * turn * cosine)
        state.angle += dt * state.spin
        state.spin += dt * turn
        fell = abs(state.x) > 2.4 or abs(state.angle) > pi / 15
        return ((-1.0 if fell else 0.0) if self.sutton_barto_reward else 1.0), fell

    def observe(self, state: Any, observation: Array) -> None:
        observation[0], observation[1], observation[2], observation[3] = (
            state.x,
            state.speed,
            state.angle,
            state.spin,
        )


class Pendulum(Twin):
    State = _numbers("angle", "spin")

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.g = float(original.g)

    def start(self, state: Any, rng: Rng) -> None:
        state.angle, state.spin = rng.uniform(-pi, pi), rng.uniform(-1.0, 1.0)

    def advance(self, state: Any, action: Array, rng: Rng) -> Outcome:
        angle, spin, torque, dt = _wrap(state.angle), state.spin, action[0], 0.05
        state.spin = _clip(spin + (1.5 * self.g * sincos(angle)[0] + 3.0 * torque) * dt, 8.0)
        state.angle = angle + state.spin * dt
        return -(angle * angle + 0.1 * spin * spin + 0.001 * torque * torque), False

    def observe(self, state: Any, observation: Array) -> None:
        observation[1], observation[0] = sincos(state.angle)
        observation[2] = state.spin


class Acrobot(Twin):
    State = _numbers("upper", "lower", "upper_spin", "lower_spin")

    def start(self, state: Any, rng: Rng) -> None:
        state.upper, state.lower = rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1)
        state.upper_spin, state.lower_spin = rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1)

    def advance(self, state: Any, action: int, rng: Rng) -> Outcome:
        now, torque, dt = (state.upper, state.lower, state.upper_spin, state.lower_spin), action - 1.0, 0.2
        k1 = _acrobot_rates(now, torque)
        k2 = _acrobot_rates(_ahead(now, k1, dt / 2), torque)
        k3 = _acrobot_rates(_ahead(now, k2, dt / 2), torque)
        k4 = _acrobot_rates(_ahead(now, k3, dt), torque)
        end = _ahead(now, _ahead(_ahead(_ahead(k1, k2, 2.0), k3, 2.0), k4, 1.0), dt / 6)
        state.upper, state.lower = _wrap(end[0]), _wrap(end[1])
        state.upper_spin, state.lower_spin = _clip(end[2], 4 * pi), _clip(end[3], 9 * pi)
        (sin1, cos1), (sin2, cos2) = sincos(state.upper), sincos(state.lower)
        raised = sin1 * sin2 - cos1 * (1.0 + cos2) > 1.0
        return (0.0 if raised else -1.0), raised

    def observe(self, state: Any, observation: Array) -> None:
        observation[1], observation[0] = sincos(state.upper)
        observation[3], observation[2] = sincos(state.lower)
        observation[4], observation[5] = state.upper_spin, state.lower_spin


Four = tuple[float, float, float, float]


def _ahead(x: Four, rate: Four, dt: float) -> Four:
    return x[0] + dt * rate[0], x[1] + dt * rate[1], x[2] + dt * rate[2], x[3] + dt * rate[3]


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


class MountainCar(Twin):
    State = _numbers("position", "speed")

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        self.goal_position, self.goal_velocity = float(original.goal_position), float(original.goal_velocity)

    def start(self, state: Any, rng: Rng) -> None:
        state.position = rng.uniform(-0.6, -0.4)

    def advance(self, state: Any, action: Any, rng: Rng) -> Outcome:
        return -1.0, self.drive(state, 0.001 * (action - 1.0))

    def drive(self, state: Any, push: float) -> bool:
        """Whether it has arrived."""
        state.speed = _clip(state.speed + push - 0.0025 * sincos(3 * state.position)[1], 0.07)
        state.position = min(state.position + state.speed, 0.6)
        if state.position <= -1.2:
            state.position, state.speed = -1.2, max(state.speed, 0.0)
        return bool(state.position >= self.goal_position and state.speed >= self.goal_velocity)

    def observe(self, state: Any, observation: Array) -> None:
        observation[0], observation[1] = state.position, state.speed


class ContinuousMountainCar(MountainCar):
    def advance(self, state: Any, action: Array, rng: Rng) -> Outcome:
        arrived = self.drive(state, 0.0015 * action[0])
        return (100.0 if arrived else 0.0) - 0.1 * action[0] * action[0], arrived


class Table(Twin):
    """A toy-text environment, from the transition table `P` that it publishes."""

    State = _numbers("cell")

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        states, actions = int(original.observation_space.n), int(original.action_space.n)
        cells = [original.P[state][action] for state in range(states) for action in range(actions)]
        widest = max(map(len, cells))
        rows = [[*cell, *[(0, 0, 0, 0)] * (widest - len(cell))] for cell in cells]
        # Each is [state, action, outcome], and the chances are cumulative.
        table = np.array(rows, np.float64).reshape(states, actions, widest, 4)
        chances, self.successors, self.rewards, self.terminal = np.moveaxis(table, -1, 0).copy()
        self.chances, self.starts = chances.cumsum(-1), original.initial_state_distrib.cumsum()
        allowed = getattr(original, "action_mask", lambda state: [True] * actions)
        self.masks = np.array([allowed(state) for state in range(states)], np.bool_)

    def start(self, state: Any, rng: Rng) -> None:
        state.cell = _draw(self.starts, rng)

    def advance(self, state: Any, action: int, rng: Rng) -> Outcome:
        here = int(state.cell)
        outcome = _draw(self.chances[here, action], rng)
        state.cell = self.successors[here, action, outcome]
        return self.rewards[here, action, outcome], self.terminal[here, action, outcome] > 0

    def observe(self, state: Any, observation: Array) -> None:
        observation[0] = state.cell

    def allow(self, state: Any, mask: Array) -> None:
        for i in range(len(mask)):
            mask[i] = self.masks[int(state.cell), i]


def _draw(cumulative: Array, rng: Rng) -> int:
    point, index = rng.random() * cumulative[len(cumulative) - 1], 0
    while index < len(cumulative) - 1 and cumulative[index] <= point:
        index += 1
    return index


# By entry point, within `gymnasium.envs`.
_TWINS: dict[str, type[Twin]] = {
    "classic_control.cartpole:CartPoleEnv": CartPole,
    "classic_control.pendulum:PendulumEnv": Pendulum,
    "classic_control.acrobot:AcrobotEnv": Acrobot,
    "classic_control.mountain_car:MountainCarEnv": MountainCar,
    "classic_control.continuous_mountain_car:Continuous_MountainCarEnv": ContinuousMountainCar,
    "toy_text.frozen_lake:FrozenLakeEnv": Table,
    "toy_text.cliffwalking:CliffWalkingEnv": Table,
    "toy_text.taxi:TaxiEnv": Table,
}


def why_plain(env: Env) -> str | None:
    """What keeps a CompiledEnv from being compiled, since only Python could run it."""
    for layer in wrappers(env):
        if type(layer) not in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
            return f"it is wrapped in {type(layer).__name__}"
    changed = (
        name
        for name in ("reset", "step")
        if getattr(type(env.unwrapped), name) is not getattr(CompiledEnv, name)
    )
    return next((f"it has a {name} of its own" for name in changed), None)


def compiled_form(spec: EnvSpec, env: Env) -> Callable[[], CompiledEnv] | None:
    """What gives a freshly made environment's compiled form, if it has one."""
    if isinstance(inner := env.unwrapped, CompiledEnv):
        return None if why_plain(env) else lambda: inner
    twin = _TWINS.get(str(spec.entry_point).removeprefix("gymnasium.envs."))
    # A fickle passenger changes destination outside the table.
    if twin is None or spec.additional_wrappers or spec.kwargs.get("fickle_passenger"):
        return None
    return lambda: twin(inner)
