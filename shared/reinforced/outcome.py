"""What a run reports: its progress, its history and its result."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from reinforced.spec import Evaluation

StopReason = Literal[
    "target_return", "target_score", "max_steps", "max_episodes", "max_seconds", "evaluate_only"
]

# numpy dtype of the reward history. `step` counts the run's steps up to the episode's last one.
EPISODE_FIELDS = [("step", "<i8"), ("return", "<f8"), ("length", "<i4")]
METRIC_PREFIX = "metrics."


def episode_fields(metrics: Iterable[str]) -> list[tuple[str, str]]:
    """With a column for each metric."""
    return [*EPISODE_FIELDS, *((METRIC_PREFIX + name, "<f8") for name in metrics)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class UpdateMetrics(NamedTuple):
    update: int
    """Counts from 1."""
    step: int
    """Environment steps so far."""
    episode: int
    """Episodes finished so far."""
    loss: float
    """The policy's surrogate loss. Its gradient means something; its value does not."""
    entropy: float
    """Mean entropy of the policy over a sample of the batch, in nats."""
    grad_norm: float
    """Norm of the policy's gradient, before clipping."""
    value_loss: float | None
    """The critic's mean squared error before it learned from the batch, in units of the returns' variance."""
    mean_return: float | None
    """As in `Progress`."""
    seconds: float
    """Training time so far."""
    kl: float | None = None
    """How far the update moved the policy: the mean KL divergence over that sample, in nats."""
    explained_variance: float | None = None
    """The share of the returns' variance that the critic predicted, before it learned from them."""
    score: float | None = None
    """The ranking score of the updated policy, if `evaluation.every_steps` had it evaluated."""


class Progress(Record):
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    mean_return: float | None = None
    """Mean over the fewest latest whole updates that hold 100 episodes, or over all so far."""
    metrics: dict[str, float | None] = {}
    """Each metric's mean over the same episodes."""
    score: float | None = None
    """The ranking score at the latest evaluation during training."""
    seconds: float = 0.0
    """Training time, over all attempts."""
    steps_per_second: float = 0.0
    evaluating: bool = False
    """Training is over, and the policy is being scored."""


class Statistic(Record):
    mean: float
    std: float
    episodes: int


class Score(Statistic):
    """Of the episodes' returns."""

    cut: int = 0
    """Episodes that `max_episode_steps` ended, where that is not the environment's own limit."""
    metrics: dict[str, Statistic] = {}
    """The numbers in `info` at each episode's last step, over the episodes that had them."""

    def mean_of(self, metric: str | None) -> float | None:
        """Without a metric, the return's."""
        statistic = self.metrics.get(metric) if metric else self
        return statistic.mean if statistic else None


class Scores(Record):
    greedy: Score
    sampled: Score
    random: Score | None = None
    """Random actions, on the same seeds. Null if the environment failed under them."""

    def ranking(self, evaluation: Evaluation) -> float | None:
        score: Score = getattr(self, evaluation.mode)
        return score.mean_of(evaluation.metric)


class Caveat(Record):
    code: str
    """`target_missed`, `collapsed`, `episodes_cut`, `metric_missing` or `metrics_dropped`."""
    message: str
    """What happened, and what to change."""


class Result(Record):
    stop_reason: StopReason
    evaluation: Scores
    kept: Literal["best", "last"]
    """Which policy was evaluated and published."""
    steps_to_target: int | None
    """When the run first reached its target or, without one, the environment's threshold."""
    engine: Literal["compiled", "cuda", "gymnasium"]
    """What stepped the environment."""
    restarted_episodes: int = 0
    """Episodes begun again after a resume, because the environment did not repeat itself."""
    warnings: list[Caveat] = []
    """Why the policy may disappoint, although the job ran to its end."""
    versions: dict[str, str]
