"""Scores policies on episodes that training never saw."""

import math
from contextlib import suppress

import numpy as np

from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.rollouts.choice import Runner, Runners, share_out
from reinforced.agent.rollouts.steps import RUNNING, TRUNCATED
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.environments.scoring import gives_up, scored
from reinforced.environments.task import Task
from reinforced.outcome import Score, Scores
from reinforced.spec import Evaluation

_LANES = 8  # fixed, so that jobs with one evaluation seed meet the same episodes
_HORIZON = 512


class Examiner:
    """Plays every policy on the same episodes, in instances that training never touches."""

    def __init__(
        self, task: Task, settings: Evaluation, seed: int, purpose: Purpose, runners: Runners
    ) -> None:
        self.task, self.settings, self.runners = task, settings, runners
        # Side by side, instances that go through their data in order would all play its beginning.
        self.keys = keys(seed, purpose, 1 if task.habits.remembers else _LANES)[: settings.episodes]
        self.runner: Runner | None = None
        self.start: dict[str, Array] = {}

    def scores(self, policy: FrozenPolicy) -> Scores:
        actor, episodes = Actor.of(policy), self.settings.episodes
        greedy, sampled = self._score(actor, True, episodes), self._score(actor, False, episodes)
        try:
            random = self._score(Actor.random(self.task.spaces), False, episodes)
        except EnvError:  # it need not stand up to what no policy of ours does
            random = None
        return Scores(greedy=greedy, sampled=sampled, random=random)

    def ranking(self, policy: FrozenPolicy, episodes: int) -> float | None:
        score = self._score(Actor.of(policy), self.settings.mode == "greedy", episodes)
        return score.mean_of(self.settings.metric)

    def merit(self, policy: FrozenPolicy, episodes: int) -> float:
        """More is better. A policy under which the environment fails has none."""
        try:
            score = self.ranking(policy, episodes)
        except EnvError:
            self.close()
            score = None
        return -math.inf if score is None else score * self.settings.sign

    def _score(self, actor: Actor, greedy: bool, episodes: int) -> Score:
        runner, quota = self._at_the_start(), share_out(episodes, len(self.keys))
        returns, metrics, cuts = [], dict[str, list[Array]](), 0
        while quota.any() and not gives_up(cuts, self.task.cap):
            steps = runner.run(actor, quota, greedy)
            ended = (steps.ends != RUNNING) & (np.arange(_HORIZON) < steps.count[:, None])
            cut = ended & (steps.ends == TRUNCATED) & (steps.ages + 1 >= self.task.cut_at)
            returns.append(steps.totals[ended])
            for name, column in runner.metrics(np.flatnonzero(ended), [*metrics], self.settings.metric)[
                0
            ].items():
                metrics.setdefault(name, []).append(column)
            cuts += int(cut.sum())
            quota = steps.quota.copy()
        return scored(
            np.concatenate(returns), cuts, {name: np.concatenate(parts) for name, parts in metrics.items()}
        )

    def _at_the_start(self) -> Runner:
        if self.task.habits.remembers:
            self.close()
        if self.runner:
            self.runner.restore(self.start)
        else:
            self.runner = self.runners.open(self.task, self.keys, _HORIZON)
            self.start = self.runner.state()
        return self.runner

    def close(self) -> None:
        runner, self.runner = self.runner, None
        if runner:
            with suppress(EnvError):  # an environment that fails only as it closes does not undo the run
                runner.close()
