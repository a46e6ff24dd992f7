"""Plays a downloaded policy in Gymnasium itself."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from reinforced.environments import arguments, factory
from reinforced.environments.catalogue import is_bundled
from reinforced.environments.instance import Instance
from reinforced.environments.metrics import as_columns, numbers_in
from reinforced.environments.scoring import gives_up, scored
from reinforced.environments.task import Recipe, Task
from reinforced.environments.trial import studied_here
from reinforced.outcome import Score
from reinforced.policy import ExportedPolicy
from reinforced.spec.validation import SpecError, suggest

Player = Callable[[Instance], Any]


def evaluate(
    policy: ExportedPolicy,
    episodes: int = 100,
    seed: int = 0,
    sample: bool = False,
    env_kwargs: dict[str, Any] | None = None,
) -> Score:
    """Score a policy on its environment, with `env_kwargs` laid over the arguments that it had."""
    policy.generator = _generator(seed)
    return _score(task_of(policy, env_kwargs), player(policy, sample), episodes, seed)


def evaluate_random(
    policy: ExportedPolicy, episodes: int = 100, seed: int = 0, env_kwargs: dict[str, Any] | None = None
) -> Score:
    """What random actions score on the episodes that `evaluate` plays."""
    task, generator = task_of(policy, env_kwargs), _generator(seed)
    return _score(task, lambda env: task.spaces.random_action(generator, env.mask), episodes, seed)


def player(policy: ExportedPolicy, sample: bool) -> Player:
    def act(env: Instance) -> Any:
        mask = np.ones(env.choices.sum()) if env.mask is None else env.mask
        action = policy.act(env.observation, sample, mask)
        return np.asarray(action, env.task.spaces.action.dtype)[()] if isinstance(action, int) else action

    return act


def task_of(policy: ExportedPolicy, env_kwargs: dict[str, Any] | None = None) -> Task:
    described = policy.description
    if (env_id := described["env"]) not in gymnasium.registry:
        fix = (
            "give its file or folder with --code"
            if is_bundled(env_id)
            else suggest(env_id, gymnasium.registry)
        )
        message = f"{env_id} is not registered here; {fix}"
        raise SpecError.at("env", env_id, message)
    env = factory.described(env_id)
    # A policy file may come from anyone, so it gets no more say than a request does.
    for name, value in described["env_kwargs"].items():
        if name not in env.kwargs or arguments.is_out_of_bounds(env_id, name, value):
            raise SpecError.at(f"env_kwargs.{name}", value, "a policy file may not set this argument")
    changes = arguments.checked(env_kwargs or {}, env)
    cap, masked = described["max_episode_steps"], described["action_mask"]
    task = studied_here(
        Recipe(env_id, described["env_kwargs"], cap, masked, described.get("ignored_observations", []))
    )
    if env_kwargs:
        task = studied_here(task.with_arguments({name: changes[name] for name in env_kwargs}))
    if space := task.spaces.why_unlike(described):
        raise SpecError.at("env_kwargs", env_kwargs, f"{env_id}'s {space} is not the one that the policy has")
    return task


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[1]))


def _score(task: Task, act: Player, episodes: int, seed: int) -> Score:
    returns, metrics, cut = [], [], 0
    with closing(Instance(task)) as env:
        for episode_seed in np.random.SeedSequence(seed, spawn_key=[0]).generate_state(episodes).tolist():
            env.reset(episode_seed)
            total, terminated, truncated = 0.0, False, False
            while not (terminated or truncated):
                reward, terminated, truncated = env.step(act(env))
                total += reward
            returns.append(total)
            metrics.append(numbers_in(env.info) if task.is_own else {})
            cut += not terminated and env.age >= task.cut_at
            if gives_up(cut, task.cap):
                break
    return scored(returns, cut, as_columns(metrics, [], None)[0])
