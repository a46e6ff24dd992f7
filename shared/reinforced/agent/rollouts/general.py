"""Rollouts of any Gymnasium environment, with one network call for all lanes.

Simulators cannot be copied, so a checkpoint holds the commands of the episodes in progress. Each episode's
seed follows from its lane and number, and `restore` plays those commands again.
"""

from array import array
from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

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
    is_playing,
    record,
)
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.instance import Instance
from reinforced.environments.metrics import Columns, Notes, numbers_in
from reinforced.environments.task import Task

_MOST_SKIPPED_EPISODES = 100_000  # in a lane, so that a resume takes seconds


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
        self.decode = task.spaces.decoder()
        self.commands = [array("d") for _ in keys]
        self.notes = Notes()
        self.instances: list[Instance] = []
        with ExitStack() as stack:
            for lane in range(len(keys)):
                heartbeat()
                self.instances.append(stack.enter_context(closing(Instance(task))))
                self._restart(lane)
            self.opened = stack.pop_all()

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        steps, seen = self.steps, self.lanes.observation
        steps.count[:], steps.quota[:], self.notes = 0, quota, Notes()
        playing, rewards, ends = np.zeros_like(quota), np.zeros(len(quota)), np.zeros(len(quota), np.int8)
        for t in range(steps.ends.shape[1]):
            self._ensure_finite(slice(None))
            if not (count := _act(actor, actor.outputs(seen), greedy, *self.blind, playing)):
                break
            self.heartbeat()
            steps.observations[:, t] = seen
            ended = self._step_lanes(playing[:count].tolist(), rewards, ends)
            if count := _record(rewards, ends, *self.blind, playing[:count]):
                self._ensure_finite(playing[:count])
                steps.successors[playing[:count], t] = seen[playing[:count]]
            for lane in ended:
                if self.task.recipe.records_metrics and (found := numbers_in(self.instances[lane].info)):
                    self.notes[lane * steps.ends.shape[1] + t] = found
                self._restart(lane)
        ensure_finite(self.task.id, self.lanes, steps)
        return steps

    def metrics(self, slots: Array, known: Sequence[str], ranking: str | None) -> tuple[Columns, bool]:
        return self.notes.columns(slots, known, ranking)

    def _ensure_finite(self, lanes: slice | Array) -> None:
        if not np.isfinite(self.lanes.observation[lanes]).all():
            for lane in np.arange(len(self.instances))[lanes]:
                self.instances[lane].ensure_finite()

    def _step_lanes(self, playing: list[int], rewards: Array, ends: Array) -> list[int]:
        """Carry out their commands, fill in what came of them, and list those whose episodes ended."""
        actions, commands, ended = self.decode(self.lanes.command), self.lanes.command.tolist(), []
        for lane in playing:
            self.commands[lane].fromlist(commands[lane])
            rewards[lane], terminated, truncated = self.instances[lane].step(actions[lane])
            self._look(lane)
            ends[lane] = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
            if terminated or truncated:
                ended.append(lane)
        return ended

    def _look(self, lane: int) -> None:
        instance = self.instances[lane]
        self.lanes.observation[lane] = instance.seen
        if self.task.mask_source:
            self.lanes.mask[lane] = True if instance.mask is None else instance.mask

    def _restart(self, lane: int) -> None:
        _begin(self.blind[0], lane)
        # Gymnasium hashes the seed, so its draws are unrelated to ours. Some environments take only 32 bits.
        self.instances[lane].reset(
            int(self.lanes.stream[lane, 0]) % 2**32, first=self.lanes.episode[lane] == 1
        )
        self._look(lane)
        self.commands[lane] = array("d")

    def state(self) -> dict[str, Array]:
        commands = np.frombuffer(b"".join(self.commands))
        lanes = {name: array.copy() for name, array in self.lanes._asdict().items()}
        return lanes | {"commands": commands.reshape(-1, self.layout.action_size)}

    def restore(self, state: dict[str, Array]) -> int:
        saved, restarted = Lanes(*(state[name] for name in Lanes._fields)), 0
        for lane, commands in enumerate(np.split(state["commands"], saved.age.cumsum()[:-1])):
            self._seek(lane, saved.episode[lane])
            if self._replay(lane, commands, saved):
                for ours, theirs in zip(self.lanes, saved, strict=True):
                    ours[lane] = theirs[lane]
                self.commands[lane] = array("d", commands.tobytes())
            else:
                restarted += 1
                self._restart(lane)
        return restarted

    def _seek(self, lane: int, episode: int) -> None:
        """Begin that episode. Unless each has a seed, the resets before it may move some data on."""
        begun = self.lanes.episode
        if self.instances[lane].age or begun[lane] > episode:
            begun[lane] = 0
        while begun[lane] < episode:
            self.heartbeat()
            if self.task.habits.seeded_each or begun[lane] >= _MOST_SKIPPED_EPISODES:
                begun[lane] = episode - 1
            self._restart(lane)

    def _replay(self, lane: int, commands: Array, saved: Lanes) -> bool:
        """Whether playing the commands again leads to where the checkpoint was."""
        instance, total = self.instances[lane], 0.0
        for action, command in zip(self.decode(commands), commands, strict=True):
            self.heartbeat()
            if instance.mask is not None and not self.layout.allows(instance.mask, command):
                return False
            reward, terminated, truncated = instance.step(action)
            if terminated or truncated:
                return False
            total += reward
        self._look(lane)
        same_view = np.array_equal(self.lanes.observation[lane], saved.observation[lane])
        return same_view and total == saved.total[lane]

    def close(self) -> None:
        self.opened.close()
