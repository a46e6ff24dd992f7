"""Counts a run's steps and episodes, keeps the training mean, and says when to stop."""

import math
from dataclasses import dataclass, field

import numpy as np

from reinforced.agent.kernels.jit import Array
from reinforced.agent.learner import Diagnostics
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.rollouts.choice import Runner
from reinforced.environments.metrics import Columns
from reinforced.outcome import (
    EPISODE_FIELDS,
    METRIC_PREFIX,
    Progress,
    StopReason,
    UpdateMetrics,
    episode_fields,
)
from reinforced.spec import Evaluation, Stop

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
    # Likewise, each metric's sum and count. Empty until the first metric is seen.
    tallies: list[dict[str, list[float]]] = field(default_factory=list)
    metric_names: list[str] = field(default_factory=list)
    dropped_metrics: bool = False
    settled: bool = False
    first_mean: float | None = None
    peak_mean: float | None = None
    first_entropy: float = 0.0
    certain_updates: int = 0  # those whose policy all but never tried another action
    best_mean: float | None = None  # as `standing` gives it
    score: float | None = None  # of the latest evaluation
    reached_score: bool = False
    steps_to_target: int | None = None
    restarted_episodes: int = 0
    longest_episode: int = 0

    def record(self, batch: Batch, entropy: float, runner: Runner, ranking: str | None) -> Array:
        """Count one update, and list its episodes in the order in which they finished."""
        episodes, slots = _finished_episodes(batch, self.steps)
        if len(episodes):
            episodes = self._with_metrics(episodes, *runner.metrics(slots, self.metric_names, ranking))
        self.steps += len(batch)
        self.episodes += len(episodes)
        self.updates += 1
        self.first_entropy = self.first_entropy or entropy
        self.certain_updates += entropy < _CERTAIN * self.first_entropy
        if len(episodes):
            self.longest_episode = max(self.longest_episode, int(episodes["length"].max()))
            self.counts.append(len(episodes))
            self.sums.append(float(episodes["return"].sum()))
            self.squares.append(float(episodes["return"] @ episodes["return"]))
            while sum(self.counts) - self.counts[0] >= WINDOW:
                del self.counts[0], self.sums[0], self.squares[0]
            del self.tallies[: -len(self.counts)]
        # Long episodes finish last, so the mean misleads until every lane has had its say.
        if not self.settled and self.episodes >= WINDOW:
            self.settled = self._every_lane_has_finished(batch)
        if self.first_mean is None:
            self.first_mean = self.mean_return
        if self.reaches(-math.inf if self.peak_mean is None else self.peak_mean):
            self.peak_mean = self.mean_return
        return episodes

    def _with_metrics(self, episodes: Array, columns: Columns, dropped: bool) -> Array:
        if not columns:
            return episodes
        self.metric_names = list(columns)
        self.dropped_metrics |= dropped
        episodes, tally = widened(episodes, self.metric_names), {}
        for name, column in columns.items():
            episodes[METRIC_PREFIX + name] = column
            known = column[~np.isnan(column)]
            tally[name] = [float(known.sum()), len(known)]
        self.tallies.append(tally)
        return episodes

    def _every_lane_has_finished(self, batch: Batch) -> bool:
        """A lane has not if its first episode, cut once more, is as old as the run."""
        oldest = batch.endings[1][~batch.finished] + 1
        return not bool((oldest * len(batch.source.count) == self.steps).any())

    @property
    def mean_return(self) -> float | None:
        return sum(self.sums) / sum(self.counts) if self.counts else None

    def mean_of(self, metric: str) -> float | None:
        tallies = [tally[metric] for tally in self.tallies if metric in tally]
        count = sum(count for _, count in tallies)
        return sum(total for total, _ in tallies) / count if count else None

    def standing(self, evaluation: Evaluation) -> float | None:
        """The training mean of what ranks policies, signed so that more is better."""
        mean = self.mean_of(evaluation.metric) if evaluation.metric else self.mean_return
        return mean * evaluation.sign if mean is not None and self.settled else None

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
        if self.reached_score:
            return "target_score"
        if stop.max_steps and self.steps >= stop.max_steps:
            return "max_steps"
        if stop.max_episodes and self.episodes >= stop.max_episodes:
            return "max_episodes"
        return "max_seconds" if stop.max_seconds and self.seconds >= stop.max_seconds else None

    def budget_left(self, stop: Stop) -> float:
        """From 1 down to 0."""
        return 1 - max(self.steps / (stop.max_steps or np.inf), self.episodes / (stop.max_episodes or np.inf))

    def metrics(self, diagnostics: Diagnostics, score: float | None) -> UpdateMetrics:
        return UpdateMetrics(
            update=self.updates,
            step=self.steps,
            episode=self.episodes,
            mean_return=self.mean_return,
            seconds=self.seconds,
            score=score,
            **diagnostics._asdict(),
        )

    def progress(self) -> Progress:
        return Progress(
            steps=self.steps,
            episodes=self.episodes,
            updates=self.updates,
            mean_return=self.mean_return,
            metrics={name: self.mean_of(name) for name in self.metric_names},
            score=self.score,
            seconds=self.seconds,
            steps_per_second=self.steps / self.seconds if self.seconds else 0.0,
        )


def widened(episodes: Array, metrics: list[str]) -> Array:
    """With a column for each of these metrics, which begin with those that they have. The rest are NaN."""
    if len(episodes.dtype) == len(EPISODE_FIELDS) + len(metrics):
        return episodes
    wide = np.empty(len(episodes), episode_fields(metrics))
    for name in wide.dtype.names or ():
        wide[name] = episodes[name] if name in (episodes.dtype.names or ()) else math.nan
    return wide


def _finished_episodes(batch: Batch, steps_before: int) -> tuple[Array, Array]:
    """Their rows, and the slots of their last steps."""
    lanes, horizon = len(batch.source.count), batch.horizon
    totals, ages = batch.endings
    lane, time = np.divmod(batch.slots, horizon)
    position = time * lanes + lane + 1
    order = batch.finished.nonzero()[0]
    order = order[position[order].argsort()]
    episodes = np.empty(len(order), _EPISODE)
    episodes["return"], episodes["length"] = totals[order], ages[order] + 1
    # Lanes that stop at their quota leave gaps in time, but then the batch is nothing but these episodes.
    gapless = len(batch) == lanes * horizon
    episodes["step"] = steps_before + (position[order] if gapless else episodes["length"].cumsum())
    return episodes, batch.slots[order]
