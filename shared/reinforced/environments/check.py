"""Tries an environment as a job would. Only what would spoil training fails."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import check_env

from reinforced.agent.errors import EnvError, blaming
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.rollouts.choice import Runner, Runners
from reinforced.agent.rollouts.steps import RUNNING, Steps
from reinforced.agent.survey import complete
from reinforced.compiled.comparison import compare, speed
from reinforced.environments.inspection import Unfit
from reinforced.environments.task import Recipe, Task
from reinforced.environments.trial import studied

_LANES, _HORIZON = 2, 50
_PLAYED_STEPS, _COMPARED_STEPS = 1200, 600  # in each lane, if there is time
_SECONDS = 10
_FIX = "draw all randomness from self.np_random, call super().reset(seed=seed), and keep nothing across reset"
_MASKS = {"info": "info", "observation": "the observation", "method": "action_masks()"}


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str
    warning: bool = False  # it trains, but there is something to know


def check(env_id: str, env_kwargs: dict[str, Any] | None = None) -> list[Finding]:
    """Raises SpecError if the environment or an argument is unknown."""
    with closing(Runners(1, lambda: None, None)) as runners:
        try:
            spec = complete({"env": env_id, "env_kwargs": env_kwargs or {}, "seed": 0})
        except Unfit as error:
            return [
                Finding(
                    "builds",
                    False,
                    "\n".join(filter(None, [error.faults[0].message, error.faults[0].traceback])),
                )
            ]
        try:
            task = studied(Recipe.of(spec), runners.forks, runners.heartbeat)
            trials = _Trials(replace(task, compiled=False), runners)
            findings = [Finding("builds", True, "; ".join(_facts(task))), trials.plays()]
        except EnvError as error:
            return [Finding("builds", True, "it can be made"), Finding("plays", False, _explained(error))]
        findings += _compiles(task, runners)
        return [*findings, *map(_advise, (trials.valid, trials.repeatable, trials.resumable))]


def _compiles(task: Task, runners: Runners) -> list[Finding]:
    if task.why_plain:
        return [
            Finding("compiles", True, f"it would train as plain Python, since {task.why_plain}", warning=True)
        ]
    if task.has_twin or not task.compiled:
        return []
    try:
        compare(task, runners)
        return [
            Finding("compiles", True, f"{speed(task, runners):,.0f} steps a second, with the same numbers")
        ]
    except EnvError as error:
        return [Finding("compiles", False, _explained(error))]


def _explained(error: EnvError) -> str:
    return f"{error}\n{error.traceback}" if error.traceback else str(error)


def _facts(task: Task) -> Iterator[str]:
    yield f"observations {task.spaces.observation}, actions {task.spaces.action}"
    if task.recipe.ignored:
        yield f"left out: {', '.join(task.recipe.ignored)}"
    if task.mask_source:
        yield f"masks from {_MASKS[task.mask_source]}"
    if not task.habits.shares_process:
        yield "each instance gets a process of its own"


def _advise(trial: Callable[[], str]) -> Finding:
    try:
        return Finding(trial.__name__, True, trial())
    except EnvError as error:
        return Finding(trial.__name__, True, str(error), warning=True)


class _Trials:
    def __init__(self, task: Task, runners: Runners) -> None:
        self.task, self.runners, self.actor = task, runners, Actor.random(task.spaces)
        self.rollouts = _COMPARED_STEPS // _HORIZON

    def plays(self) -> Finding:
        """At least to an episode's end, where many faults lie."""
        rollouts, episodes, names, began = 0, 0, list[str](), time.perf_counter()
        with self._runner() as runner:
            while (seconds := time.perf_counter() - began) < _SECONDS and (
                not episodes or rollouts * _HORIZON < _PLAYED_STEPS
            ):
                episodes += len(ended := np.flatnonzero(self._rollout(runner).ends != RUNNING))
                names = list(runner.metrics(ended, names, None)[0])
                rollouts += 1
        self.rollouts = max(1, min(self.rollouts, int(rollouts / seconds)))
        steps = rollouts * _LANES * _HORIZON
        detail = f"{steps / seconds:,.0f} steps a second through Gymnasium"
        if not episodes or (
            self.task.own_limit is None and episodes == _LANES and steps >= _LANES * self.task.cap
        ):
            return Finding(
                "plays", True, f"{detail}, but no episode ended in {steps // _LANES:,} steps", True
            )
        return Finding("plays", True, detail + (f"; metrics: {', '.join(names)}" if names else ""))

    def valid(self) -> str:
        with warnings.catch_warnings(action="ignore"), blaming(self.task.id), self.task.recipe.make() as env:
            check_env(env, skip_render_check=True, skip_close_check=True)
        return "passes Gymnasium's own checks"

    def repeatable(self) -> str:
        with self._runner() as first, self._runner() as second:
            if self._play(first) != self._play(second):
                raise EnvError(f"the same seeds and actions gave different episodes; {_FIX}")
        return "the same seeds and actions give the same episodes"

    def resumable(self) -> str:
        with self._runner() as first, self._runner() as second:
            self._play(first)
            if second.restore(first.state()) or self._play(first) != self._play(second):
                raise EnvError(
                    f"an episode depends on those before it, so a resumed job would differ; {_FIX}"
                )
        return "a new instance can take over an episode in progress"

    def _runner(self) -> closing[Runner]:
        return closing(self.runners.open(self.task, keys(0, Purpose.TRAINING, _LANES), _HORIZON))

    def _rollout(self, runner: Runner) -> Steps:
        return runner.run(self.actor, np.full(_LANES, _HORIZON), greedy=False)

    def _play(self, runner: Runner) -> bytes:
        rollouts = (self._rollout(runner) for _ in range(self.rollouts))
        return b"".join(
            part.tobytes() for steps in rollouts for part in (steps.observations, steps.rewards, steps.ends)
        )
