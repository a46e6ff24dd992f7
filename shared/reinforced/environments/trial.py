"""Finds out an environment's habits by playing a few steps, in a process that is thrown away afterwards."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from reinforced.agent.errors import EnvError
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments import fingerprint
from reinforced.environments.catalogue import shipped
from reinforced.environments.instance import Instance
from reinforced.environments.randomness import WatchedGlobals
from reinforced.environments.remote import Remote
from reinforced.environments.task import Habits, Recipe, Task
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
    if task.compiled:
        return task
    trial.ask("shares_process")
    try:
        shares = trial.answer(_LEAST_PATIENCE_SECONDS + 5 * (time.monotonic() - began))
    except (EnvError, TimeoutError):  # a second instance raised, crashed or waits for the first
        trial.child.kill()
        shares = False
    return replace(task, habits=task.habits._replace(shares_process=shares))


class Trial:
    def __init__(self, recipe: Recipe, heartbeat: Heartbeat) -> None:
        self.heartbeat, self.first = heartbeat, _build(recipe)
        self.task, self.saw_mask = self.first.task, self.first.task.habits.publishes_mask
        self.undisturbed: list[Trace] = []

    def as_built(self) -> Task:
        return self.task

    def alone(self) -> Task:
        """With all of its habits that one instance shows."""
        with closing(self.first) as instance:
            if self.task.compiled:  # all of its state is in `State`
                return replace(self.task, habits=Habits(publishes_mask=self.saw_mask))
            self.undisturbed = list(islice(self._endlessly(instance, 1), _SHARING_STEPS))
            seeded_each = self._needs_seeds(instance)
            remembers = not seeded_each and self._second(instance, False) != self._second(instance, True)
        assert isinstance(instance.globals, WatchedGlobals)
        habits = Habits(seeded_each, remembers, True, self.saw_mask, *instance.globals.used)
        return replace(self.task, habits=habits)

    def _needs_seeds(self, instance: Instance) -> bool:
        """Some make a new generator in every `reset`: without a seed, from chance or from a constant."""
        opening = partial(self._opening, instance)
        seeded, unseeded, following = opening(2, True), opening(3, False), opening(4, False)
        if unseeded == following:
            state = fingerprint.of_instance(instance.env)
            stands_still = opening(5, False) == unseeded and fingerprint.of_instance(instance.env) == state
            return stands_still and seeded != opening(3, True)
        return seeded == opening(2, True) and unseeded != opening(3, False)

    def _second(self, instance: Instance, seeded: bool) -> Trace:
        self._opening(instance, 2, True)
        return [self._opening(instance, 3, seeded), fingerprint.of_instance(instance.env)]

    def shares_process(self) -> bool:
        """Whether an instance plays the same with another beside it. If that cannot be told, it does not."""
        with closing(_build(self.task.recipe)) as instance, closing(_build(self.task.recipe)) as other:
            pairs = zip(self._endlessly(instance, 1), self._endlessly(other, 100), strict=True)
            trace, common = [], []
            for step, _ in islice(pairs, _SHARING_STEPS):
                trace.append(step)
                if len(trace) % 5 == 1:
                    common.append(fingerprint.of_classes(instance.env))
        return trace == self.undisturbed and all(each == common[0] for each in common)

    def _opening(self, instance: Instance, seed: int, seeded: bool) -> Trace:
        return list(islice(self._episode(instance, seed, seeded, actions=0), _SEEDING_STEPS))

    def _endlessly(self, instance: Instance, first_seed: int) -> Iterator[Trace]:
        for seed in count(first_seed):
            yield from self._episode(instance, seed, True, actions=seed)

    def _episode(self, instance: Instance, seed: int, seeded: bool, actions: int) -> Iterator[Trace]:
        generator, ends = np.random.default_rng(actions), [False]
        instance.reset(seed, seeded)
        while not any(ends):
            self.heartbeat()
            before, self.saw_mask = instance.seen.tobytes(), self.saw_mask or instance.mask is not None
            reward, *ends = instance.step(self.task.spaces.random_action(generator, instance.mask))
            yield [before, instance.seen.tobytes(), reward, ends]

    def close(self) -> None:
        """`alone` closes the first instance."""


def _build(recipe: Recipe) -> Instance:
    """Seeded once, as is the convention, and with global generators of its own that tell if they are used."""
    watched = WatchedGlobals()
    first: Instance = watched.call(Instance.first, recipe)
    habits = first.task.habits._replace(seeded_each=False)
    instance = Instance(replace(first.task, habits=habits), first.env)
    instance.globals, instance.call, watched.used = watched, watched.call, (False, False)
    return instance
