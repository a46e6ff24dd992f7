"""Finds out an environment's habits by playing a few steps, in a process that is thrown away afterwards."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from reinforced.agent.errors import EnvError
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.catalogue import shipped
from reinforced.environments.instance import Instance
from reinforced.environments.remote import Remote
from reinforced.environments.task import Recipe, Task
from reinforced.forks import ForkServer

_SHARING_STEPS = 16
_SEEDING_STEPS = 4
_LEAST_PATIENCE_SECONDS = 5

Trace = list[Any]


def studied(recipe: Recipe, forks: Callable[[], ForkServer], heartbeat: Heartbeat) -> Task:
    """A task with its habits. Those of Gymnasium's own environments are known."""
    if recipe.id in shipped():
        with closing(Instance.first(recipe)) as instance:
            return instance.task
    with closing(Remote(forks(), recipe.id, heartbeat, Trial, recipe)) as trial:
        return with_habits(trial)


def studied_here(recipe: Recipe) -> Task:
    with ExitStack() as stack:
        return studied(recipe, lambda: stack.enter_context(closing(ForkServer.here())), lambda: None)


def with_habits(trial: Remote) -> Task:
    began = time.monotonic()
    task: Task = trial.call("alone")
    if task.dynamics is not None:
        return task
    trial.ask("shares_process")
    try:
        shares = trial.answer(_LEAST_PATIENCE_SECONDS + 5 * (time.monotonic() - began))
    except (EnvError, TimeoutError):  # a second instance raised, crashed or waits for the first
        shares = False
    return replace(task, habits=task.habits._replace(shares_process=shares))


class Trial:
    def __init__(self, recipe: Recipe, heartbeat: Heartbeat) -> None:
        self.heartbeat, self.first = heartbeat, _build(recipe, seed=0)
        self.task = self.first.task
        self.undisturbed: Trace = []

    def as_built(self) -> Task:
        return self.task

    def _note(self, **habits: bool) -> None:
        self.task = replace(self.task, habits=self.task.habits._replace(**habits))

    def alone(self) -> Task:
        """With all of its habits that one instance shows."""
        with closing(self.first) as instance:
            self.undisturbed = self._play(instance, 1, _SHARING_STEPS)

            def second_episode(seeded: bool) -> Trace:
                self._play(instance, 2, _SEEDING_STEPS)
                return self._play(instance, 3, _SEEDING_STEPS, first=seeded)

            if (unseeded := second_episode(False)) != (seeded := second_episode(True)):
                # Some make a new generator in every `reset`, and so repeat themselves only with a seed.
                needs_seed = unseeded != second_episode(False) and seeded == second_episode(True)
                self._note(seeded_each=needs_seed, remembers=not needs_seed)
        return self.task

    def shares_process(self) -> bool:
        """Whether an instance plays the same with another beside it. If that cannot be told, it does not."""
        recipe = self.task.recipe
        with closing(_build(recipe, seed=0)) as instance, closing(_build(recipe, seed=1)) as other:
            generator = np.random.default_rng(4)
            other.reset(4)

            def disturb() -> None:
                drawn = np.random.get_state(), random.getstate()
                self._step(other, generator)
                np.random.set_state(drawn[0])
                random.setstate(drawn[1])

            return self._play(instance, 1, _SHARING_STEPS, between=disturb) == self.undisturbed

    def _play(
        self, instance: Instance, seed: int, steps: int, first: bool = True, between: Heartbeat = lambda: None
    ) -> Trace:
        generator = np.random.default_rng(seed)
        _seed_globals(seed)
        instance.reset(seed, first)
        trace: Trace = [instance.seen.tobytes()]
        for _ in range(steps):
            between()
            trace.append(self._step(instance, generator))
        return trace

    def _step(self, instance: Instance, generator: np.random.Generator) -> Trace:
        self.heartbeat()
        if instance.mask is not None:
            self._note(publishes_mask=True)
        reward, terminated, truncated = instance.step(
            self.task.spaces.random_action(generator, instance.mask)
        )
        outcome = [instance.seen.tobytes(), reward, terminated, truncated]
        if terminated or truncated:
            instance.reset(int(generator.integers(2**32)), first=True)
        return outcome

    def close(self) -> None:
        """`alone` closes the first instance."""


def _build(recipe: Recipe, seed: int) -> Instance:
    _seed_globals(seed)
    instance = Instance.first(recipe)
    instance.task = replace(instance.task, habits=instance.task.habits._replace(seeded_each=False))
    return instance


def _seed_globals(seed: int) -> None:
    """Drawing from the global generators is no sign of shared state."""
    np.random.seed(seed)
    random.seed(seed)
