"""What an environment is like, found by building it in a process of its own."""

from contextlib import closing, suppress
from typing import Any

import gymnasium

from reinforced.agent.errors import BadValue, EnvError, blaming, tail
from reinforced.agent.rollouts.choice import Runners
from reinforced.compiled.comparison import compare
from reinforced.environments import arguments, factory
from reinforced.environments.catalogue import EnvInfo
from reinforced.environments.remote import Remote
from reinforced.environments.task import Recipe, Task
from reinforced.environments.trial import Trial, with_habits
from reinforced.forks import ForkServer
from reinforced.spec import limits
from reinforced.spec.validation import Fault, SpecError

_MAX_CHARACTERS = 10_000


class Unfit(SpecError):
    """The request is in order, but the environment is not."""

    def __init__(self, env_id: str, error: EnvError) -> None:
        trace = error.traceback and tail(error.traceback, _MAX_CHARACTERS)
        message = tail(str(error), _MAX_CHARACTERS)
        super().__init__([Fault(field="env", value=env_id, message=message, traceback=trace)])


def inspect(env_id: str, kwargs: dict[str, Any], forks: ForkServer) -> EnvInfo:
    """Raises SpecError with the reason why it cannot be trained on. The id must be registered."""
    try:
        with blaming(env_id):
            env = factory.described(env_id)
        recipe = Recipe(env_id, arguments.checked(kwargs, env), None, masked=True)
        with closing(Remote(forks, env_id, lambda: None, Trial, recipe)) as trial:
            task: Task = trial.call("as_built")
            with suppress(BadValue):  # what goes wrong in an episode is for the job to report, with its log
                task = with_habits(trial)
        if task.compiled:
            _try_compiled(task, forks)
    except EnvError as error:
        raise Unfit(env_id, error) from None
    return _described(task, env)


def _try_compiled(task: Task, forks: ForkServer) -> None:
    """So that a mistake is refused, and the job finds it in the cache. Rounding may differ, and grow."""
    if not task.has_twin:
        with closing(Runners(1, lambda: None, forks)) as runners, suppress(BadValue):
            compare(task, runners, horizon=32, tolerance=1e-3)


def _described(task: Task, env: EnvInfo) -> EnvInfo:
    facts = {
        "observation_space": _summary(task.spaces.observation),
        "action_space": _summary(task.spaces.action),
        "observation_size": task.spaces.observation_size,
        "output_size": task.spaces.layout().output_size,
        "observation_keys": list(task.observation_keys),
        "unreadable": [key for key, readable in task.observation_keys.items() if not readable],
        "max_episode_steps": task.own_limit and min(task.own_limit, limits.MAX_EPISODE_STEPS),
        "reward_threshold": task.reward_threshold,
        "action_mask": task.habits.publishes_mask,
        "shares_process": task.habits.shares_process,
        "compiled": task.compiled,
    }
    return EnvInfo.model_validate(env.model_dump() | facts)


def _summary(space: gymnasium.Space[Any]) -> str:
    return f"Box{list(space.shape)}" if isinstance(space, gymnasium.spaces.Box) else str(space)[:200]
