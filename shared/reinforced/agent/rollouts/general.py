"""Rollouts of any Gymnasium environment, with one network call for all lanes.

Simulators cannot be copied, so a checkpoint holds the commands of the episodes in progress. Each episode's
seed follows from its lane and number, and `restore` plays those commands again.
"""

import math
from typing import Any

import numpy as np

from reinforced.agent.errors import EnvError, blaming
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.rollouts.lanes import Lanes, begin_episode
from reinforced.agent.rollouts.sampling import act
from reinforced.agent.rollouts.steps import (
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Steps,
    ensure_finite,
    ensure_finite_observations,
    is_playing,
    record,
)
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.encoding import flat_mask
from reinforced.environments.factory import as_float
from reinforced.environments.task import Task

# These keep physics state across `reset`, so only a new instance repeats itself.
_REBUILT_EACH_EPISODE = ("gymnasium.envs.box2d.bipedal_walker:", "gymnasium.envs.box2d.car_racing:")


@kernel
def _begin(lanes: Lanes, lane: int) -> None:
    begin_episode(lanes, lane)


@kernel
def _act(actor: Actor, outputs: Array, greedy: bool, lanes: Lanes, steps: Steps, playing: Array) -> int:
    """Give each playing lane its command, list those lanes in `playing`, and count them."""
    count = 0
    for lane in range(len(playing)):
        if is_playing(steps, lane) and act(actor, outputs[lane], greedy, lanes, steps, lane):
            playing[count] = lane
            count += 1
    return count


@kernel
def _record(rewards: Array, ends: Array, lanes: Lanes, steps: Steps, playing: Array) -> int:
    """Move the lanes whose successors are wanted to the front of `playing`, and count them."""
    count = 0
    for lane in playing:
        if record(rewards[lane], ends[lane], lanes, steps, lane):
            playing[count] = lane
            count += 1
    return count


class GeneralRunner:
    def __init__(self, task: Task, keys: Array, horizon: int, heartbeat: Heartbeat) -> None:
        self.task, self.heartbeat, self.layout = task, heartbeat, task.spaces.layout()
        self.lanes = Lanes.create(keys, task.spaces, task.masked)
        self.steps = Steps.create(self.lanes, self.layout, horizon)
        # The kernels get no observations, so that they are compiled once for every type and shape.
        nothing = np.zeros(0)
        self.blind = (
            self.lanes._replace(observation=nothing),
            self.steps._replace(observations=nothing, successors=nothing),
        )
        self.read, self.decode = task.spaces.reader(), task.spaces.decoder()
        self.rebuilds = str(task.registration.entry_point).startswith(_REBUILT_EACH_EPISODE)
        self.commands: list[list[list[float]]] = [[] for _ in keys]
        self.envs = []
        for lane in range(len(keys)):
            heartbeat()
            with blaming(task.id):
                self.envs.append(task.make())
                self._restart(lane)

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        steps, seen = self.steps, self.lanes.observation
        steps.count[:], steps.quota[:] = 0, quota
        playing, rewards, ends = np.zeros_like(quota), np.zeros(len(quota)), np.zeros(len(quota), np.int8)
        for t in range(steps.ends.shape[1]):
            ensure_finite_observations(self.task.id, seen)
            if not (count := _act(actor, actor.outputs(seen), greedy, *self.blind, playing)):
                break
            self.heartbeat()
            steps.observations[:, t] = seen
            ended = self._step_lanes(playing[:count].tolist(), rewards, ends)
            if count := _record(rewards, ends, *self.blind, playing[:count]):
                steps.successors[playing[:count], t] = successors = seen[playing[:count]]
                ensure_finite_observations(self.task.id, successors)
            for lane in ended:
                with blaming(self.task.id):
                    self._restart(lane)
        ensure_finite(self.task.id, self.lanes, steps)
        return steps

    def _step_lanes(self, playing: list[int], rewards: Array, ends: Array) -> list[int]:
        """Carry out their commands, fill in what came of them, and list those whose episodes ended."""
        with blaming(self.task.id):
            actions, commands, ended = self.decode(self.lanes.command), self.lanes.command.tolist(), []
            for lane in playing:
                self.commands[lane].append(commands[lane])
                rewards[lane], ends[lane] = _, end = self._step(lane, actions[lane])
                if end != RUNNING:
                    ended.append(lane)
        return ended

    def _step(self, lane: int, action: Any) -> tuple[float, int]:
        observation, reward, terminated, truncated, info = self.envs[lane].step(action)
        if not math.isfinite(reward := as_float(reward)):
            raise EnvError(f"{self.task.id} gave a reward of {reward}")
        self.lanes.observation[lane] = self.read(observation)
        if terminated or truncated:
            return reward, TERMINATED if terminated else TRUNCATED
        if self.task.masked:
            self._read_mask(lane, info)
        return reward, RUNNING

    def _restart(self, lane: int) -> None:
        _begin(self.blind[0], lane)
        if self.rebuilds:
            self.envs[lane].close()
            self.envs[lane] = self.task.make()
        # Gymnasium hashes the seed, so its draws are unrelated to ours. Some environments take only 32 bits.
        observation, info = self.envs[lane].reset(seed=int(self.lanes.stream[lane, 0]) % 2**32)
        self.lanes.observation[lane] = self.read(observation)
        self.commands[lane] = []
        if self.task.masked:
            self._read_mask(lane, info)

    def _read_mask(self, lane: int, info: dict[str, Any]) -> None:
        if "action_mask" not in info:
            raise EnvError(f'{self.task.id} gave no info["action_mask"] to mask actions by')
        mask, choices = flat_mask(info["action_mask"]), self.layout.choices
        if len(mask) != choices.sum() or not np.logical_or.reduceat(mask, choices.cumsum() - choices).all():
            raise EnvError(
                f"{self.task.id} gave the mask {mask.tolist()}; it should have {choices.sum()} entries "
                "and allow an option in each part of the action"
            )
        self.lanes.mask[lane] = mask

    def state(self) -> dict[str, Array]:
        commands = np.array([row for lane in self.commands for row in lane])
        lanes = {name: array.copy() for name, array in self.lanes._asdict().items()}
        return lanes | {"commands": commands.reshape(-1, self.layout.action_size)}

    def restore(self, state: dict[str, Array]) -> int:
        saved, restarted = Lanes(*(state[name] for name in Lanes._fields)), 0
        self.lanes.episode[:] = saved.episode - 1
        for lane, commands in enumerate(np.split(state["commands"], saved.age.cumsum()[:-1])):
            if self._replay(lane, commands, saved):
                for ours, theirs in zip(self.lanes, saved, strict=True):
                    ours[lane] = theirs[lane]
                self.commands[lane] = commands.tolist()
            else:
                restarted += 1
                with blaming(self.task.id):
                    self._restart(lane)
        return restarted

    def _replay(self, lane: int, commands: Array, saved: Lanes) -> bool:
        """Whether playing the commands again leads to where the checkpoint was."""
        with blaming(self.task.id):
            self._restart(lane)
        total = 0.0
        for action in self.decode(commands):
            self.heartbeat()
            with blaming(self.task.id):
                reward, end = self._step(lane, action)
            if end != RUNNING:
                return False
            total += reward
        same_view = np.array_equal(self.lanes.observation[lane], saved.observation[lane])
        return same_view and total == saved.total[lane]

    def close(self) -> None:
        with blaming(self.task.id):
            for env in self.envs:
                env.close()
