"""Counts a run's steps and episodes, keeps the training mean, and says when to stop."""

import math
from dataclasses import dataclass, field

import numpy as np

from reinforced.agent.kernels.jit import Array
from reinforced.agent.learner import Diagnostics
from reinforced.agent.rollouts.batch import Batch
from reinforced.outcome import EPISODE_FIELDS, Progress, StopReason, UpdateMetrics
from reinforced.spec import Stop

WINDOW = 100  # episodes
_CERTAIN = 0.01  # of the first entropy, for discrete actions

_EPISODE = np.dtype(EPISODE_FIELDS)


@dataclass
class Scoreboard:
    """Plain numbers and lists, so that it is its own checkpoint."""

    steps: int = 0
    episodes: int = 0
    updates: int = 0
    seconds: float = 0.0
    # Of the fewest latest updates that fill the window: their episodes, and those episodes' summed returns
    # and squared returns.
    counts: list[int] = field(default_factory=list)
    sums: list[float] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)
    settled: bool = False
    first_mean: float | None = None
    peak_mean: float | None = None
    first_entropy: float = 0.0
    certain_updates: int = 0  # those whose policy all but never tried another action
    best_mean: float | None = None
    steps_to_target: int | None = None
    restarted_episodes: int = 0

    def record(self, batch: Batch, entropy: float) -> Array:
        """Count one update, and list its episodes in the order in which they finished."""
        episodes = _finished_episodes(batch, self.steps)
        self.steps += len(batch)
        self.episodes += len(episodes)
        self.updates += 1
        self.first_entropy = self.first_entropy or entropy
        self.certain_updates += entropy < _CERTAIN * self.first_entropy
        if len(episodes):
            self.counts.append(len(episodes))
            self.sums.append(float(episodes["return"].sum()))
            self.squares.append(float(episodes["return"] @ episodes["return"]))
            while sum(self.counts) - self.counts[0] >= WINDOW:
                del self.counts[0], self.sums[0], self.squares[0]
        # Long episodes finish last, so the mean misleads until every lane has had its say.
        if not self.settled and self.episodes >= WINDOW:
            self.settled = self._every_lane_has_finished(batch)
        if self.first_mean is None:
            self.first_mean = self.mean_return
        if self.reaches(-math.inf if self.peak_mean is None else self.peak_mean):
            self.peak_mean = self.mean_return
        return episodes

    def _every_lane_has_finished(self, batch: Batch) -> bool:
        """A lane has not if its first episode, cut once more, is as old as the run."""
        oldest = batch.at_ends(batch.source.ages)[~batch.finished] + 1
        return not bool((oldest * len(batch.source.count) == self.steps).any())

    @property
    def mean_return(self) -> float | None:
        return sum(self.sums) / sum(self.counts) if self.counts else None

    @property
    def spread(self) -> float:
        """The standard deviation of the returns that make up the training mean."""
        count = sum(self.counts) or 1
        return math.sqrt(max(sum(self.squares) / count - (sum(self.sums) / count) ** 2, 0))

    def reaches(self, level: float | None) -> bool:
        mean = self.mean_return if self.settled else None
        return mean is not None and level is not None and mean >= level

    def stop_reason(self, stop: Stop) -> StopReason | None:
        if self.reaches(stop.target_return):
            return "target_return"
        if stop.max_steps and self.steps >= stop.max_steps:
            return "max_steps"
        if stop.max_episodes and self.episodes >= stop.max_episodes:
            return "max_episodes"
        return "max_seconds" if stop.max_seconds and self.seconds >= stop.max_seconds else None

    def budget_left(self, stop: Stop) -> float:
        """From 1 down to 0."""
        return 1 - max(self.steps / (stop.max_steps or np.inf), self.episodes / (stop.max_episodes or np.inf))

    def metrics(self, diagnostics: Diagnostics) -> UpdateMetrics:
        return UpdateMetrics(
            update=self.updates,
            step=self.steps,
            episode=self.episodes,
            mean_return=self.mean_return,
            seconds=self.seconds,
            **diagnostics._asdict(),
        )

    def progress(self) -> Progress:
        return Progress(
            steps=self.steps,
            episodes=self.episodes,
            updates=self.updates,
            mean_return=self.mean_return,
            seconds=self.seconds,
            steps_per_second=self.steps / self.seconds if self.seconds else 0.0,
        )


def _finished_episodes(batch: Batch, steps_before: int) -> Array:
    source, lanes, horizon = batch.source, len(batch.source.count), batch.horizon
    totals, ages = batch.at_ends(source.totals), batch.at_ends(source.ages)
    lane, time = np.divmod(batch.slots, horizon)
    position = time * lanes + lane + 1
    order = batch.finished.nonzero()[0]
    order = order[position[order].argsort()]
    episodes = np.empty(len(order), _EPISODE)
    episodes["return"], episodes["length"] = totals[order], ages[order] + 1
    # Lanes that stop at their quota leave gaps in time, but then the batch is nothing but these episodes.
    gapless = len(batch) == lanes * horizon
    episodes["step"] = steps_before + (position[order] if gapless else episodes["length"].cumsum())
    return episodes
