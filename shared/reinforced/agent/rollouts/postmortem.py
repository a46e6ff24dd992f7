"""Why a compiled lane stopped. Compiled code cannot say, so the episode is played again in plain Python."""

from contextlib import closing

import numpy as np

from reinforced.agent.errors import BadValue, Diverged, EnvError
from reinforced.agent.kernels.rng import episode_seed
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import BAD_STEP, Steps
from reinforced.compiled import resume
from reinforced.environments.instance import Instance
from reinforced.environments.task import Task


def ensure_sound(task: Task, lanes: Lanes, steps: Steps, before: Lanes) -> None:
    """`before` has the states and streams from which the rollout began."""
    if not steps.faulty.any():
        return
    lane = int(steps.faulty.argmax())
    if steps.faulty[lane] != BAD_STEP:
        raise Diverged.in_the("policy's output")
    if task.has_twin:
        raise EnvError(f"{task.id} gave a reward or an observation that is NaN, infinite or too large")
    with closing(Instance(task)) as instance:
        _play_again(instance, lanes, steps, before, lane)
    raise BadValue(
        f"{task.id} raised, or gave an unfit value, at step {int(lanes.age[lane]) + 1} of an episode. "
        "As plain Python it did not; `reinforced check` compares the two"
    )


def _play_again(instance: Instance, lanes: Lanes, steps: Steps, before: Lanes, lane: int) -> None:
    spaces, now = instance.task.spaces, steps.count[lane]
    with np.errstate(over="ignore"):
        instance.reset(int(episode_seed(lanes.key[lane], lanes.episode[lane])))
    instance.ensure_finite()
    if (began := now - lanes.age[lane]) < 0:
        resume(instance.env.unwrapped, before.state[lane], before.stream[lane, 1])
        instance.age = -began
    for action in spaces.decoder()(spaces.layout().commands(steps.actions[lane, max(began, 0) : now + 1])):
        instance.step(action)
        instance.ensure_finite()
